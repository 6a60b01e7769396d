// Each model's time over the runs, with its band of noise.

const MODELS_A_PAGE = 20;

const slowdown = ({ charts }) => Math.max(...charts.map(({ values, band, slower }) => (slower ? values.at(-1) / (band?.[1] ?? 1) : 0)));

// Those that are slower come first.
function drawModels(results, rows) {
  const passes = (model, section) => (model.row === null ? faultPasses({ section, id: "", cause: model.name, lacks: "" }) : rows[section.start + model.row]);
  const models = results.sections.flatMap((section) => section.models.filter((model) => passes(model, section)).map((model) => ({ ...model, section })));
  models.sort((a, b) => slowdown(b) - slowdown(a));
  const list = (places) => el("ul", {}, places.map((at) => modelItem(results, models[at])));
  fill("model-list", models.length ? paged("page", "models", models.length, MODELS_A_PAGE, list) : nothing("No model matches the filters."));
}

function modelItem(results, model) {
  const { section } = model;
  const row = model.row === null ? null : section.start + model.row;
  const name = row === null ? idOf(model.name) : link(`model ${row}`, { view: "tests", ...opening(results, row) }, idOf(model.name));
  const about = [row === null ? slowdown(model) > 0 && markTag("slower") : tags(results, row), el("span.soft", {}, section.title)];
  return el("li.model", {}, el("div", {}, name, el("p.about", {}, about)), charts(section, model));
}

const charts = (section, model) => el("div.charts", {}, model.charts.map((each) => chart(section.runs, each, model.row === null ? "×" : " ms")));

function chart(runs, { mode, values, band, noise, slower }, unit) {
  const shown = (value) => `${thousands(Number(value.toPrecision(4)))}${unit}`;
  const all = present([values, band]);
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const x = (at) => `${values.length > 1 ? 2 + (96 * at) / (values.length - 1) : 50}%`;
  const y = (value) => (high > low ? 70 - (64 * (value - low)) / (high - low) : 38);
  const points = values.flatMap((value, at) => (value ? [{ value, at }] : []));
  const line = ({ value, at }, place) => el("line", { x1: x(points[place].at), y1: y(points[place].value), x2: x(at), y2: y(value) });
  const dot = ({ value, at }) => {
    const newest = at === values.length - 1;
    const kind = newest ? (slower ? ".above" : ".newest") : "";
    return el(`circle${kind}`, { cx: x(at), cy: y(value), r: newest ? 4 : 2 }, el("title", {}, `${runName(runs[at])}: ${shown(value)}`));
  };
  const area = band && [el("rect", { width: "100%", y: y(band[2]), height: y(band[0]) - y(band[2]) }), el("line.usual", { x2: "100%", y1: y(band[1]), y2: y(band[1]) })];
  const now = values.at(-1);
  const change = now && band && ` (${now < band[1] ? "−" : "+"}${Math.abs((now / band[1] - 1) * 100).toFixed(1)}%)`;
  const spread = noise === null ? "too few runs to tell the noise" : `noise ${(noise * 100).toFixed(1)}%`;
  const about = band ? `usual ${shown(band[1])}, limit ${shown(band[2])}, ${spread}` : "no earlier time to compare with";
  return el(
    "div",
    {},
    el("p", {}, `${mode} `, el(slower ? "b.above" : "b", {}, now ? shown(now) : "not timed", change)),
    el("svg.chart", { role: "img", "aria-label": `${mode}, oldest first: ${points.map(({ value }) => shown(value)).join(", ")}` }, area, points.slice(1).map(line), points.map(dot)),
    el("p.soft", {}, about),
  );
}
