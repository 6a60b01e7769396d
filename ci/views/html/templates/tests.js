// The list of tests, a page at a time, beside the one that is open.

const TESTS_A_PAGE = 25;
const URGENT = [BITS.regression, BITS.unknown, BITS.new | BITS.worse, BITS.slower, BITS.stopped];
const isExcused = (results, row) => ["excused", "lacking"].includes(FATE_NAMES[results.fate[row]]) && !(results.marks[row] & (BITS.regression | BITS.unknown));
let listed = { order: [], at: -1 };

function drawTests(results, rows) {
  const order = ordered(results, rows);
  const totals = FATE_NAMES.map(() => 0);
  for (let at = 0; at < order.length; at++) totals[results.fate[order[at]]]++;
  const parts = FATE_NAMES.map((name, rank) => totals[rank] && `${thousands(totals[rank])} ${FATES[name].label}`);
  byId("test-count").textContent = count(order.length, "result") + (order.length ? `: ${present(parts).join(", ")}` : "");
  const cluster = results.clusters.has(address.cluster) && clusterOf(results, results.clusters.get(address.cluster), rows);
  const faults = [...results.clusters.values()].flat().filter((part) => !part.rows.length && faultPasses(part));
  fill("cluster-head", cluster?.parts?.length > 0 && clusterHead(results, cluster));
  fill("job-head", address.job && jobHead(results));
  fill("fault-list", !address.cluster && faultLinks(faults));

  let open = address.test ? namedRow(results) : -1;
  const list = (places) => {
    if (!address.test) open = order[places[0]];
    return el("ul.rows", {}, places.map((at) => el("li", {}, testItem(results, order[at], order[at] === open))));
  };
  const scrolled = byId("test-list").firstChild?.scrollTop;
  const none = nothing("No test matches the filters. Tests that get no job on a platform are counted, but not named.");
  fill("test-list", order.length ? paged("page", "tests", order.length, TESTS_A_PAGE, list, Math.floor(Math.max(order.indexOf(open), 0) / TESTS_A_PAGE)) : none);
  listed = { order, at: order.indexOf(open) };
  const outsideTests = address.cluster && !address.test && faults.length > 0;
  byId("tests").className = address.test ? "opened" : outsideTests && !order.length ? "alone" : "";
  if (address.test) keepInSight(byId("test-list").firstChild, scrolled);
  return outsideTests ? drawFaults(results, faults) : drawDetail(results, open);
}

function faultLinks(faults) {
  const causes = new Map(faults.map(({ id, cause }) => [id, cause]));
  const links = [...causes].slice(0, EXAMPLES).map(([cluster, cause]) => el("div", {}, link(`fault ${cluster}`, { cluster }, el("code", {}, cause))));
  return links.length > 0 && facts([["Outside any test", [links, causes.size > EXAMPLES && `and ${causes.size - EXAMPLES} more in the overview`]]]);
}

function keepInSight(list, scrolled) {
  const item = list.querySelector("[aria-current]");
  if (item) list.scrollTop = Math.max(Math.min(scrolled ?? 0, item.offsetTop), item.offsetTop + item.offsetHeight - list.clientHeight);
}

// The row that the address names, or -1.
function namedRow(results) {
  const test = results.tests.indexOf(address.test);
  const sections = results.sections.filter((section) => (address.on ? section.key === address.on : inScope(section)));
  return sections.map((section) => results.rowOf(test, section)).find((row) => row >= 0) ?? -1;
}

const opening = (results, row) => ({ test: results.name(row), on: results.sectionOf(row).key, page: "" });

// Opens the next test of the list, or the one before.
function step(results, by) {
  const row = listed.order[listed.at + by];
  if (row !== undefined) go(addressWith(opening(results, row)), Boolean(address.test));
}

function ordered(results, rows) {
  const all = (results.orders[address.order] ??= sortAll(results));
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
    const news = results.marks[row] && !isExcused(results, row) ? URGENT.findIndex((bit) => results.marks[row] & bit) : -1;
    badness[row] = news < 0 ? URGENT.length + results.fate[row] : news;
  }
  const byName = sortedBy(rows, results.test, results.tests.length);
  if (address.order === "name") return byName;
  return address.order === "slowest" ? sortedBy(byName, ...ranked(results.milliseconds)) : sortedBy(byName, badness, URGENT.length + PAST_ONLY + 1);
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
  const { kind, sign, label } = FATES[FATE_NAMES[results.fate[row]] ?? "gone"];
  return kind === "passed" && results.value(row, "past").endsWith("K") ? tag("incomplete", "↻", "on retry") : tag(kind, sign, label);
}

// That a test is new says nothing beside an excuse or a verdict.
function shownMarks(results, row) {
  const marks = results.marks[row];
  return marks & ~(isExcused(results, row) ? BITS.new | BITS.worse : marks & BITS.regression ? BITS.new : 0);
}

function tags(results, row) {
  const slower = results.marks[row] & BITS.slower && FATE_NAMES[results.fate[row]] === "passed";
  return [!slower && fateTag(results, row), Object.keys(MARKS).filter((name) => shownMarks(results, row) & BITS[name]).map((name) => markTag(name))];
}

function idOf(name) {
  const [, scope, own] = name.match(/^([^[]*::)?(.*)$/s);
  return el("code", {}, el("span.soft", {}, scope), own);
}

function testItem(results, row, open) {
  const section = results.sectionOf(row);
  const [time, difference] = [results.milliseconds[row], results.differences.get(row)];
  const line = present([section.title, difference && `differs by ${difference}`, time > 0 && duration(time / 1000)]).join(" · ");
  const label = [el("span.id", {}, idOf(results.name(row))), strip(results.value(row, "past")), el("span.about", {}, tags(results, row), el("span.soft", {}, line))];
  return link(`test ${row}`, opening(results, row), label, { class: "test", ...(open && { "aria-current": true }) });
}
