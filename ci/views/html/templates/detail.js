// All that is known of one test on one platform, or of a failure outside any test.

const KINDS = {
  new: ["new", "new", "the base passes here"],
  worse: ["new", "worse", ""],
  added: ["new", "new", "the base lacks or skips this test"],
  other: ["incomplete", "another error", "the base fails in another way"],
  unclear: ["incomplete", "unclear", ""],
  untested: ["neutral", "not compared", "the base has no result here"],
  same: ["excused", "same", ""],
};
// The lines of a traceback that say what went wrong.
const TELLING = /^((?:E +)?(?:[\w.]*(?:Error|Exception)\b|assert |Mismatched elements: |Greatest \w+ difference: |Caused by ).*)$/m;
let drawn = 0;

// Only the newest call fills the pane, as unpacking takes a moment.
async function fillDetail(kind, make) {
  const turn = ++drawn;
  const children = await make().catch((error) => nothing(`This could not be shown: the file is damaged (${error.message}).`));
  if (turn !== drawn) return;
  byId("detail").className = `panel ${kind}`;
  fill("detail", children);
}

// A long traceback starts out at its last error.
function toTheError({ target }) {
  const block = target.querySelector("pre");
  const last = [...block.querySelectorAll("mark")].at(-1);
  block.scrollTop = last ? last.offsetTop - block.clientHeight / 2 : block.scrollHeight;
}

function drawDetail(results, row) {
  const back = link("back", { test: "", on: "" }, "‹ All results", { class: "back" });
  return fillDetail("", async () => {
    if (row < 0) return address.test && [back, nothing(`This report has no test ${address.test}${address.on && ` on ${address.on}`}.`)];
    const section = results.sectionOf(row);
    return [back, testDetail(results, row, section, await results.details(section))];
  });
}

function drawFaults(results, faults) {
  const one = async ({ id, section, category }) => {
    const texts = (await results.details(section)).faults.filter(({ cluster }) => cluster === id);
    const means = section.models.filter((model) => model.row === null && slowdown(model) > 0);
    if (category === "speed") return means.map((model) => [el("h2", {}, idOf(model.name), ` on ${section.title}`), charts(section, model)]);
    const own = texts.map((text, at) => [facts([["Job", origin(text)]]), printed(text, at === 0)]);
    return [el("h2", {}, `Outside any test, on ${section.title}`), own.length ? own : el("p", {}, "No output is kept.")];
  };
  return fillDetail("faults", () => Promise.all(faults.map(one)));
}

function testDetail(results, row, section, details) {
  const own = details.byRow.get(row) ?? { command: "", places: [], texts: [] };
  const column = ({ values, codes }) => values[codes[row - section.start]];
  const has = ({ rows }) => rows.includes(row);
  const parts = section.clusters.filter(has);
  const cause = ({ id, cause }) => el("div", {}, el("code", {}, cause), " ", link(`its cluster ${id}`, { ...NO_FILTERS, cluster: id }, `cluster ${id}`));
  const job = jobsOf(section).findLast((each) => each.job && each.job === results.value(row, "job"));
  const ran = FATE_NAMES[results.fate[row]] !== "gone" && job;
  const reason = column(details.reasons);
  const model = section.models.find((each) => each.row === row - section.start);
  const unkept = !own.texts.length && parts.some((part) => !["lost", "speed"].includes(part.category)) && FATE_NAMES[results.fate[row]] !== "passed";
  return [
    el("h2", {}, idOf(results.name(row))),
    el("p.about", {}, tags(results, row), `on ${section.title}`, copyButton("Copy id", results.name(row), "id", () => byId("detail").querySelector("h2"))),
    facts([
      ["Cause", parts.map(cause)],
      ["Why", reason],
      ["Excused by", !reason && distinct(parts.filter((part) => part.excused.has(row)).map((part) => part.excuses)).join("; ")],
      ["Note", section.notes.filter((note) => has(note) && !reason.includes(note.text)).map((note) => el("div", {}, note.text))],
      ["Differs by", !own.places.some(({ now }) => now) && results.differences.get(row)],
      ["Began", began(section, own.onset, results.marks[row] & BITS.worse)],
      ["Job", own.texts.length ? origin(own.texts[0], job) : ran && origin({ origin: job.job, ...job }, job)],
      ["Selected", column(details.selected)],
      ["Elsewhere", elsewhere(results, row, section)],
    ]),
    places(own),
    model && [el("h3", {}, "Time"), charts(section, model)],
    own.texts.map((text, at) => printed(text, at === 0)),
    unkept && el("p.soft", {}, "Its traceback is not kept: the state holds only so many, and none of a run that an earlier release recorded. The job's log has it."),
    own.command && [el("h3", {}, `Reproduce on ${section.platform} `, el("span.soft", {}, `in ${section.shell}`)), copyable(own.command, "command")],
    historyOf(section, results.value(row, "past"), column(details.errors), details.causes, own.onset),
    el("p.soft.keys", {}, "j opens the next test, and k the one before."),
  ];
}

function origin(text, job) {
  const name = job && job.job === text.origin ? link("its job", { ...NO_FILTERS, job: job.job }, job.job) : text.origin;
  const log = outside(text.url || job?.url, "Open the log");
  return present([name, text.runner && ` on ${text.runner}`, log && [" · ", log]]);
}

function elsewhere(results, row, section) {
  const twins = results.sections.filter((other) => other !== section).map((other) => results.rowOf(results.test[row], other));
  const twin = (each) => el("span.twin", {}, link(`twin ${each}`, opening(results, each), results.sectionOf(each).title), " ", fateTag(results, each));
  return twins.filter((each) => each >= 0 && results.fate[each] !== PAST_ONLY).map(twin);
}

// Each sample, subtest or child test that fails, the worst first, beside the base's.
function places({ places, more }) {
  if (!places.some(({ label, now, detail }) => label || now || detail)) return null;
  const several = new Set(places.map(({ cause }) => cause)).size > 1;
  const extent = (text) => text && text.split(", ").map((measure) => el("div.line", {}, measure));
  const line = (place) => {
    const [kind, word, meaning] = KINDS[place.kind];
    const compared = place.retried ? tag("incomplete", "↻", "passed on retry") : [tag(kind, "", word), " ", place.detail || meaning];
    return [place.label || "the test", compared, [(several || !place.now) && el("div", {}, el("code", {}, place.cause)), extent(place.now)], extent(place.before)];
  };
  const lines = table("table.lines.places", "Places that fail", ["Where", "Against the base", "Now", "On the base"], places.map(line));
  return [el("h3", {}, "Where it fails"), lines, more > 0 && el("p.soft", {}, `${count(more, "further place")} left out.`)];
}

function printed({ where, traceback, stdout, stderr }, open) {
  const block = (label, text) => el("pre", { tabindex: 0, role: "group", "aria-label": label }, text.split(TELLING).map((piece, at) => (at % 2 ? el("mark", {}, piece) : piece)));
  const streams = Object.entries({ "Standard output": stdout, "Standard error": stderr }).map(([name, text]) => text && [el("h4", {}, name), block(name, text)]);
  const label = where ? `Traceback of ${where}` : "Traceback";
  return el("details.printed", { ontoggle: toTheError, ...(open && { open }) }, el("summary", {}, el("b", {}, label)), block(label, traceback || "(the report holds none)"), streams);
}
