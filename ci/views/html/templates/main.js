// Starts the page, and draws it again when a filter changes.

function draw(results) {
  const { tests, rows } = select(results);
  drawHeat(results);
  drawZeros(results);
  drawClusters(results, rows);
  drawTests(results, rows);
  drawTrends(results, tests);
  drawShards(results);
}

function goTo(id) {
  byId(id).focus({ preventScroll: true });
  byId(id).scrollIntoView();
}

function setUpKeys() {
  // The address holds the filters, so a link to a section must not replace it.
  for (const link of document.querySelectorAll("header nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      goTo(link.hash.slice(1));
    });
  }
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === byId("q")) return;
    event.preventDefault();
    byId("q").focus();
    byId("q").select();
  });
}

async function start() {
  const results = new Results(await unpack());
  addEventListener("filtered", () => draw(results));
  setUpFilters(results);
  setUpKeys();
  byId("loading").hidden = true;
  byId("views").hidden = false;
}

start().catch((error) => {
  byId("loading").textContent = `The results could not be shown: the file is damaged, or this browser is too old (${error.message}).`;
});
