// The profile, unpacked from `data` (see pagedata.c); the sums of it; and how figures are written.

const byId = (id) => document.getElementById(id);

// Text only ever enters the page through textContent, so a name cannot become markup.
function element(tag, className = "", text = "") {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.textContent = text;
  return made;
}

function button(text, onClick, className = "") {
  const made = element("button", className, text);
  made.addEventListener("click", onClick);
  return made;
}

const CONTROLS = /[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
const visible = (text) =>
  text.replace(CONTROLS, (c) => "\\x" + c.charCodeAt(0).toString(16).padStart(2, "0"));
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

// A flat list of numbers, so many to a row.
function unpack(numbers, width, make) {
  const made = [];
  for (let at = 0; at < numbers.length; at += width) made.push(make(numbers, at, made));
  return made;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

const texts = data.texts.map(visible);
const functions = data.functions.map(([name, path, source, note, flags, cpu = 0, wait = 0], id) => ({
  id, name: visible(name), label: visible(name), path: texts[path], source: texts[source], note: texts[note],
  listed: flags & 1, counted: flags & 2, inlined: flags & 4, cpu, wait,
}));
const threads = data.threads.map(([tid, name, program]) => ({
  label: `${tid < 0 ? "" : tid} ${texts[name]}`.trim() || "(no thread)",
  program: texts[program] || "(no program)",
}));
const nodes = unpack(data.nodes, 2, (n, at, made) => ({ id: made.length, parent: made[n[at]], f: functions[n[at + 1]] }));
const samples = unpack(data.samples, 4, (n, at) =>
  ({ node: nodes[n[at]], thread: threads[n[at + 1]], cpu: n[at + 2], wait: n[at + 3] }));
const arcs = unpack(data.calls, 4, (n, at) =>
  ({ caller: functions[n[at]], callee: functions[n[at + 1]], thread: threads[n[at + 2]], calls: n[at + 3] }));
const lines = data.lines.map(([f, file, line, text, cpu, wait]) =>
  ({ f: functions[f], file: texts[file], line, text: texts[text], cpu, wait }));

// Functions of one name get whatever tells them apart.
for (const alike of groupBy(functions, (f) => f.name).values()) {
  if (alike.length === 1) continue;
  const differ = (key) => alike.some((f) => f[key] !== alike[0][key]);
  const [bySource, byModule] = [differ("source"), differ("path")];
  const where = (f) => [bySource && f.source, byModule && baseName(f.path)].filter(Boolean).join(", ");
  for (const [place, same] of groupBy(alike, where))
    same.forEach((f, i) => (f.label += ` (${[place, (same.length > 1 || !place) && i + 1].filter(Boolean).join(" #")})`));
}

const isTime = data.unit === "seconds";
const hasCalls = arcs.length > 0;
const hasBothTimes = samples.some((s) => s.wait) && data.time !== "wait";
const counting = new Intl.NumberFormat("en");

// ---- Sums for the chosen time. A part is a thread's or a program's samples and arcs, or all of them. ----

const measure = { time: null, whole: 0, of: null, parts: null };
const everything = { samples, arcs };

function chooseTime(time) {
  if (time === measure.time) return;
  measure.time = time;
  measure.of = { wait: (s) => s.wait, wall: (s) => s.cpu + s.wait }[time] ?? ((s) => s.cpu);
  measure.whole = samples.reduce((sum, s) => sum + measure.of(s), 0);
  measure.parts = new Map();
}

// A part's row for each function. Each sample counts once toward a total, however often it recurs.
function rowsOf(part) {
  if (measure.parts.has(part)) return measure.parts.get(part);
  const rows = new Map();
  const rowOf = (f) => rows.get(f) ?? rows.set(f, { f, part, self: 0, total: 0, calls: f.counted ? 0 : null }).get(f);
  for (const sample of part.samples) {
    const weight = measure.of(sample);
    if (!weight) continue;
    rowOf(sample.node.f).self += weight;
    for (let node = sample.node; node; node = node.parent) {
      const row = rowOf(node.f);
      if (row.last !== sample) row.total += weight;
      row.last = sample;
    }
  }
  for (const arc of part.arcs) rowOf(arc.callee).calls += arc.calls;
  // The whole program's totals were taken before any stacks were merged.
  if (part === everything)
    for (const f of functions) if (measure.of(f) || data.zeros) rowOf(f).total = measure.of(f) || rowOf(f).total;
  measure.parts.set(part, rows);
  return rows;
}

function splitBy(kind, keyOf) {
  const [ofSamples, ofArcs] = [samples, arcs].map((items) => groupBy(items, (item) => keyOf(item.thread)));
  return [...new Set([...ofSamples.keys(), ...ofArcs.keys()])].map((name, i) =>
    ({ id: kind[0] + i, kind, name, samples: ofSamples.get(name) ?? [], arcs: ofArcs.get(name) ?? [] }));
}

const parts = { threads: splitBy("thread", (t) => t.label), programs: splitBy("program", (t) => t.program) };
const partWith = (id) => [...parts.threads, ...parts.programs].find((part) => part.id === id) ?? everything;
const listed = (rows) => rows.filter((row) => row.f.listed);
const sumOf = (items, of) => items.reduce((sum, item) => sum + of(item), 0);

// Headings have the figures of all their functions, listed or not. Inclusive times overlap, so they have none.
function partGroups(kind) {
  return parts[kind].map((part) => ({
    id: part.id, name: part.name, self: sumOf(part.samples, measure.of), total: null,
    calls: part.arcs.length ? sumOf(part.arcs, (arc) => arc.calls) : null,
    members: () => listed([...rowsOf(part).values()]),
  })).filter((group) => group.self || group.calls);
}

function moduleGroups() {
  return [...groupBy(rowsOf(everything).values(), (row) => row.f.path)].map(([path, rows]) => ({
    id: "m" + texts.indexOf(path), name: path || "(no module)", self: sumOf(rows, (row) => row.self), total: null,
    calls: rows.some((row) => row.calls !== null) ? sumOf(rows, (row) => row.calls) : null,
    members: () => listed(rows),
  }));
}

const matches = (f, query) => (f.lower ??= f.label.toLowerCase()).includes(query);

// Of all the functions that match, however small, and whether or not they are listed.
function describeMatches(query) {
  const found = new Set([...rowsOf(everything).keys()].filter((f) => matches(f, query)));
  const isUnder = [];
  for (const node of nodes) isUnder[node.id] = found.has(node.f) || Boolean(node.parent && isUnder[node.parent.id]);
  const self = sumOf(samples, (s) => (found.has(s.node.f) ? measure.of(s) : 0));
  const total = sumOf(samples, (s) => (isUnder[s.node.id] ? measure.of(s) : 0));
  const callees = data.stacks ? `, ${data.merged.stacks ? "at least " : ""}${formatShare(total)} with callees` : "";
  return `${counting.format(found.size)} found: ${formatShare(self)} self${callees}`;
}

// ---- Figures as text ----

const share = (weight) => (measure.whole ? (100 * weight) / measure.whole : 0);
const formatShare = (weight) => share(weight).toFixed(1) + "%";
const formatCalls = (calls) => (calls === null ? "" : counting.format(calls));

function formatWeight(weight) {
  let amount = weight / data.scale;
  if (!isTime || !amount) return counting.format(amount);
  const units = ["s", "ms", "\u00b5s", "ns"];
  while (amount < 1 && units.length > 1) {
    amount *= 1000;
    units.shift();
  }
  return amount.toFixed(amount < 10 ? 2 : amount < 100 ? 1 : 0) + " " + units[0];
}
