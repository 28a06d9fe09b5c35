// The tables: kernels, launches, settings and metrics. With several runs, each has its own columns.

const PAGE_ROWS = 12;
const launchCount = most(runs.map((run) => run.launches.length));

/** A table whose column `wide` takes the spare room. A row is { cells, ...attributes }. */
function table(headings, rows, wide = 0) {
  const cell = (tag) => (content, column) =>
    html(
      tag,
      column === wide ? { class: tag === "td" ? "text name" : "text", title: tag === "td" && content } : {},
      content,
    );
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, headings.map(cell("th")))),
    html(
      "tbody",
      {},
      rows.map(({ cells, ...attributes }) => html("tr", attributes, cells.map(cell("td")))),
    ),
  );
}

const perRun = (title) => runs.map((run) => (runs.length > 1 ? `${title} ${letter(run)}` : title));
const laterRuns = runs.slice(1);

/** How much faster a later run is than the first. */
function speedup(first, later) {
  if (!first || !later) return "–";
  const ratio = first / later;
  return html(
    "b",
    { class: ratio > 1.02 ? "good-text" : ratio < 0.98 ? "problem-text" : "faint" },
    `${ratio.toFixed(2)}×`,
  );
}

function kernelTable(run, pickLaunch) {
  const kernels = kernelsOf(run);
  const total = sum(kernels.map((kernel) => kernel.cost));
  const rows = kernels.map(({ name, launches, cost, timed, costliest }) => {
    const instructions = sum(launches.map((index) => run.launches[index].instructions));
    const cells = [
      name,
      number(launches.length),
      number(instructions),
      duration(timed ? cost : null),
      percent((100 * cost) / total),
    ];
    return { cells, class: "link", onclick: () => pickLaunch(costliest) };
  });
  return html("div", { class: "scroll" }, table(["kernel", "launches", "warp instructions", "time", "share"], rows));
}

function launchRow(index) {
  const launches = runs.map((run) => launchOf(run, index));
  const distinct = (text) => [...new Set(launches.filter(Boolean).map(text))].join(" | ");
  const each = (text) => launches.map((launch) => (launch ? text(launch) : "–"));
  return [
    index,
    distinct((launch) => launch.name),
    distinct((launch) => shape(launch.grid)),
    distinct((launch) => shape(launch.block)),
    ...each((launch) => number(launch.instructions)),
    ...each((launch) => number(launch.metric("ipc"))),
    ...each((launch) => duration(launch.time_us)),
    ...launches.slice(1).map((launch) => speedup(launches[0]?.time_us, launch?.time_us)),
  ];
}

/** One page of launches at a time, so that their number does not matter. */
function launchTable(pickLaunch) {
  const headings = [
    "launch",
    "kernel",
    "grid",
    "block",
    ...perRun("instructions"),
    ...perRun("IPC"),
    ...perRun("time"),
    ...laterRuns.map((run) => `speed-up of ${letter(run)}`),
  ];
  const all = Array.from({ length: launchCount }, (_, index) => index);
  const [body, position] = [html("div", { class: "scroll" }), html("span", { class: "faint" })];
  let [listed, first] = [all, 0];

  function show(start) {
    first = Math.max(0, Math.min(start, Math.ceil(listed.length / PAGE_ROWS - 1) * PAGE_ROWS));
    const page = listed.slice(first, first + PAGE_ROWS);
    body.replaceChildren(
      table(
        headings,
        page.map((index) => ({ cells: launchRow(index), class: "link", onclick: () => pickLaunch(index) })),
        1,
      ),
    );
    position.textContent = `${number(Math.min(first + 1, listed.length))} to ${number(first + page.length)} of ${number(listed.length)}`;
  }
  function choose() {
    const text = search.value.toLowerCase();
    const wanted = runs.map((run) => run.names.map((name) => name.toLowerCase().includes(text)));
    listed = all.filter((index) => runs.some((run, n) => wanted[n][run.launches[index]?.name]));
    const cost = (index) => runs[0].launches[index]?.time_us ?? runs[0].launches[index]?.instructions ?? 0;
    if (order.value === "cost") listed.sort((a, b) => cost(b) - cost(a));
    show(0);
  }
  const search = html("input", {
    type: "search",
    placeholder: "kernel name",
    "aria-label": "Filter by kernel name",
    oninput: choose,
  });
  const order = html(
    "select",
    { "aria-label": "Order", onchange: choose },
    html("option", { value: "number" }, "in launch order"),
    html("option", { value: "cost" }, "slowest first"),
  );
  show(0);
  const turn = (text, rows) => html("button", { onclick: () => show(first + rows) }, text);
  return [
    launchCount > PAGE_ROWS &&
      html("div", { class: "controls" }, search, order, turn("‹", -PAGE_ROWS), turn("›", PAGE_ROWS), position),
    body,
  ];
}

/** The settings in which the runs differ, or nothing if they agree. */
function settingsTable() {
  const flatten = (value, key) =>
    value && typeof value === "object"
      ? Object.entries(value).flatMap(([name, inner]) => flatten(inner, key ? `${key}.${name}` : name))
      : [[key, String(value)]];
  const settings = runs.map((run) => new Map(flatten(run.config, "")));
  const keys = [...new Set(settings.flatMap((setting) => [...setting.keys()]))];
  const rows = keys
    .map((key) => [key, ...settings.map((setting) => setting.get(key) ?? "–")])
    .filter((cells) => new Set(cells.slice(1)).size > 1);
  return (
    rows.length > 0 &&
    html(
      "div",
      { class: "scroll" },
      table(
        ["setting", ...runs.map(letter)],
        rows.map((cells) => ({ cells })),
      ),
    )
  );
}

function metricTable(launches) {
  const rows = [...new Set(runs.flatMap((run) => run.columns))].map((name) => [
    name,
    launches.map((launch) => launch?.metric(name)),
  ]);
  const ratio = (first, later) => (first && later != null && later !== first ? `${number(later / first)}×` : "");
  const cells = ([name, values]) => [
    name,
    ...values.map(number),
    ...values.slice(1).map((value) => ratio(values[0], value)),
  ];
  return table(
    ["metric", ...perRun("value"), ...laterRuns.map((run) => `${letter(run)} over A`)],
    rows.filter(([, values]) => values.some((value) => value != null)).map((row) => ({ cells: cells(row) })),
  );
}
