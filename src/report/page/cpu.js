// A timed CPU: where its cycles went, by core, function and source line.

/** The parts of the CPI stack, with their colours in the light and the dark theme alike. */
const CPU_CAUSES = [
  ["base", "retiring", "#59a14f"],
  ["front_end", "front end", "#9c755f"],
  ["branch", "misprediction", "#b07aa1"],
  ["execution", "execution", "#edc948"],
  ["l1", "L1", "#a0cbe8"],
  ["l2", "L2", "#4e79a7"],
  ["l3", "L3", "#f28e2b"],
  ["other_core", "other core", "#ff9da7"],
  ["dram", "DRAM", "#e15759"],
  ["tlb", "TLB", "#76b7b2"],
  ["stores", "stores", "#bab0ac"],
];
const CPU_HEADINGS = ["cycles", "share", "where they went", "instructions", "IPC", "mispredicted", "loads that waited", "for DRAM"];

const hasTimedCpu = (run) => run.x86.cycles != null;

/** A bar as long as `share` of the column, divided as the CPI is. */
function cpiStack(metrics, share) {
  const parts = CPU_CAUSES.map(([cause, name, colour]) => [name, colour, metrics[`cpi_${cause}`] / metrics.cpi]);
  const shown = parts.filter(([, , part]) => part >= 0.005);
  const text = shown.map(([name, , part]) => `${name} ${percent(100 * part)}`).join(", ");
  return html(
    "span",
    { class: "stack long", role: "img", title: text, "aria-label": text },
    shown.map(([, colour, part]) => html("i", { style: `width:${100 * part * share}%;background:${colour}` })),
  );
}

/** A table of [name, metrics, attributes], with shares of `total` cycles. */
function cpuTable(heading, parts, total) {
  const longest = most(parts.map(([, metrics]) => metrics.cycles));
  const rows = parts.map(([name, metrics, attributes]) => ({
    ...attributes,
    cells: [
      name,
      number(metrics.cycles),
      percent((100 * metrics.cycles) / total),
      cpiStack(metrics, metrics.cycles / longest),
      number(metrics.instructions),
      number(metrics.ipc),
      number(metrics["branch-misses"]),
      number(sum(["l2", "l3", "other_core", "dram"].map((level) => metrics[`loads_from_${level}`]))),
      number(metrics.loads_from_dram),
    ],
  }));
  return html("div", { class: "scroll" }, table([heading, ...CPU_HEADINGS], rows));
}

function cpuLines({ functions, lines = [], cycles }, chosen) {
  const own = lines.filter((line) => line.function === chosen);
  const rows = own.map(({ file, line, text, metrics }) => [`${baseName(file)}:${line}  ${text.trim()}`, metrics]);
  return [
    html("h3", { class: "name" }, functions[chosen].name),
    own.length
      ? [cpuTable("line", rows, cycles), caption("A stall is charged to the oldest instruction, which the others wait for.")]
      : caption("No line of this function is known. Build it with -g; the lines with the fewest cycles are left out."),
  ];
}

function cpuFunctions({ x86 }) {
  const { functions = [], lines = [], cycles } = x86;
  if (!functions.length) return null;
  const source = html("div", { style: "margin-top:14px" });
  const choose = (chosen) => {
    list.querySelectorAll("tbody tr").forEach((row, index) => row.classList.toggle("chosen", index === chosen));
    source.replaceChildren();
    fill(source, {}, cpuLines(x86, chosen));
  };
  const rows = functions.map(({ name, object, metrics }, index) => [
    object ? `${name} (${object})` : name,
    metrics,
    { class: "link", onclick: () => choose(index) },
  ]);
  const list = cpuTable("function", rows, cycles);
  list.classList.add("short");
  choose(lines[0]?.function ?? 0);
  return [list, source];
}

function cpuOverview({ x86, config }) {
  const { metrics, cores = [], cycles, estimated, timed_part } = x86;
  const label = (name) => (estimated ? `${name}, estimated` : name);
  const rate = (name, text) => metrics[name] != null && figure(percent(100 * metrics[name]), label(text));
  const parts = cores.map(({ core, metrics }) => [`core ${core}`, metrics]);
  return [
    caption(`${config.cpu.model}, at ${number(config.cpu.clock_mhz)} MHz. Cycles are those of the programs' own code, summed over the processors.`),
    timed_part && notice(`These figures are only those of ${timed_part}. All else ran at a fixed rate.`),
    estimated &&
      notice(`These figures are estimates: ${percent((100 * metrics.timed_instructions) / x86.instructions)} of the instructions were timed.`),
    html(
      "div",
      { class: "figures", style: "margin-bottom:10px" },
      figure(number(cycles), label("cycles")),
      figure(number(metrics.ipc), label("IPC")),
      rate("branch_miss_rate", "branches mispredicted"),
      rate("l1d_miss_rate", "L1 miss rate"),
      rate("l2_miss_rate", "L2 miss rate"),
      rate("l3_miss_rate", "L3 miss rate"),
    ),
    cycles > 0 && cpuTable("core", parts.length > 1 ? [["all", metrics], ...parts] : parts, cycles),
    legend(CPU_CAUSES.map(([, name, colour]) => [name, colour])),
  ];
}

function cpuMetrics() {
  const names = new Set(runs.flatMap(({ x86 }) => Object.keys(x86.metrics ?? {})));
  const rows = [...names].map((name) => ({ cells: [name, ...runs.map(({ x86 }) => number(x86.metrics?.[name]))] }));
  const body = html("div", { class: "scroll" }, table(["metric", ...perRun("value")], rows));
  return html("details", { class: "card" }, html("summary", {}, "All metrics of the CPU"), body);
}

/** The page's section, if any run's CPU was timed. */
function cpuSection() {
  const timed = runs.filter(hasTimedCpu);
  return (
    timed.length > 0 && [
      html("h2", {}, "CPU"),
      timed.map((run) => [card(tag(run), cpuOverview(run)), card([tag(run), `Functions and lines${run.x86.estimated ? ", estimated" : ""}`], cpuFunctions(run))]),
      cpuMetrics(),
    ]
  );
}
