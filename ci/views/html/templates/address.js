// The page's address holds all that is shown, so that Back works and any view can be shared.

const FILTERS = ["q", "platform", "suite", "dtype", "outcome", "cluster", "job"];
const PAGES = ["page", "zeros"];
const blank = (names) => Object.fromEntries(names.map((name) => [name, ""]));
const NO_FILTERS = blank(FILTERS);
const address = blank(["view", ...FILTERS, "order", "test", "on", ...PAGES]);

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name in address) address[name] = given.get(name) ?? "";
  const aboutTests = ["q", "dtype", "outcome", "cluster", "job", "order", "test"].some((name) => address[name]);
  if (!Object.hasOwn(VIEWS, address.view)) address.view = aboutTests ? "tests" : "overview";
}

// Another view, filter or order starts at its first page, with no test open.
function addressWith(changes) {
  const stays = Object.keys(changes).every((name) => ["test", "on", ...PAGES].includes(name));
  const next = { ...address, ...(!stays && blank(["test", "on", ...PAGES])), ...changes };
  return `#${new URLSearchParams(Object.entries(next).filter(([, value]) => value))}`;
}

const link = (key, changes, label, attributes = {}) => el("a", { href: addressWith(changes), "data-key": key, ...attributes }, label);
const outside = (url, label) => /^https?:\/\//.test(url ?? "") && el("a.outside", { href: url, target: "_blank", rel: "noreferrer" }, label);

// Each entry of the browser's history remembers where the reader was when they left it.
function go(hash, replace = false) {
  const before = { ...address };
  if (!replace && hash !== location.hash) {
    history.replaceState({ y: scrollY, key: document.activeElement.dataset.key }, "");
    history.pushState(null, "", hash);
  } else history.replaceState(null, "", hash);
  readAddress();
  dispatchEvent(new CustomEvent("moved", { detail: { before } }));
}

function setUpAddress() {
  history.scrollRestoration = "manual";
  addEventListener("popstate", ({ state }) => {
    readAddress();
    dispatchEvent(new CustomEvent("moved", { detail: { back: state ?? { y: 0 } } }));
  });
  addEventListener("click", (event) => {
    const target = event.target.closest('a[href^="#"]');
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(target.getAttribute("href"));
  });
  readAddress();
}

// Shows `total` items a page at a time. `name` is the page's part of the address, and `draw` gets the places of one page.
function paged(name, noun, total, size, draw, fallback = 0) {
  const last = Math.ceil(total / size) - 1;
  const page = Math.max(0, Math.min(last, (parseInt(address[name]) || fallback + 1) - 1));
  const [start, stop] = [page * size, Math.min(total, (page + 1) * size)];
  const turn = (label, to) => {
    const idle = to < 0 || to > last || to === page;
    return button(`${name} ${label}`, label, () => idle || go(addressWith({ [name]: `${to + 1}`, test: "", on: "" })), { "aria-disabled": idle });
  };
  const range = el("span.soft", { role: "status" }, `${thousands(start + 1)} to ${thousands(stop)} of ${thousands(total)}`);
  const controls = [turn("First", 0), turn("Previous", page - 1), range, turn("Next", page + 1), turn("Last", last)];
  const places = Array.from({ length: stop - start }, (_, at) => start + at);
  return [draw(places), last > 0 && el("nav.pager", { "aria-label": `Pages of ${noun}` }, controls)];
}
