// The timeline of the newest run's jobs.

const JOBS_SHOWN = 16;
const unfolded = new Set();

function drawShards(results) {
  const sections = results.sections.filter((section) => inScope(section) && section.jobs.length);
  const none = nothing("These results name no jobs. The output folders of ci run do.");
  fill("shard-list", sections.length ? sections.map((section) => timeline(results, section)) : none);
}

const jobsOf = (section) => section.jobs.map((job) => ({ runner: "", started: 0, seconds: 0, tests: 0, complete: true, ...job }));

function timeline(results, section) {
  const known = jobsOf(section);
  const starts = known.map((job) => job.started).filter(Boolean);
  const first = starts.length ? Math.min(...starts) : 0;
  const jobs = known.map((job) => ({ ...job, offset: job.started && job.started - first })).sort((a, b) => a.offset - b.offset);
  const span = Math.max(...jobs.map((job) => job.offset + job.seconds));
  const times = jobs.map((job) => job.seconds).sort((a, b) => a - b);
  const telling = [...jobs].sort((a, b) => a.complete - b.complete || b.seconds - a.seconds).slice(0, JOBS_SHOWN);
  const shown = unfolded.has(section) ? jobs : jobs.filter((job) => telling.includes(job));
  const toggle = () => {
    if (!unfolded.delete(section)) unfolded.add(section);
    go(location.hash, true);
  };
  const line = `${count(jobs.length, "job")} in ${duration(span)}; median ${duration(times[times.length >> 1])}, longest ${duration(times.at(-1))}`;
  const label = unfolded.has(section) ? "Show fewer" : `Show ${count(jobs.length - JOBS_SHOWN, "shorter job")} too`;
  return el(
    "div",
    {},
    el("h3", {}, section.title, " ", !section.runs.at(-1).whole && tag("incomplete", "!", "incomplete: jobs may be missing")),
    el("p.soft", {}, line),
    el("ul.jobs", {}, shown.map((job) => el("li", {}, jobBar(section, job, span || 1), outside(job.url, ["log", unseen(` of ${job.job || job.runner}`)])))),
    el("p.job.axis.soft", { "aria-hidden": true }, el("span", {}), el("span.spread", {}, el("span", {}, "0"), el("span", {}, duration(span)))),
    jobs.length > JOBS_SHOWN && button(`all ${section.title}`, label, toggle),
  );
}

function jobBar(section, job, span) {
  const percent = (seconds) => `${(seconds / span) * 100}%`;
  const name = job.job.replace(`${section.platform}.${section.suite}.`, "") || job.runner;
  const story = present([name, job.runner && `on ${job.runner}`, count(job.tests, "test"), job.started && `started at +${duration(job.offset)}`, `took ${duration(job.seconds)}`, !job.complete && "incomplete"]).join(", ");
  const bar = el(job.complete ? "i" : "i.hatched", { style: { marginLeft: percent(job.offset), width: percent(job.seconds) } });
  const label = [el("span.name", {}, !job.complete && el("b", {}, "! "), name), el("span.track", {}, bar), el("span.soft.time", {}, duration(job.seconds))];
  const attributes = { class: "job", title: story, "aria-label": story };
  const { platform, suite } = section;
  return link(`job ${job.job} ${job.started}`, { ...NO_FILTERS, view: "tests", ...(job.job ? { job: job.job } : { platform, suite }) }, label, attributes);
}

// Each attempt at the chosen job, above the list of its tests.
function jobHead(results) {
  const attempts = results.sections.flatMap(jobsOf).filter(({ job }) => job === address.job);
  const line = (job) => present([job.runner && `on ${job.runner}`, count(job.tests, "test"), `took ${duration(job.seconds)}`]).join(", ");
  const item = (job) => el("p", {}, line(job), " ", !job.complete && tag("incomplete", "!", "incomplete"), " ", outside(job.url, "Open its log"));
  return [el("h2", {}, `Job ${address.job}`), attempts.map(item)];
}
