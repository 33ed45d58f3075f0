// The chosen function's panel: its full name, figures, states, hot lines, callers and callees.

const MAX_LISTED = 200;
const MAX_LINES = 12;
const MAX_INLINED = 3; // lines under one line of the function

function listStates(f, part) {
  const selection = select({ ...chosen, measure: measureWith("wall") ? "wall" : chosen.measure, state: "" });
  if (!selection.hasStates || selection.measure.unit !== shown.measure.unit) return [];
  const holds = (node) => {
    while (node && node.f !== f) node = node.parent;
    return node;
  };
  const under = costsOf(part, selection).tallies.filter((tally) => holds(tally.node));
  const self = statesOf(under.filter((tally) => tally.node.f === f));
  const pick = (cells) => (data.stacks ? cells : cells.slice(0, 2));
  const rows = largestFirst(statesOf(under)).map(([state, total]) =>
    pick([element("span", "", swatch(state), state.title), formatWeight(self.get(state)), formatWeight(total)]));
  const made = plainTable(pick(["State", "Self", "Total"]), rows);
  made.id = "by-state";
  return rows.length ? [made] : [];
}

// The lines add up to the function's self. Under each are the hottest of those that were inlined there.
function listLines(f, part) {
  const whole = select({ measure: chosen.measure, mine: chosen.mine });
  const self = sumOf(whole.tallies.filter((tally) => tally.node.f === f));
  if (!data.embedded || !self || (shown.mine && !f.mine)) return [];
  const hot = lines.filter((line) => line.f === f)
    .map((line) => ({ line, weight: amountIn(shown.measure, line.self) + (shown.mine ? amountIn(shown.measure, line.given) : 0) }))
    .filter(({ weight }) => weight).sort((a, b) => b.weight - a.weight);
  const inlinedAt = groupBy(hot, ({ line }) => line.outer);
  const own = (inlinedAt.get(undefined) ?? []).slice(0, MAX_LINES);
  const heading = element("h3", "", part === EVERYTHING && !shown.isFiltered ? "Hot lines" : "Hot lines, in the whole profile");
  if (!own.length) return [heading, element("p", "", "Its lines are not known, or none has enough to be listed.")];
  const draw = ({ line, weight }) => {
    const place = element("small", "", ` ${line.outer ? "inlined from " : ""}${baseName(line.file)}:${line.line}`);
    place.title = line.file;
    const kind = line.outer ? "inlined" : "own";
    return [element("code", kind, line.text, place), element("span", kind, formatWeight(weight))];
  };
  const inside = ({ line }) => (inlinedAt.get(line) ?? []).filter(({ weight }) => weight >= self / 20).slice(0, MAX_INLINED);
  const rows = own.flatMap((each) => [each, ...inside(each)]).map(draw);
  if (self > sumOf(own))
    rows.push([element("small", "", "All smaller lines, and code with no line"), element("span", "own", formatWeight(self - sumOf(own)))]);
  const made = plainTable(["Line", "Self"], rows);
  made.id = "lines";
  return [heading, made];
}

// A tally counts once toward each neighbour, however often the two recur in it. The calls that have
// no caller to be listed under are the third result.
function findNeighbours(f, part) {
  const [callers, callees] = [new Map(), new Map()];
  const edge = (side, other) => entry(side, other, () => ({ other, total: 0, calls: null }));
  const count = (found, tally) => {
    if (found.last !== tally) found.total += tally.weight;
    found.last = tally;
  };
  for (const tally of costsOf(part).tallies) {
    for (let node = tally.node; node.parent; node = node.parent) {
      if (node.f === f) count(edge(callers, node.parent.f), tally);
      if (node.parent.f === f) count(edge(callees, node.f), tally);
    }
  }
  const strays = { unknown: 0, foreign: 0 };
  for (const arc of costsOf(part).arcs) {
    if (arc.caller === f) edge(callees, arc.callee).calls += arc.calls;
    if (arc.callee !== f) continue;
    if (!arc.caller) strays.unknown += arc.calls;
    else if (shown.mine && !arc.caller.mine) strays.foreign += arc.calls;
    else edge(callers, arc.caller).calls += arc.calls;
  }
  return [[...callers.values()], [...callees.values()], strays];
}

function listNeighbours(title, found) {
  if (!found.length) return [element("h3", "", title), element("p", "", "None recorded.")];
  found.sort((a, b) => b.total - a.total || b.calls - a.calls);
  const pick = (cells) => cells.filter((_, i) => [true, data.stacks, found.some((edge) => edge.calls)][i]);
  const rows = found.slice(0, MAX_LISTED).map(({ other, total, calls }) => {
    const follow = () => {
      choose({ f: other.id });
      byId("detail").focus();
    };
    const link = button(keepingEnd(other.label), follow, "link");
    link.title = other.full;
    return pick([link, shown.measure.lacksClock ? "" : formatWeight(total), calls === null ? "" : formatCount(calls)]);
  });
  const made = plainTable(pick([title, "Total", "Calls"]), rows);
  made.id = title.toLowerCase();
  return [made, element("p", "", found.length > MAX_LISTED && `and ${found.length - MAX_LISTED} more`)];
}

function listGraph(f, part) {
  const [callers, callees, { unknown, foreign }] = findNeighbours(f, part);
  const hasGraph = data.stacks || arcs.some((arc) => arc.caller);
  const remarks = [
    unknown && `Who made ${plural(unknown, "call")} was not recorded; prof-record --calls=arcs counts calls by caller.`,
    foreign && `Other code made ${plural(foreign, "call")}.`,
    !data.stacks && "Record with --stacks to see its time with its callees, and how much came from each caller.",
  ];
  return [...(hasGraph ? [...listNeighbours("Callers", callers), ...listNeighbours("Callees", callees)] : []),
    ...remarks.filter(Boolean).map((remark) => element("p", "remark", remark))];
}

// A long one would push all else out of sight, so it starts folded.
function showFullName(f) {
  if (f.full === f.name) return [];
  const full = element("code", "full", f.full);
  return [f.full.length > 160 ? element("details", "", element("summary", "", "Full name"), full) : element("p", "", full)];
}

function describePart(part) {
  if (part === EVERYTHING) return element("p", "scope", "In the whole profile:");
  return element("p", "scope", `In ${part.kind} ${part.name} only: `, button("show the whole profile's", () => choose({ in: "" }), "link"));
}

function describeFigures(f, part) {
  const row = rowsOf(part).get(f) ?? { self: 0, total: 0, calls: null };
  if (shown.mine && !f.mine && !row.total) return ["It is not your code, so its callers have its figures."];
  const isKnown = isMeasured(row);
  const figures = [isKnown ? `self ${formatBoth(row.self)}` : "not timed", isKnown && data.stacks && `total ${formatBoth(row.total)}`,
    row.calls !== null && plural(row.calls, "call"), perCall(row) && `${formatWeight(perCall(row))} self per call`];
  return figures.filter(Boolean).flatMap((text, i) => [i && ", ", element("span", "", text)]);
}

function closePanel() {
  choose({ f: "", in: "" });
  (chosen.view === "flame" ? flame.zoomed?.frame : byId("table"))?.focus();
}

function showPanel() {
  const f = /^\d+$/.test(chosen.f) && chosen.view !== "usage" && functions[chosen.f];
  const [panel, showing] = [byId("detail"), f && [chosen.f, chosen.in, shown.key].join()];
  panel.hidden = !f;
  if (showing === panel.showing) return;
  panel.showing = showing;
  if (!f) return;
  const part = partWith(chosen.in);
  const close = button("\u00d7", closePanel, "close");
  close.setAttribute("aria-label", "Close");
  panel.replaceChildren(close, element("h2", "", f.label), ...showFullName(f),
    element("p", "", [f.path, f.source].filter(Boolean).join(" \u00b7 ")),
    element("p", "note", f.inlined ? "It was inlined into its callers, so it has no calls." : f.note),
    describePart(part), element("p", "figures", ...describeFigures(f, part)),
    ...listStates(f, part), ...listLines(f, part), ...listGraph(f, part));
  panel.scrollTop = 0;
}
