// The list of tests, a page at a time.

const TESTS_A_PAGE = 20;
const LETTERS = { P: "passed", F: "failed", L: "lacking", K: "passed on retry", S: "skipped", N: "not run", "-": "absent" };

function drawTests(results, rows) {
  const order = ordered(results, rows);
  const totals = FATE_NAMES.map(() => 0);
  for (let at = 0; at < order.length; at++) totals[results.fate[order[at]]]++;
  const parts = FATE_NAMES.map((name, rank) => totals[rank] && `${thousands(totals[rank])} ${FATES[name].label}`);
  byId("test-count").textContent = count(order.length, "result") + (order.length ? `: ${present(parts).join(", ")}` : "");
  if (!order.length) return fill("test-list", nothing("No test matches the filters. Tests that get no job on a platform are counted, but not named."));
  const list = (places) => el("ul.rows", {}, places.map((at) => el("li", {}, testItem(results, order[at]))));
  paged("test-list", "tests", order.length, TESTS_A_PAGE, list);
}

function ordered(results, rows) {
  const all = (results.orders[filters.order] ??= sortAll(results));
  const chosen = new Uint32Array(all.length);
  let size = 0;
  for (let at = 0; at < all.length; at++) if (rows[all[at]]) chosen[size++] = all[at];
  return chosen.subarray(0, size);
}

// By the chosen key, and within it by id. Counting sorts, as there may be a million rows.
function sortAll(results) {
  const [rows, badness] = [new Uint32Array(results.size), new Uint32Array(results.size)];
  for (let row = 0; row < rows.length; row++) {
    rows[row] = row;
    badness[row] = results.fate[row] * 2 + 1 - results.fresh[row];
  }
  const byName = sortedBy(rows, results.test, results.tests.length);
  if (filters.order === "name") return byName;
  return filters.order === "slowest" ? sortedBy(byName, ...ranked(results.milliseconds)) : sortedBy(byName, badness, 2 * PAST_ONLY + 2);
}

// Each number's rank from the largest, and how many ranks there are.
function ranked(numbers) {
  const ranks = new Map([...new Set(numbers)].sort((a, b) => b - a).map((number, rank) => [number, rank]));
  return [new Uint32Array(numbers.length).map((_, at) => ranks.get(numbers[at])), ranks.size];
}

function sortedBy(rows, keys, size) {
  const starts = new Uint32Array(size + 1);
  for (let at = 0; at < rows.length; at++) starts[keys[rows[at]] + 1]++;
  for (let key = 1; key < size; key++) starts[key] += starts[key - 1];
  const sorted = new Uint32Array(rows.length);
  for (let at = 0; at < rows.length; at++) sorted[starts[keys[rows[at]]]++] = rows[at];
  return sorted;
}

function fateTag(results, row) {
  const { kind, sign, label } = FATES[FATE_NAMES[results.fate[row]]];
  return kind === "passed" && results.value(row, "past").endsWith("K") ? tag("incomplete", "↻", "on retry") : tag(kind, sign, label);
}

function testItem(results, row) {
  const section = results.sectionOf(row);
  const [, scope, name] = results.name(row).match(/^([^[]*::)?(.*)$/s);
  const time = results.milliseconds[row];
  const summary = [
    el("span", {}, fateTag(results, row)),
    el("span.id", {}, el("code", {}, el("span.soft", {}, scope), name), results.fresh[row] > 0 && tag("new", "", "new")),
    el("span.soft.where", {}, section.title),
    strip(results.value(row, "past"), section.runs),
    el("span.soft.time", {}, time > 0 && duration(time / 1000)),
  ];
  return fold("details.test", summary, () => testBody(results, row, section));
}

// The outcomes of the runs, oldest first. They differ in height as well as in colour.
function strip(past, runs) {
  const bars = [...past].map((letter, at) => el(`i.is${letter}`, { title: `${runs[at].day} ${runs[at].commit}: ${LETTERS[letter]}` }));
  return el("span.strip", { role: "img", "aria-label": `History: ${story(past)}` }, bars);
}

function story(past) {
  return past.match(/(.)\1*/g).map((stretch) => `${LETTERS[stretch[0]]} in ${count(stretch.length, "run")}`).join(", then ");
}

function testBody(results, row, section) {
  const has = ({ rows }) => rows.includes(row);
  const cause = (part) => el("div", {}, el("code", {}, part.cause), " ", button(part.id, `Cluster ${part.id}`, () => showCluster(part.id)));
  const others = results.sections.filter((other) => other !== section).map((other) => {
    const twin = results.test.subarray(other.start, other.stop).indexOf(results.test[row]);
    return twin >= 0 && results.fate[other.start + twin] !== PAST_ONLY && el("span.twin", {}, `${other.title} `, fateTag(results, other.start + twin));
  });
  return facts([
    ["Cause", section.clusters.filter(has).map(cause)],
    ["Note", section.notes.filter(has).map((note) => el("div", {}, note.text))],
    ["History", section.runs.length > 1 && story(results.value(row, "past"))],
    ["Elsewhere", others],
    ["Job", results.value(row, "job")],
    ["Id", copyable(results.name(row), "id")],
    ["Reproduce", results.command(row) && copyable(results.command(row), "command")],
  ]);
}

function showCluster(cluster) {
  setFilters({ ...NO_FILTERS, cluster });
  byId("cluster-list").querySelector("details").open = true;
  goTo("clusters");
}
