// The heat map, which is one stop for Tab and is walked with the arrow keys, its legend, and the list of what is at zero.

const CELLS = {
  passed: { sign: "✓", meaning: "passed, or excused" },
  failing: { sign: "✕", meaning: "failed, or slower" },
  lost: { sign: "−", meaning: "tests were lost" },
  incomplete: { sign: "!", meaning: "results are missing" },
  thin: { sign: "»", meaning: "at most half passed" },
  zero: { sign: "∅", meaning: "nothing is tested" },
  lacking: { sign: "⊘", meaning: "lacks a capability" },
};

function drawHeat({ heat }) {
  const map = heat.maps.find(({ suite }) => suite === address.suite);
  const row = (dtype, at) =>
    el("tr", {}, el("th", { scope: "row" }, dtypeLabel(dtype)), map.cells[at].map((cell, column) => heatCell(cell, map.platforms[column], dtype)));
  const head = el("tr", {}, el("th", { scope: "col" }, unseen("dtype")), map.platforms.map((name) => el("th", { scope: "col" }, name)));
  const about = { role: "grid", "aria-label": "Platforms by dtype", "aria-describedby": "heat-help", onkeydown: walk };
  fill("heat", map.dtypes.length ? el("table", about, el("thead", {}, head), el("tbody", {}, map.dtypes.map(row))) : nothing("No test has a result."));
  byId("heat").querySelector("a")?.setAttribute("tabindex", 0);
  fill("legend", Object.entries(CELLS).map(([kind, { sign, meaning }]) => el("li", {}, el(`span.cell.${kind}`, { "aria-hidden": true }, sign), meaning)));
}

function heatCell(cell, platform, dtype) {
  const sign = CELLS[cell.kind]?.sign;
  const label = [el("b", {}, cell.figure), el("span", {}, sign && mark(sign), cell.caption)];
  const attributes = {
    class: `cell ${cell.kind} heat${cell.heat}`,
    tabindex: -1,
    title: cell.detail,
    "aria-label": `${dtypeLabel(dtype)} on ${platform}: ${cell.figure} ${cell.caption}. ${cell.detail}`,
  };
  return el("td", {}, link(`cell ${platform} ${dtype}`, { ...NO_FILTERS, view: "tests", suite: address.suite, platform, dtype }, label, attributes));
}

function walk(event) {
  const rows = [...event.currentTarget.tBodies[0].rows].map((row) => [...row.querySelectorAll("a")]);
  const y = rows.findIndex((row) => row.includes(event.target));
  const x = rows[y].indexOf(event.target);
  const to = { ArrowUp: [y - 1, x], ArrowDown: [y + 1, x], ArrowLeft: [y, x - 1], ArrowRight: [y, x + 1], Home: [y, 0], End: [y, rows[y].length - 1] }[event.key];
  if (!to || event.altKey) return;
  event.preventDefault();
  const next = rows[to[0]]?.[to[1]];
  if (!next) return;
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

function drawZeros({ heat }) {
  const zeros = heat.zeros.filter((zero) => inScope(zero) && (zero.kind === "file" || ["", zero.name].includes(address.dtype)));
  const about = ({ platform, suite, kind, name }) => ({ ...NO_FILTERS, view: "tests", platform, suite, [kind === "file" ? "q" : "dtype"]: name });
  const item = (zero) => el("li", {}, link(`zero ${zero.platform} ${zero.suite} ${zero.name}`, about(zero), el("code", {}, zero.name)), ` on ${zero.platform} / ${zero.suite}: ${zero.story}`);
  const list = (places) => [
    el("h3", {}, "At zero", heat.unlisted > 0 && ` (${thousands(heat.unlisted)} more are in ci coverage)`),
    el("ul", {}, places.map((at) => item(zeros[at]))),
  ];
  fill("zeros", zeros.length > 0 && paged("zeros", "dtypes and files at zero", zeros.length, 4, list));
}
