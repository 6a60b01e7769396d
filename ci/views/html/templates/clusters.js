// The clusters, joined across platforms. Their counts, and what their members share, follow the filters.

const CLUSTERS_A_PAGE = 15;
const EXAMPLES = 3;
const NEWS = ["regression", "unknown", "new", "worse", "slower"];

function drawClusters(results, rows) {
  const clusters = [...results.clusters.values()].map((parts) => clusterOf(results, parts, rows)).filter((each) => each.parts.length);
  clusters.sort((a, b) => a.rank - b.rank || b.open.length - a.open.length || b.members.length - a.members.length);
  const unlisted = results.sections.filter(inScope).reduce((sum, { tally }) => sum + tally.unlisted, 0);
  const open = clusters.filter((each) => each.standing).length;
  byId("cluster-count").textContent =
    `${count(clusters.length, "cluster")}, ${thousands(open)} not excused` + (unlisted ? `; ${thousands(unlisted)} small ones are left out` : "");
  if (!clusters.length) return fill("cluster-list", nothing(results.clusters.size ? "No cluster matches the filters." : "No failure among the results."));
  const list = (places) => el("ul.rows", {}, places.map((at) => el("li", {}, clusterItem(results, clusters[at]))));
  fill("cluster-list", paged("page", "clusters", clusters.length, CLUSTERS_A_PAGE, list));
}

// A failure outside any test has no rows to judge it by.
function faultPasses(part) {
  const narrowed = address.dtype || address.job || !["", "failed", "not_run", part.verdict].includes(address.outcome);
  return !narrowed && inScope(part.section) && ["", part.id].includes(address.cluster) && searchWords().every((word) => mentions(part, word));
}

function clusterOf(results, all, rows) {
  const parts = all
    .map((part) => ({ ...part, members: part.rows.filter((row) => rows[row]) }))
    .filter((part) => (part.rows.length ? part.members.length : faultPasses(part)));
  const where = (test) => parts.flatMap((part) => part.members.filter((row) => test(part, row)));
  const members = where(() => true);
  const excused = where((part, row) => part.excused.has(row)).length;
  const open = where((part, row) => !part.excused.has(row) && (FATE_NAMES[results.fate[row]] !== "lacking" || !isExcused(results, row)));
  const faults = parts.filter((part) => !part.rows.length && !["unrelated", "allowed"].includes(part.verdict));
  const bearing = (name) => open.filter((row) => shownMarks(results, row) & BITS[name]).length + faults.filter((part) => part.verdict === name).length;
  const news = NEWS.map((name) => [name, bearing(name)]).filter(([, number]) => number);
  const standing = open.length + faults.length > 0;
  const rank = news.length ? NEWS.indexOf(news[0][0]) : NEWS.length + (parts[0]?.category === "lost" ? 0 : standing ? 1 : 2);
  return { ...parts[0], parts, members, open, excused, news, standing, rank };
}

function clusterItem(results, cluster) {
  const { members, parts } = cluster;
  const places = distinct(parts.map((part) => part.section.platform));
  const platforms = results.heat.maps[0].platforms.length;
  const where = platforms > 1 && (places.length === platforms ? "all platforms" : places.join(", "));
  const shared = sharedOf(results, cluster).filter(([, value]) => value);
  const gist = ["Name", "Dtype", "File"].map((wanted) => shared.find(([name]) => name === wanted)?.[1]).find(Boolean);
  const line = present([cluster.category, where, gist]).join(" · ");
  const summary = [
    el("b.size", {}, members.length ? [thousands(members.length), unseen(members.length > 1 ? " tests" : " test")] : "–"),
    el("span.what", {}, el("code.cause", {}, cluster.cause || "(no message)"), el("span.soft", {}, clusterTags(cluster), line)),
  ];
  return link(`cluster ${cluster.id}`, { view: "tests", cluster: cluster.id }, summary, { class: "cluster" });
}

function clusterTags({ members, open, excused, news, standing, machine, lacks, category, verdict }) {
  const part = (number, word) => (number >= members.length ? word : `${thousands(number)} ${word}`);
  return [
    news.map(([name, number]) => markTag(name, part(number, MARKS[name].label + (name === "regression" && number > 1 && number < members.length ? "s" : "")))),
    standing && machine && tag("incomplete", "!", "machine fault"),
    standing && !machine && !news.length && (category === "lost" ? markTag("stopped") : tag("failing", "✕", part(open.length, "not excused"))),
    excused > 0 && tag("excused", "≈", part(excused, "excused")),
    !standing && !members.length && markTag(verdict),
    open.length + excused < members.length && tag("lacking", "⊘", `lacks ${lacks}`),
  ];
}

// What the members of the chosen cluster have in common, above the list of them.
function clusterHead(results, cluster) {
  const { parts, members } = cluster;
  const lines = (values) => distinct(values).map((value) => el("div", {}, value));
  const since = ({ since, section }) => (since ? `, since ${runName(section.runs[since])}` : "");
  const place = (part) => `${part.section.title}: ${part.rows.length ? count(part.members.length, "test") : "outside any test"}${since(part)}`;
  return [
    el("h2.what", {}, el("code", {}, cluster.cause || "(no message)"), el("span.soft", {}, clusterTags(cluster), `${cluster.category} · cluster ${cluster.id}`)),
    facts([
      ["Where", lines(parts.map(place))],
      ["In common", members.length > 1 && present(sharedOf(results, cluster).map(([, value]) => value)).join(" · ")],
      ["Runners", distinct(parts.map((part) => part.runners)).join(", ")],
      ["Differs by", spanOf(present(members.map((row) => results.differences.get(row))))],
      ["Why", members.length !== 1 && lines(parts.map((part) => part.reasons))],
      ["Excused by", lines(parts.map((part) => part.excuses))],
    ]),
  ];
}

// The least and the greatest of the members' differences, with those that are no numbers apart.
function spanOf(sizes) {
  const finite = distinct(sizes.filter((size) => Number.isFinite(Number(size)))).sort((a, b) => a - b);
  const others = distinct(sizes.filter((size) => !Number.isFinite(Number(size)))).sort();
  const counted = others.map((word) => `${word} in ${count(sizes.filter((size) => size === word).length, "test")}`);
  return present([distinct([finite[0], finite.at(-1)]).join(" to "), counted]).join("; ");
}

// Those of a whole cluster are remembered, as it may have most of the tests.
function sharedOf(results, { id, members }) {
  const all = results.clusters.get(id);
  const whole = members.length === all.reduce((sum, part) => sum + part.rows.length, 0);
  return whole ? (all[0].shared ??= sharedBy(results, members)) : sharedBy(results, members);
}

function sharedBy(results, members) {
  if (!members.length) return [];
  const dtypes = new Set(members.map((row) => results.value(row, "dtype")));
  const names = members.map((row) => results.name(row));
  const files = new Set(names.map((name) => name.split("::", 1)[0]));
  return [
    ["Dtype", dtypes.size > EXAMPLES ? count(dtypes.size, "dtype") : [...dtypes].filter((name) => dtypes.size > 1 || name !== "none").map(dtypeLabel).join(", ")],
    ["Name", commonName(names)],
    ["File", files.size > 1 ? count(files.size, "file") : names[0].includes("::") && [...files][0]],
  ];
}

// The first test's own name with a star for the words that others lack, such as test_*_softmax_xpu_*.
function commonName(names) {
  const pieces = (name) => name.replace(/^[^[]*::/, "").split(/([^A-Za-z0-9]+)/);
  const first = pieces(names[0]);
  let common = first.filter((word, at) => word && at % 2 === 0);
  const telling = () => common.some((word) => !/^(test|cpu|cuda|xpu|py|bool|b?float\d+|complex\d+|u?int\d+)$/.test(word));
  for (const name of names) {
    const words = pieces(name);
    if (common.every((word) => words.includes(word))) continue;
    common = common.filter((word) => words.includes(word));
    if (!telling()) break;
  }
  const starred = first.map((piece, at) => (at % 2 || !piece || common.includes(piece) ? piece : "*"));
  return telling() ? starred.join("").replace(/(_?)_*\*(?:[_.-]+\*)*(_?)_*/g, "$1*$2") : "";
}
