// How the chosen tests did in each run: as bars, and as a table for those who want the numbers.

const SERIES = { passed: "PK", failed: "F", lacking: "L", skipped: "S", "not run": "N" };

function drawTrends(results, tests) {
  const charts = results.sections.filter(inScope).map((section) => trend(section, pointsOf(section, tests)));
  fill("trend-list", present(charts).length ? charts : nothing("No test matches the filters."));
}

function pointsOf(section, tests) {
  const { values, codes } = section.past;
  const weights = new Uint32Array(values.length);
  for (let at = 0; at < codes.length; at++) weights[codes[at]] += tests[section.start + at];
  const letters = section.runs.map(() => new Uint32Array(128));
  weights.forEach((weight, code) => {
    for (let run = 0; weight && run < letters.length; run++) letters[run][values[code].charCodeAt(run)] += weight;
  });
  const total = (run, wanted) => [...wanted].reduce((sum, letter) => sum + letters[run][letter.charCodeAt(0)], 0);
  return section.runs.map((point, run) => ({ ...point, ...Object.fromEntries(Object.entries(SERIES).map(([name, wanted]) => [name, total(run, wanted)])) }));
}

function trend(section, points) {
  if (!points.some((point) => Object.keys(SERIES).some((name) => point[name]))) return null;
  const title = el("h3", {}, section.title);
  if (points.length === 1) return el("div", {}, title, el("p.soft", {}, "One run so far. A trend needs two."));
  const axis = el("p.spread.soft", { "aria-hidden": true }, [points[0], points.at(-1)].map((point) => el("span", {}, point.day)));
  const numbers = fold("details", ["Numbers", unseen(` of ${section.title}`)], () => trendTable(section, points));
  return el("div", {}, title, bars(points, "failed"), bars(points, "passed"), axis, numbers);
}

function bars(points, name) {
  const top = Math.max(...points.map((point) => point[name]));
  const [before, now] = points.slice(-2).map((point) => point[name]);
  const change = now === before ? "no change" : `${now > before ? "+" : "−"}${thousands(Math.abs(now - before))}`;
  const bar = (point) => {
    const whole = point.whole && !point["not run"];
    const title = `${runName(point)}: ${thousands(point[name])} ${name}${whole ? "" : ", incomplete"}`;
    const height = point[name] ? `max(2px, ${(point[name] / top) * 100}%)` : 0;
    return el(whole ? "span" : "span.hatched", { title }, el("i", { style: { height } }));
  };
  const label = `${name} in ${count(points.length, "run")}: from ${thousands(points[0][name])} to ${thousands(now)}`;
  return [
    el("p.spread", {}, el("span", {}, el("b", {}, thousands(now)), ` ${name} `, el("span.soft", {}, `(${change})`)), el("span.soft", {}, `peak ${thousands(top)}`)),
    el(`div.bars.${name}`, { role: "img", "aria-label": label }, points.map(bar)),
  ];
}

function trendTable(section, points) {
  const names = Object.keys(SERIES);
  const row = (point) => [
    [runLink(point), !point.whole && " incomplete"],
    ...names.map((name) => thousands(point[name])),
    point.seconds > 0 && duration(point.seconds),
    point.changes,
  ];
  return table("table.numbers", `Runs of ${section.title}`, ["run", ...names, "all jobs", "environment"], [...points].reverse().map(row));
}
