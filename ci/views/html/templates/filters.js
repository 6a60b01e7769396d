// The controls of the filters, and the rows that pass them.

const CONTROLS = ["q", "platform", "suite", "dtype", "outcome", "order"];
const CHIPS = ["cluster", "job"];

const dtypeLabel = (dtype) => (dtype === "none" ? "no dtype" : dtype);
const searchWords = () => distinct(address.q.toLowerCase().split(/\s+/));
const inScope = ({ platform, suite }) => ["", platform].includes(address.platform) && ["", suite].includes(address.suite);

function setUpFilters({ heat, sections }) {
  const [all, ...suites] = heat.maps;
  const verdicts = ["regression", "unknown", "slower"].filter((name) => sections.some(({ marks }) => marks[name]?.length));
  const news = [["new", "newly failing or worse"], ["stopped", "no longer runs"]];
  const fates = FATE_NAMES.map((name) => [name, FATES[name].label]);
  const choices = {
    platform: [["", "all"], ...all.platforms.map((name) => [name, name])],
    suite: [["", "all"], ...suites.map(({ suite }) => [suite, suite])],
    dtype: [["", "all"], ...all.dtypes.map((name) => [name, dtypeLabel(name)])],
    outcome: [["", "all"], ...verdicts.map((name) => [name, MARKS[name].label]), ...news, ...fates, ["flaky", "passed on retry"], ["fixed", "newly fixed"]],
    order: [["", "worst first"], ["slowest", "slowest first"], ["name", "by id"]],
  };
  for (const [name, options] of Object.entries(choices)) {
    fill(name, options.map(([value, label]) => el("option", { value }, label)));
  }
  for (const name of CONTROLS) byId(name).addEventListener("input", () => choose(name, byId(name).value));
  byId("clear").addEventListener("click", () => go(addressWith(NO_FILTERS)));
}

// A search leads to a view that lists what it finds, and all its keystrokes are one step of the history.
function choose(name, value) {
  const listed = ["q", "outcome"].includes(name) && ["overview", "shards"].includes(address.view);
  const typing = name === "q" && history.state?.typing;
  go(addressWith({ [name]: value, ...(listed && { view: "tests" }) }), typing);
  if (name === "q") history.replaceState({ typing: true, y: 0 }, "");
}

function drawFilters() {
  for (const name of CONTROLS) {
    const control = byId(name);
    if (control.value !== address[name]) control.value = address[name];
    if (control.selectedIndex < 0) control.value = address[name] = "";
    control.classList.toggle("set", Boolean(address[name]));
  }
  const chip = (name) => link(`chip ${name}`, { [name]: "" }, `${name} ${address[name]} ✕`, { class: "button set", "aria-label": `Remove the filter ${name} ${address[name]}` });
  fill("chips", CHIPS.filter((name) => address[name]).map(chip));
}

// For each row, whether it passes. The trends use `tests`, as they would show nothing of the past if `outcome` counted.
function select(results) {
  const tests = new Uint8Array(results.size);
  for (const section of results.sections.filter(inScope)) {
    tests.fill(1, section.start, section.stop);
    for (const column of ["dtype", "job"].filter((name) => address[name])) {
      keepWhere(tests, section, column, (value) => value === address[column]);
    }
  }
  for (const word of searchWords()) intersect(tests, results.having(word));
  if (address.cluster) {
    const members = new Uint8Array(results.size);
    for (const part of results.clusters.get(address.cluster) ?? []) for (const row of part.rows) members[row] = 1;
    intersect(tests, members);
  }
  return { tests, rows: withOutcome(results, tests.slice()) };
}

function withOutcome(results, rows) {
  const { outcome } = address;
  const bits = outcome === "new" ? BITS.new | BITS.worse : BITS[outcome];
  const wanted = FATE_NAMES.indexOf(outcome === "new" ? "failed" : outcome);
  if (outcome === "flaky") for (const section of results.sections) keepWhere(rows, section, "past", (past) => past.endsWith("K"));
  for (let row = 0; row < rows.length; row++) {
    if ((wanted < 0 ? results.fate[row] === PAST_ONLY : results.fate[row] !== wanted) || (bits && !(results.marks[row] & bits))) rows[row] = 0;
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
