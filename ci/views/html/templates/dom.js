// Builds elements. Text only ever becomes a text node, so no name or message can become markup.

const byId = (id) => document.getElementById(id);
const thousands = (number) => number.toLocaleString("en-US");
const count = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;
const present = (children) => children.flat(Infinity).filter(Boolean);

const DRAWN = ["svg", "rect", "line", "circle", "title"];

// `spec` is a tag and its classes, as in "span.tag.failing".
function el(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = DRAWN.includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}

const fill = (id, ...children) => byId(id).replaceChildren(...present(children));
const distinct = (values) => [...new Set(present(values))];
const byKey = (key) => [...document.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key && node.offsetParent);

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

function table(spec, label, heads, rows) {
  const head = el("thead", {}, el("tr", {}, heads.map((name) => el("th", { scope: "col" }, name))));
  const body = el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell)))));
  return el("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, el(spec, {}, head, body));
}

// Where the browser refuses to copy, the text stays selected in the element that `shown` gives.
function copyButton(label, text, what, shown) {
  const copy = async () => {
    getSelection().selectAllChildren(shown());
    const done = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    byId("announce").textContent = done ? `Copied the ${what}` : `Selected the ${what}`;
    control.textContent = done ? "Copied" : "Selected";
  };
  const control = button(`copy ${what}`, label, copy, { "aria-label": `Copy the ${what}` });
  return control;
}

function copyable(text, what) {
  const code = el("code", {}, text);
  return el("div.copyable", {}, code, copyButton("Copy", text, what, () => code));
}

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 100) return `${Number(seconds.toFixed(1))} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 100 ? `${minutes} min` : `${thousands(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}
