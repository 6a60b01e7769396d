// A test's outcome in each kept run, and where its failure began.

const LETTERS = { P: "passed", F: "failed", L: "lacking", K: "passed on retry", S: "skipped", N: "not run", "-": "absent" };
const RUNS_IN_A_STRIP = 30;

const runName = ({ day, commit }) => `${day} ${commit}`.trim();
const runLink = (run) => outside(run.url, runName(run)) || runName(run);

// The newest outcomes, oldest first. They differ in height as well as in colour.
function strip(past) {
  const shown = past.slice(-RUNS_IN_A_STRIP);
  const story = shown.match(/(.)\1*/g).map((stretch) => `${LETTERS[stretch[0]]} in ${count(stretch.length, "run")}`).join(", then ");
  return el("span.strip", { role: "img", "aria-label": `History: ${story}`, title: story }, [...shown].map((letter) => el(`i.is${letter}`, {})));
}

// Where an old failure got worse, that has a beginning of its own.
function began(section, found, worse) {
  const old = onset(section, found);
  if (!old || !worse || section.base === null || found[1] > section.base) return old;
  return [el("div", {}, "It got worse after the base, ", runLink(section.runs[section.base]), "."), el("div", {}, "The old failure began ", old)];
}

function onset({ runs }, found) {
  if (!found || runs.length < 2) return null;
  const [good, bad] = found;
  if (good === null) return `by ${runName(runs[bad])}; no kept run shows the test free of this failure`;
  const changes = distinct(runs.slice(good + 1, bad + 1).map((run) => run.changes)).join(", ");
  const ago = runs.length - 1 - bad;
  const first = runs[bad].day ? [`${ago ? `${count(ago, "run")} ago` : "in this run"}: first bad `, runLink(runs[bad]), ","] : `with ${runs[bad].commit};`;
  return [first, " last good ", runLink(runs[good]), changes && el("div", {}, `The environment changed too: ${changes}`)];
}

// `errors` has the first run of each stretch with one cause.
function historyOf({ runs }, past, errors, causes, found) {
  if (runs.length < 2) return null;
  const stretches = [];
  [...past].forEach((letter, at) => {
    const cause = "FN".includes(letter) && causes[errors.findLast(([first]) => first <= at)?.[1]];
    const last = stretches.at(-1);
    if (last?.letter === letter && last.cause === cause) last.stop = at + 1;
    else stretches.push({ letter, cause, start: at, stop: at + 1 });
  });
  const line = ({ letter, cause, start, stop }) => [
    [`${LETTERS[letter]} in ${count(stop - start, "run")}`, letter === "F" && cause && el("div", {}, el("code", {}, cause))],
    [runLink(runs[start]), runs[start].changes && el("div.soft", {}, runs[start].changes)],
    stop - start > 1 && runLink(runs[stop - 1]),
  ];
  const bars = [...past].map((letter, at) => el(`i.is${letter}`, { title: `${runName(runs[at])}: ${LETTERS[letter]}` }));
  return [
    el("h3", {}, "History"),
    el("span.strip.large", { "aria-hidden": true }, bars),
    table("table.lines.history", "History, newest first", ["Outcome", "From", "To"], stretches.reverse().map(line)),
    suspects(runs, found),
  ];
}

// The commits between the last good run and the first bad one.
function suspects(runs, found) {
  const [good, bad] = (found ?? []).map((at) => runs[at]);
  if (![good, bad].every((run) => /^[0-9a-f]+$/.test(run?.commit)) || good.commit === bad.commit) return null;
  const [repository, run] = bad.url.split("/actions/runs/");
  const compare = run && outside(`${repository}/compare/${good.commit}...${bad.commit}`, "See them");
  return [el("p", {}, "The commits that it began with. ", compare), copyable(`git log --oneline ${good.commit}..${bad.commit}`, "command for the commits")];
}
