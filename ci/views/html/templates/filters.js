// The filters, which the page's address keeps, and the rows that pass them.

const CONTROLS = ["q", "platform", "suite", "dtype", "outcome", "order"];
const CHIPS = ["cluster", "job"];
const filters = {};
const NO_FILTERS = Object.fromEntries([...CONTROLS, ...CHIPS].map((name) => [name, ""]));

const dtypeLabel = (dtype) => (dtype === "none" ? "no dtype" : dtype);
const searchWords = () => [...new Set(filters.q.toLowerCase().split(/\s+/).filter(Boolean))];
const inScope = ({ platform, suite }) => ["", platform].includes(filters.platform) && ["", suite].includes(filters.suite);

function setUpFilters({ heat }) {
  const [all, ...suites] = heat.maps;
  const fates = FATE_NAMES.map((name) => [name, FATES[name].label]);
  const choices = {
    platform: [["", "all"], ...all.platforms.map((name) => [name, name])],
    suite: [["", "all"], ...suites.map(({ suite }) => [suite, suite])],
    dtype: [["", "all"], ...all.dtypes.map((name) => [name, dtypeLabel(name)])],
    outcome: [["", "all"], ["new", "newly failing"], ...fates, ["flaky", "passed on retry"], ["fixed", "newly fixed"]],
    order: [["", "worst first"], ["slowest", "slowest first"], ["name", "by id"]],
  };
  for (const [name, options] of Object.entries(choices)) {
    fill(name, options.map(([value, label]) => el("option", { value }, label)));
  }
  for (const name of CONTROLS) byId(name).addEventListener("input", () => setFilters({ [name]: byId(name).value }));
  byId("clear").addEventListener("click", () => setFilters(NO_FILTERS));
  addEventListener("hashchange", readAddress);
  readAddress();
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  setFilters(Object.fromEntries(Object.keys(NO_FILTERS).map((name) => [name, given.get(name) ?? ""])));
}

function setFilters(changes) {
  Object.assign(filters, changes);
  for (const name of CONTROLS) {
    const control = byId(name);
    if (control.value !== filters[name]) control.value = filters[name];
    if (control.selectedIndex < 0) control.value = filters[name] = "";
    control.classList.toggle("set", Boolean(filters[name]));
  }
  const chip = (name) => {
    const text = `${name} ${filters[name]}`;
    return button(name, `${text} ✕`, () => setFilters({ [name]: "" }), { class: "set", "aria-label": `Remove the filter ${text}` });
  };
  fill("chips", CHIPS.filter((name) => filters[name]).map(chip));
  dispatchEvent(new Event("filtered"));
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(filters).filter(([, value]) => value))}`);
}

// For each row, whether it passes. The trends use `tests`, as they would show nothing of the past if `outcome` counted.
function select(results) {
  const tests = new Uint8Array(results.size);
  for (const section of results.sections.filter(inScope)) {
    tests.fill(1, section.start, section.stop);
    for (const column of ["dtype", "job"].filter((name) => filters[name])) {
      keepWhere(tests, section, column, (value) => value === filters[column]);
    }
  }
  for (const word of searchWords()) intersect(tests, results.having(word));
  if (filters.cluster) {
    const members = new Uint8Array(results.size);
    for (const part of results.clusters.get(filters.cluster) ?? []) for (const row of part.rows) members[row] = 1;
    intersect(tests, members);
  }
  return { tests, rows: withOutcome(results, tests.slice()) };
}

function withOutcome(results, rows) {
  const ending = { flaky: "K", fixed: "FP" }[filters.outcome];
  const wanted = FATE_NAMES.indexOf(filters.outcome === "new" ? "failed" : filters.outcome);
  if (ending) for (const section of results.sections) keepWhere(rows, section, "past", (past) => past.endsWith(ending));
  if (filters.outcome === "new") intersect(rows, results.fresh);
  for (let row = 0; row < rows.length; row++) {
    if (wanted < 0 ? results.fate[row] === PAST_ONLY : results.fate[row] !== wanted) rows[row] = 0;
  }
  return rows;
}

function keepWhere(rows, section, column, test) {
  const { values, codes } = section[column];
  const kept = Uint8Array.from(values, test);
  for (let at = 0; at < codes.length; at++) rows[section.start + at] &= kept[codes[at]];
}

function intersect(rows, others) {
  for (let row = 0; row < rows.length; row++) rows[row] &= others[row];
}
