// A selection is the tallies that the reader's choices leave: one measure, all code or the user's own,
// a stretch of time, and the filters. Every view draws from the one that is `shown`, and its shares are of that one's whole.

const BLOCKED = "blocked"; // stands for every state of waiting but QUEUED

// By the key of the address that holds each. Given that key's value, a filter gives a test of tallies.
// Calls and hot lines have nothing to be tested by: under a filter the first are blank, and the
// second are said to be those of the whole profile.
const FILTERS = {
  state: (id) => (tally) =>
    id === BLOCKED ? tally.kind === data.waitKind && tally.state?.id !== QUEUED : tally.state?.id === id,
};

let shown, ownProfile;
const recentSelections = new Map();

// choices has the keys of the address. Equal choices give one object, for as long as it is shown.
function select(choices) {
  const measure = measureWith(choices.measure) ?? measureWith(data.measure);
  const mine = hasMine && Boolean(choices.mine);
  const filters = Object.keys(FILTERS).filter((key) => choices[key]);
  const range = rangeOf(choices, measure);
  const key = JSON.stringify([measure.id, mine, range, filters.map((key) => [key, choices[key]])]);
  if (key === shown?.key) return shown;
  if (recentSelections.size > 8) recentSelections.clear();
  return entry(recentSelections, key, () => {
    const source = mine ? (ownProfile ??= keepMine()) : { nodes, tallies, arcs };
    const tests = filters.map((key) => FILTERS[key](choices[key]));
    const kept = (range ? talliesIn(range, source.tallies) : source.tallies)
      .filter((tally) => measure.kinds.includes(tally.kind) && tests.every((test) => test(tally)));
    const isFiltered = tests.length > 0 || Boolean(range);
    return {
      key, measure, mine, range, isFiltered, nodes: source.nodes, tallies: kept,
      arcs: isFiltered ? [] : source.arcs, whole: sumOf(kept), rows: new Map(), splits: new Map(),
      hasStates: kept.some((tally) => tally.state && tally.state.id !== RUNNING),
    };
  });
}

function statesOf(some) {
  const weights = new Map();
  for (const tally of some) if (tally.state) addTo(weights, tally.state, tally.weight);
  return weights;
}

// The tallies and arcs of one thread or program, or of EVERYTHING.
function costsOf(part, selection = shown) {
  if (part === EVERYTHING) return selection;
  const [ofTallies, ofArcs] = entry(selection.splits, part.kind, () =>
    [selection.tallies, selection.arcs].map((items) => groupBy(items, (item) => item.task[part.kind])));
  return { tallies: ofTallies.get(part) ?? [], arcs: ofArcs.get(part) ?? [] };
}

// A part's row for each function. A tally counts once toward a total, however often the function recurs.
// A row's states split its total.
function rowsOf(part) {
  return entry(shown.rows, part, () => {
    const rows = new Map();
    const isWhole = (f) => !shown.isFiltered && (f.mine || !shown.mine); // none of its costs or calls were taken out
    const rowOf = (f) => rows.get(f) ?? entry(rows, f, () =>
      ({ f, part, self: 0, total: 0, calls: f.counted && isWhole(f) ? 0 : null, states: shown.hasStates ? new Map() : null }));
    for (const tally of costsOf(part).tallies) {
      rowOf(tally.node.f).self += tally.weight;
      for (let node = tally.node; node; node = node.parent) {
        const row = rowOf(node.f);
        if (row.last === tally) continue;
        row.last = tally;
        row.total += tally.weight;
        if (row.states && tally.state) addTo(row.states, tally.state, tally.weight);
      }
    }
    for (const arc of costsOf(part).arcs) rowOf(arc.callee).calls += arc.calls;
    for (const f of part === EVERYTHING ? functions : []) {
      const total = amountIn(shown.measure, f.totals);
      if ((total || data.zeros) && isWhole(f)) rowOf(f).total = total || rowOf(f).total;
    }
    return rows;
  });
}

// With no clock, only the rows that come from the kernel's accounts have a time. They have no module.
const isMeasured = (row) => !shown.measure.lacksClock || (row.self > 0 && !row.f?.path);

const listed = (rows) => [...rows].filter((row) => row.f.listed);

// ---- Groups: the headings under which a table lists functions ----

// A heading has the figures of all its costs, listed or not. Inclusive figures overlap, so it has none.
const groupOf = (id, name, costs, members) => ({
  id, name, costs, members, self: sumOf(costs.tallies), total: null,
  calls: costs.arcs.length ? sumOf(costs.arcs, (arc) => arc.calls) : null,
  states: shown.hasStates ? statesOf(costs.tallies) : null,
});

const partGroups = (kind) => [...parts[kind].values()]
  .map((part) => groupOf(part.id, part.name, costsOf(part), () => listed(rowsOf(part).values())))
  .filter((group) => group.self || group.calls);

function moduleGroups() {
  const [ofTallies, ofArcs] = [groupBy(shown.tallies, (t) => t.node.f.path), groupBy(shown.arcs, (arc) => arc.callee.path)];
  return [...groupBy(rowsOf(EVERYTHING).values(), (row) => row.f.path)].map(([path, rows]) =>
    groupOf("m" + texts.indexOf(path), path || "(no module)",
      { tallies: ofTallies.get(path) ?? [], arcs: ofArcs.get(path) ?? [] }, () => listed(rows)));
}
