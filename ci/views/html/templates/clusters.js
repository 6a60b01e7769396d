// The clusters, joined across platforms. Their counts, and what their members share, follow the filters.

const CLUSTERS_A_PAGE = 10;
const EXAMPLES = 3;

function drawClusters(results, rows) {
  const clusters = [...results.clusters.values()].map((parts) => clusterOf(results, parts, rows)).filter((each) => each.parts.length);
  clusters.sort((a, b) => a.rank - b.rank || b.members.length - a.members.length);
  const unlisted = results.sections.filter(inScope).reduce((sum, { tally }) => sum + tally.unlisted, 0);
  const open = clusters.filter((each) => each.rank < 2).length;
  byId("cluster-count").textContent =
    `${count(clusters.length, "cluster")}, ${thousands(open)} not excused` + (unlisted ? `; ${thousands(unlisted)} small ones are left out` : "");
  if (!clusters.length) return fill("cluster-list", nothing(results.clusters.size ? "No cluster matches the filters." : "No failure among the results."));
  const list = (places) => el("ul.rows", {}, places.map((at) => el("li", {}, clusterItem(results, clusters[at]))));
  paged("cluster-list", "clusters", clusters.length, CLUSTERS_A_PAGE, list);
}

// A failure outside any test has no rows to judge it by.
function faultPasses(part) {
  const narrowed = filters.dtype || filters.job || !["", "failed", "not_run"].includes(filters.outcome);
  return !narrowed && inScope(part.section) && ["", part.id].includes(filters.cluster) && searchWords().every((word) => mentions(part, word));
}

function clusterOf(results, all, rows) {
  const parts = all
    .map((part) => ({ ...part, members: part.rows.filter((row) => rows[row]) }))
    .filter((part) => (part.rows.length ? part.members.length : faultPasses(part)));
  const where = (test) => parts.flatMap((part) => part.members.filter((row) => test(part, row)));
  const members = where(() => true);
  const excused = where((part, row) => part.excused.has(row)).length;
  const isOpen = (part, row) => !part.excused.has(row) && FATE_NAMES[results.fate[row]] !== "lacking";
  const open = where(isOpen);
  const fresh = where((part, row) => part.new.has(row) && isOpen(part, row)).length;
  const rank = fresh ? 0 : open.length || parts.some((part) => !part.rows.length) ? 1 : 2;
  return { ...parts[0], parts, members, open, excused, fresh, rank };
}

function clusterItem(results, cluster) {
  const { members, parts } = cluster;
  const places = [...new Set(parts.map((part) => part.section.platform))];
  const platforms = results.heat.maps[0].platforms.length;
  const where = platforms > 1 && (places.length === platforms ? "all platforms" : places.join(", "));
  const shared = sharedOf(results, cluster).filter(([, value]) => value);
  const gist = ["Name", "Dtype", "File"].map((wanted) => shared.find(([name]) => name === wanted)?.[1]).find(Boolean);
  const line = present([cluster.category, where, gist]).join(" · ");
  const summary = [
    el("b.size", {}, members.length ? [thousands(members.length), unseen(members.length > 1 ? " tests" : " test")] : "job"),
    el("span.what", {}, el("code.cause", {}, cluster.cause || "(no message)"), el("span.soft", {}, clusterTags(cluster), line)),
  ];
  return fold("details.cluster", summary, () => clusterBody(results, cluster, shared));
}

function clusterTags({ members, open, excused, fresh, rank, machine, lacks }) {
  const part = (number, word) => (number === members.length ? word : `${thousands(number)} ${word}`);
  return [
    fresh > 0 && tag("new", "", part(fresh, "new")),
    rank < 2 && (machine ? tag("incomplete", "!", "machine fault") : tag("failing", "✕", part(open.length, "not excused"))),
    excused > 0 && tag("excused", "≈", part(excused, "excused")),
    open.length + excused < members.length && tag("lacking", "⊘", `lacks ${lacks}`),
  ];
}

function clusterBody(results, cluster, shared) {
  const { members, open, parts } = cluster;
  const distinct = (values) => [...new Set(present(values))];
  const lines = (values) => distinct(values).map((value) => el("div", {}, value));
  const first = [...open, ...members].find((row) => results.command(row));
  const place = (part) => `${part.section.title}: ${count(part.members.length, "test")}${part.since && `, since ${part.since}`}`;
  const list = () => {
    setFilters({ cluster: cluster.id });
    goTo("tests");
  };
  const examples = distinct([...open.slice(0, EXAMPLES), ...members.slice(0, EXAMPLES)].map((row) => results.name(row))).slice(0, EXAMPLES);
  return [
    facts([
      ["Where", lines(parts.map(place))],
      ...shared,
      ["Runners", distinct(parts.map((part) => part.runners)).join(", ")],
      ["Differs by", distinct(parts.map((part) => part.difference)).join(", ")],
      ["Excused by", cluster.excused > 0 && lines(parts.map((part) => part.excuses))],
      ["Such as", examples.map((name) => el("div", {}, el("code", {}, name)))],
      ["Reproduce", first !== undefined && copyable(results.command(first), "command")],
      ["Cluster id", el("code", {}, cluster.id)],
    ]),
    members.length > 0 && button("list", `List ${count(members.length, "test")}`, list),
  ];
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
