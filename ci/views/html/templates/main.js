// Starts the page, and draws the view that the address names.

const VIEWS = {
  overview: ["Overview", (results, { rows }) => [drawClusters(results, rows), drawHeat(results), drawZeros(results)]],
  tests: ["Tests", (results, { rows }) => drawTests(results, rows)],
  models: ["Models", (results, { rows }) => drawModels(results, rows)],
  trends: ["Trends", (results, { tests }) => drawTrends(results, tests)],
  shards: ["Shards", (results) => drawShards(results)],
};
const TITLE = document.title;

function draw(results) {
  drawFilters();
  const offered = Object.keys(VIEWS).filter((view) => view !== "models" || results.sections.some(({ models }) => models.length));
  // The overview is of all tests, so it keeps only the platform and the suite.
  const to = (view) => (view === "overview" ? { ...NO_FILTERS, view, platform: address.platform, suite: address.suite } : { view });
  fill("tabs", offered.map((view) => link(`tab ${view}`, to(view), VIEWS[view][0], view === address.view ? { "aria-current": "page" } : {})));
  for (const view in VIEWS) byId(view).hidden = view !== address.view;
  document.title = present([address.test.split("::").at(-1), address.view !== "overview" && VIEWS[address.view][0], TITLE]).join(" · ");
  return VIEWS[address.view][1](results, select(results));
}

// Draws, and puts what is new in sight and in focus. On the way `back`, the reader is where they were.
async function move(results, { before, back }) {
  const focused = document.activeElement;
  const key = back ? back.key : focused.dataset.key;
  const done = draw(results);
  const opened = before && address.test && (before.test !== address.test || before.on !== address.on);
  const pane = address.view === "tests" && address.test ? byId("detail") : byId(address.view);
  const heir = (!opened && key && byKey(key)) || (!back && !opened && focused.offsetParent && focused);
  (heir || pane).focus({ preventScroll: true });
  await done;
  if (back) return scrollTo(0, back.y);
  if (opened) return byId("detail").getBoundingClientRect().top < 0 && byId("detail").scrollIntoView();
  if (["view", ...FILTERS].some((name) => before[name] !== address[name])) scrollTo(0, 0);
  else if (PAGES.some((name) => before[name] !== address[name])) heir?.closest?.(".panel").scrollIntoView({ block: "nearest" });
}

function setUpKeys(results) {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target === byId("q")) return;
    const by = { j: 1, k: -1 }[event.key];
    if (by && address.view === "tests" && !event.target.matches("select")) step(results, by);
    if (event.key !== "/") return;
    event.preventDefault();
    byId("q").focus();
    byId("q").select();
  });
}

async function start() {
  const results = new Results(await unpack("data"));
  addEventListener("moved", ({ detail }) => move(results, detail));
  setUpAddress();
  setUpFilters(results);
  setUpKeys(results);
  byId("bar").hidden = byId("pair").hidden = false;
  await draw(results);
  byId("loading").hidden = true;
}

start().catch((error) => {
  byId("loading").textContent = `The results could not be shown: the file is damaged, or this browser is too old (${error.message}).`;
});
