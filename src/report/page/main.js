// Lays the page out. The launch that is shown in detail is kept in the address, as #launch=N.

/** The findings of this many kernels open the page. */
const OPENING_KERNELS = 4;

const launchSection = html("div", {});
const columns = (cards) => html("div", { class: "columns", style: `--runs:${runs.length}` }, cards);
const figure = (value, name) => html("div", {}, html("b", {}, value), html("span", {}, name));
const programOf = ({ command, file }) =>
  command.length ? [baseName(command[0]), ...command.slice(1)].join(" ") : (file ?? "Profile");

function heading(run) {
  const { exit, config, file, mode } = run;
  const ending = exit.reason === "exited" ? `exit status ${exit.status}` : `ended by ${exit.cause ?? exit.reason}`;
  const times = run.launches.map((launch) => launch.time_us);
  return html(
    "header",
    {},
    html("h1", {}, tag(run), programOf(run)),
    html("div", { class: "faint" }, [config?.gpu?.name, `${mode} mode`, ending, file].filter(Boolean).join(" · ")),
    run.partial && html("div", { class: "problem-text" }, "The run was stopped early, so these figures are partial."),
    html(
      "div",
      { class: "figures" },
      run.time_us != null && figure(duration(run.time_us), "simulated time"),
      times.length > 0 && !times.includes(null) && figure(duration(sum(times)), "in kernels"),
      figure(number(run.launches.length), run.launches.length === 1 ? "launch" : "launches"),
      figure(number(run.gpu.warp_instructions), "warp instructions"),
      figure(number(run.x86.instructions), "x86 instructions"),
    ),
  );
}

function findingList({ findings, cycles }) {
  if (!findings.length)
    return caption(
      cycles == null ? "This launch was not timed, so there is little to say of it." : "Nothing stands out.",
    );
  return html(
    "ul",
    { class: "findings" },
    findings.map(({ problem, text, advice }) =>
      html("li", { class: problem && "problem" }, html("b", {}, text), html("span", { class: "faint" }, advice)),
    ),
  );
}

function openingFindings(run) {
  const kernels = kernelsOf(run);
  const total = sum(kernels.map((kernel) => kernel.cost));
  return card(
    null,
    !kernels.length && caption("The program launched no kernel."),
    kernels
      .slice(0, OPENING_KERNELS)
      .map(({ name, cost, timed, costliest }) => [
        html(
          "h3",
          {},
          tag(run),
          html("a", { class: "name", href: `#launch=${costliest}`, onclick: () => pickLaunch(costliest) }, name),
          html(
            "span",
            { class: "faint" },
            ` · ${percent((100 * cost) / total)} of ${timed ? "kernel time" : "instructions"} · launch ${costliest}`,
          ),
        ),
        findingList(launchOf(run, costliest)),
      ]),
  );
}

function launchControls(index) {
  const run = runs.find((run) => run.launches[index]);
  const current = launchOf(run, index).name;
  const options = kernelsOf(run).map(({ name, costliest }) =>
    html("option", { value: costliest, selected: name === current }, name),
  );
  const step = (text, to) =>
    html("button", { disabled: to < 0 || to >= launchCount, onclick: () => goToLaunch(to) }, text);
  const onchange = (event) => goToLaunch(Number(event.target.value));
  return html(
    "div",
    { class: "controls" },
    html("select", { class: "name", "aria-label": "Kernel", onchange }, options),
    "launch",
    step("‹", index - 1),
    html("input", { type: "number", min: 0, max: launchCount - 1, value: index, "aria-label": "Launch", onchange }),
    step("›", index + 1),
  );
}

function launchSummary(launch) {
  return [
    html(
      "div",
      { class: "figures", style: "margin:0 0 8px" },
      launch.cycles != null && [figure(duration(launch.time_us), "time"), figure(number(launch.cycles), "cycles")],
      figure(number(launch.instructions), "warp instructions"),
      figure(shape(launch.grid), "grid"),
      figure(shape(launch.block), "block"),
    ),
    launchCount > 1 && findingList(launch),
  ];
}

function showLaunch(wanted) {
  const index = Math.max(0, Math.min(Math.trunc(wanted) || 0, launchCount - 1));
  const launches = runs.map((run) => launchOf(run, index));
  const cards = (title, draw) =>
    launches.map((launch, n) =>
      card(
        [tag(runs[n]), title(launch)],
        launch ? (draw(launch) ?? caption("This needs a timed launch.")) : caption("This run has no such launch."),
      ),
    );
  const timed = launches.some((launch) => launch?.cycles != null);
  const charts = timed ? CHARTS.map(([title, draw]) => cards(() => title, draw)) : [];
  launchSection.replaceChildren();
  fill(launchSection, {}, [
    launchCount > 1 && launchControls(index),
    columns(cards((launch) => html("span", { class: "name" }, launch?.name), launchSummary)),
    runs.length > 1 ? charts.map(columns) : html("div", { class: "charts" }, charts),
    columns(cards(() => "Source and SASS", codeView)),
    timed && columns(cards(() => "Warps by cycles", warpChart)),
    html(
      "details",
      { class: "card", open: runs.length > 1 },
      html("summary", {}, "All metrics"),
      html("div", { class: "scroll" }, metricTable(launches)),
    ),
  ]);
  return index;
}

function goToLaunch(index) {
  history.replaceState(null, "", `#launch=${showLaunch(index)}`);
}

function pickLaunch(index) {
  goToLaunch(index);
  launchSection.previousSibling.scrollIntoView();
  return false;
}

function showPage() {
  document.title = `${runs.map(programOf).join(" against ")} · m2s-rs profile`;
  const section = (title, ...body) => [html("h2", {}, title), body];
  const settings = settingsTable();
  fill(document.querySelector("main"), {}, [
    columns(runs.map(heading)),
    section("Findings", columns(runs.map(openingFindings))),
    settings && section("Settings that differ", card(null, settings)),
    section(
      "Timeline",
      runs.map((run) => card(tag(run), timeline(run, pickLaunch))),
    ),
    runs.some((run) => run.names.length < run.launches.length) &&
      section("Kernels", columns(runs.map((run) => card(tag(run), kernelTable(run, pickLaunch))))),
    launchCount > 0 &&
      launchCount * runs.length > 1 &&
      section("Launch by launch", card(null, launchTable(pickLaunch))),
    launchCount > 0 && section("In detail", launchSection),
  ]);
  const linked = /^#launch=(\d+)$/.exec(location.hash);
  if (launchCount > 0) showLaunch(linked ? Number(linked[1]) : (kernelsOf(runs[0])[0]?.costliest ?? 0));
}

showPage();
