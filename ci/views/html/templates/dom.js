// Builds elements. Text only ever becomes a text node, so no name or message can become markup.

const byId = (id) => document.getElementById(id);
const thousands = (number) => number.toLocaleString("en-US");
const count = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;
const present = (children) => children.flat(Infinity).filter(Boolean);

// `spec` is a tag and its classes, as in "span.tag.failing".
function el(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}

// An element that takes the place of the focused one, by its `data-key`, gets the focus.
function fill(id, ...children) {
  const box = byId(id);
  const focused = box.contains(document.activeElement);
  const key = document.activeElement?.dataset.key;
  box.replaceChildren(...present(children));
  if (!focused) return;
  const heir = [...box.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key);
  (heir ?? box.closest("section") ?? byId("q")).focus({ preventScroll: true });
}

const mark = (sign) => el("span", { "aria-hidden": true }, `${sign} `);
const unseen = (text) => el("span.unseen", {}, text);
const nothing = (text) => el("p.nothing", {}, text);
const tag = (kind, sign, text) => el(`span.tag.${kind}`, {}, sign && mark(sign), text);

function button(key, label, onclick, attributes = {}) {
  return el("button", { type: "button", "data-key": key, onclick, ...attributes }, label);
}

// A fold whose body is made when it is first opened.
function fold(spec, summary, body) {
  const ontoggle = () => node.childElementCount === 1 && node.append(el("div.body", {}, body()));
  const node = el(spec, { ontoggle }, el("summary", {}, summary));
  return node;
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => present([value]).length);
  return el("dl.facts", {}, known.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

function copyable(text, what) {
  const code = el("code", {}, text);
  const copy = async () => {
    getSelection().selectAllChildren(code);
    const done = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    byId("announce").textContent = done ? `Copied the ${what}` : `Selected the ${what}`;
    control.textContent = done ? "Copied" : "Selected";
  };
  const control = button("copy", "Copy", copy, { "aria-label": `Copy the ${what}` });
  return el("div.copyable", {}, code, control);
}

// Shows `total` items in `id`, a page at a time. `draw` gets the places of one page.
function paged(id, noun, total, size, draw, page = 0) {
  const last = Math.ceil(total / size) - 1;
  const [start, stop] = [page * size, Math.min(total, (page + 1) * size)];
  const range = `${thousands(start + 1)} to ${thousands(stop)} of ${thousands(total)}`;
  const turn = (label, to) => {
    const idle = to < 0 || to > last || to === page;
    const go = () => {
      if (idle) return;
      paged(id, noun, total, size, draw, to);
      byId("announce").textContent = `Page ${to + 1} of ${last + 1} of ${noun}`;
    };
    return button(label, label, go, { "aria-disabled": idle });
  };
  const controls = [turn("First", 0), turn("Previous", page - 1), el("span.soft", {}, range), turn("Next", page + 1), turn("Last", last)];
  const places = Array.from({ length: stop - start }, (_, at) => start + at);
  fill(id, draw(places), last > 0 && el("nav.pager", { "aria-label": `Pages of ${noun}` }, controls));
}

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 100) return `${Number(seconds.toFixed(1))} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 100 ? `${minutes} min` : `${thousands(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}
