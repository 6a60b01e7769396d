// Unpacks the results. A row is one test on one platform; the rows of all sections are numbered through.

// Worst first.
const FATES = {
  failed: { label: "failed", sign: "✕", kind: "failing" },
  lost: { label: "lost to import", sign: "!", kind: "incomplete" },
  not_run: { label: "not run", sign: "!", kind: "incomplete" },
  gone: { label: "gone", sign: "−", kind: "neutral" },
  excused: { label: "excused", sign: "≈", kind: "excused" },
  lacking: { label: "lacking", sign: "⊘", kind: "lacking" },
  skipped: { label: "skipped", sign: "»", kind: "neutral" },
  passed: { label: "passed", sign: "✓", kind: "passed" },
};
const FATE_NAMES = Object.keys(FATES);
const PAST_ONLY = FATE_NAMES.length;

// What is news about a row, and its verdict if triage gave one. Worst first.
const MARKS = {
  regression: { label: "regression", kind: "new" },
  unknown: { label: "undecided", kind: "incomplete" },
  new: { label: "new", kind: "new" },
  worse: { label: "worse", kind: "new" },
  slower: { label: "slower", kind: "new" },
  stopped: { label: "no longer runs", kind: "incomplete" },
  allowed: { label: "let through", kind: "excused" },
  unrelated: { label: "unrelated", kind: "excused" },
  fixed: { label: "fixed", kind: "passed" },
};
const BITS = Object.fromEntries(Object.keys(MARKS).map((name, at) => [name, 1 << at]));
const markTag = (name, label = MARKS[name].label) => tag(MARKS[name].kind, "", label);

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

class Results {
  constructor({ tests, sections, heat }) {
    Object.assign(this, { tests, sections, heat, size: 0, orders: {} });
    for (const section of sections) {
      section.start = this.size;
      section.stop = this.size += section.tests.length;
      section.key = `${section.platform}/${section.suite}`;
      section.title = sections.some((other) => other.suite !== section.suite) ? `${section.platform} / ${section.suite}` : section.platform;
    }
    this.test = new Uint32Array(this.size);
    this.fate = new Uint8Array(this.size);
    this.milliseconds = new Float32Array(this.size);
    this.marks = new Uint16Array(this.size);
    this.differences = new Map();
    this.clusters = new Map();
    for (const section of sections) this.add(section);
  }

  add(section) {
    const { start } = section;
    const ranks = section.fate.values.map((fate) => (fate ? FATE_NAMES.indexOf(fate) : PAST_ONLY));
    for (let at = 0, test = 0; at < section.tests.length; at++) {
      this.test[start + at] = test += section.tests[at];
      this.fate[start + at] = ranks[section.fate.codes[at]];
    }
    this.milliseconds.set(section.milliseconds, start);
    for (const [name, rows] of Object.entries(section.marks)) for (const at of rows) this.marks[start + at] |= BITS[name];
    for (const { text, rows } of section.differences) for (const at of rows) this.differences.set(start + at, text);
    for (const note of section.notes) note.rows = note.rows.map((at) => start + at);
    for (const part of section.clusters) {
      part.section = section;
      part.rows = part.rows.map((at) => start + at);
      part.excused = new Set(part.excused.map((at) => start + at));
      this.clusters.set(part.id, [...(this.clusters.get(part.id) ?? []), part]);
    }
  }

  sectionOf(row) {
    return this.sections.find((section) => row < section.stop);
  }

  name(row) {
    return this.tests[this.test[row]];
  }

  // A row's text in the column `dtype`, `job` or `past`.
  value(row, column, section = this.sectionOf(row)) {
    return section[column].values[section[column].codes[row - section.start]];
  }

  // The row of a test in a section, or -1.
  rowOf(test, section) {
    const at = this.test.subarray(section.start, section.stop).indexOf(test);
    return at < 0 ? -1 : section.start + at;
  }

  // Tracebacks and the like are most of the file, so each section's are unpacked when first asked for.
  details(section) {
    return (section.details ??= unpack(`details-${this.sections.indexOf(section)}`).then((details) => {
      const byRow = details.tests.flatMap((each) => each.rows.map((at) => [section.start + at, each]));
      return { ...details, byRow: new Map(byRow.reverse()) };
    }));
  }

  // For each row, whether its id, its error or the reason for its skip has `word`, which is in lower case.
  having(word) {
    this.lowered ??= this.tests.map((test) => test.toLowerCase());
    const named = new Uint8Array(this.tests.length);
    for (let test = 0; test < named.length; test++) named[test] = this.lowered[test].includes(word);
    const found = new Uint8Array(this.size);
    for (let row = 0; row < this.size; row++) found[row] = named[this.test[row]];
    for (const section of this.sections) {
      const told = [...section.clusters.filter((part) => mentions(part, word)), ...section.notes.filter((note) => note.text.toLowerCase().includes(word))];
      for (const { rows } of told) for (const row of rows) found[row] = 1;
    }
    return found;
  }
}

const mentions = (part, word) => part.id === word || `${part.cause} ${part.lacks}`.toLowerCase().includes(word);
