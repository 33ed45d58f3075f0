// The profile, unpacked from `data` (see pagedata.c). Nothing here depends on what the reader chooses.
//
// A tally is a weight at a node of the call tree, in one thread and state. Its kind says which of the
// profile's measures it is of. Each of data.measures is one that the reader can choose: it adds up
// some kinds, as wall time adds up CPU time and waiting.

// A flat list of numbers, so many to a row.
function unpack(numbers, width, make) {
  const made = [];
  for (let at = 0; at < numbers.length; at += width) made.push(make(numbers.slice(at, at + width), made));
  return made;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) entry(groups, keyOf(item), () => []).push(item);
  return groups;
}

const entry = (map, key, make) => map.get(key) ?? map.set(key, make()).get(key);
const addTo = (map, key, amount) => map.set(key, (map.get(key) ?? 0) + amount);
const sumOf = (items, of = (item) => item.weight) => items.reduce((sum, item) => sum + of(item), 0);
const largestFirst = (map) => [...map].sort(([, a], [, b]) => b - a);

const texts = data.texts.map(visible);

// ---- Functions ----

// Python and Node.js end a function's name with the path of its file.
const NAME_AND_FILE = /^(py::[^:]+):(.+)$|^(\w+:\S+) (\S+:\d+)$/;
const CLONE_SUFFIX = /\[clone (\.[^\]]+)\]$|(\.[a-z_]+(?:\.\d+)?)$/;

// The totals, by kind, were taken before any stacks were merged.
const functions = data.functions.map(([brief, full, path, source, note, flags, totals = []], id) => {
  const [, name = visible(brief), file = ""] = NAME_AND_FILE.exec(visible(brief))?.filter(Boolean) ?? [];
  return {
    id, name, label: name, full: texts[full] || visible(brief), path: texts[path], source: texts[source] || baseName(file),
    note: texts[note], listed: flags & 1, counted: flags & 2, inlined: flags & 4, mine: flags & 8, isCut: flags & 16,
    totals,
  };
});

// Functions of one short name get whatever tells them apart, or else numbers.
for (const alike of groupBy(functions, (f) => f.name).values()) {
  if (alike.length === 1) continue;
  const marks = [(f) => f.source, (f) => baseName(f.path), (f) => CLONE_SUFFIX.exec(f.full)?.filter(Boolean)[1]]
    .filter((mark) => alike.some((f) => mark(f) !== mark(alike[0])));
  for (const [place, same] of groupBy(alike, (f) => marks.map((mark) => mark(f)).filter(Boolean).join(", ")))
    same.forEach((f, i) => (f.label += (place && ` (${place})`) + (same.length > 1 ? ` #${i + 1}` : "")));
}

// ---- States ----

const [RUNNING, QUEUED] = ["running", "wait-cpu"];
const STATE_HUES = new Map([[RUNNING, 140], [QUEUED, 45], ["lock", 350], ["sleep", 215], ["poll", 180], ["disk", 280],
  ["pipe-or-socket", 315], ["child", 85], ["other", 20]]);
const states = new Map();
const stateNamed = (id) => entry(states, id, () =>
  ({ id, title: id === QUEUED ? "queued for a CPU" : id, hue: STATE_HUES.get(id) ?? hashOf(id) % 360 }));

// ---- Threads and programs, which are the parts of a profile ----

const parts = { thread: new Map(), program: new Map() };
const partNamed = (kind, name) => entry(parts[kind], name, () => ({ id: kind[0] + parts[kind].size, kind, name }));
const EVERYTHING = { id: "" };
const partWith = (id) => [...parts.thread.values(), ...parts.program.values()].find((part) => part.id === id) ?? EVERYTHING;
const tasks = data.threads.map(([tid, name, program]) => ({
  thread: partNamed("thread", `${tid < 0 ? "" : tid} ${texts[name]}`.trim() || "(no thread)"),
  program: partNamed("program", texts[program] || "(no program)"),
}));

// ---- Costs ----

// A node's parent comes before it.
const nodes = unpack(data.nodes, 2, ([parent, f], made) => ({ id: made.length, parent: made[parent], f: functions[f] }));
const tallies = unpack(data.tallies, 5, ([node, task, state, kind, weight]) =>
  ({ node: nodes[node], task: tasks[task], state: state ? stateNamed(texts[state]) : null, kind, weight }));
const arcs = unpack(data.calls, 4, ([caller, callee, task, calls]) =>
  ({ caller: functions[caller], callee: functions[callee], task: tasks[task], calls }));
// A line that was inlined has as its outer the line of f that it stands for. Both self and given are
// by kind. given is the cost of the other code that the line called, if f is the user's own.
const lines = data.lines.map(([f, outer, file, line, text, self, given]) =>
  ({ f: functions[f], outer, file: texts[file], line, text: texts[text], self, given }));
for (const line of lines) line.outer = lines[line.outer];

const measureWith = (id) => data.measures.find((measure) => measure.id === id);
const amountIn = (measure, byKind) => sumOf(measure.kinds, (kind) => byKind[kind] ?? 0);

// ---- The same profile as --mine shows it: only the user's own functions are in a stack that has any ----

const hasMine = Boolean(data.stacks) && functions.some((f) => f.mine);

// Gives each node its `own`: the node of the new tree that takes its cost. That one has the id of the
// first node to lead to it, so a zoom holds in both trees. A marker of missing frames stays.
function keepMine() {
  const made = new Map();
  const nodeFor = (from, parent, f) => entry(made, `${parent?.id} ${f.id}`, () => ({ id: from.id, parent, f }));
  for (const node of nodes) {
    const above = node.parent?.kept;
    const stays = node.f.mine || node.f.isCut;
    node.own = stays ? nodeFor(node, above, node.f) : above?.f.mine ? above : nodeFor(node, node.parent?.own, node.f);
    node.kept = stays ? node.own : above;
  }
  return {
    nodes: [...made.values()],
    tallies: tallies.map((tally) => ({ ...tally, node: tally.node.own })),
    arcs: arcs.filter((arc) => arc.callee.mine),
  };
}
