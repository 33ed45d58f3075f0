// The chosen function's panel: its figures, callers, callees and hot lines.

const MAX_LISTED = 200;

// Each cell is text or an element; the one at nameAt is a name.
function plainTable(headings, rows, nameAt) {
  const made = element("table");
  for (const cells of [headings, ...rows]) {
    const line = made.insertRow();
    cells.forEach((content, i) => {
      const cell = element(cells === headings ? "th" : "td", i === nameAt ? "name" : "");
      cell.append(content);
      line.append(cell);
    });
  }
  return made;
}

// A sample counts once toward each neighbour, however often the two recur in it.
function findNeighbours(f, part) {
  const [callers, callees] = [new Map(), new Map()];
  const edge = (side, other) => side.get(other) ?? side.set(other, { other, total: 0, calls: null }).get(other);
  const count = (found, sample) => {
    if (found.last !== sample) found.total += measure.of(sample);
    found.last = sample;
  };
  for (const sample of part.samples) {
    for (let node = sample.node; node.parent && measure.of(sample); node = node.parent) {
      if (node.f === f) count(edge(callers, node.parent.f), sample);
      if (node.parent.f === f) count(edge(callees, node.f), sample);
    }
  }
  for (const arc of part.arcs) {
    if (arc.callee === f) edge(callers, arc.caller).calls += arc.calls;
    if (arc.caller === f) edge(callees, arc.callee).calls += arc.calls;
  }
  return [callers, callees].map((side) => [...side.values()]);
}

function listNeighbours(title, found) {
  const heading = element("h3", "", title);
  if (!found.length) return [heading, element("p", "", "None recorded.")];
  found.sort((a, b) => b.total - a.total || b.calls - a.calls);
  const pick = (cells) => cells.filter((_, i) => [true, data.stacks, found.some((edge) => edge.calls)][i]);
  const rows = found.slice(0, MAX_LISTED).map(({ other, total, calls }) => {
    const follow = () => {
      choose({ f: other.id });
      byId("detail").focus();
    };
    return pick([other ? button(other.label, follow) : "(not known)", formatWeight(total), formatCalls(calls)]);
  });
  const more = found.length > MAX_LISTED ? `and ${found.length - MAX_LISTED} more` : "";
  return [heading, plainTable(pick(["Name", "Total", "Calls"]), rows, 0), element("p", "", more)];
}

function listLines(f, part) {
  if (!data.embedded) return [];
  const hot = lines.filter((line) => line.f === f && measure.of(line));
  hot.sort((a, b) => measure.of(b) - measure.of(a));
  const heading = element("h3", "", part === everything ? "Hot lines" : "Hot lines, in the whole profile");
  if (!hot.length) return [heading, element("p", "", "None is known.")];
  const rows = hot.slice(0, MAX_LISTED).map((line) => {
    const cell = element("code", "", line.text);
    cell.append(element("small", "", ` ${baseName(line.file)}:${line.line}`));
    return [cell, formatWeight(measure.of(line))];
  });
  const made = plainTable(["Line", "Self"], rows, 0);
  made.id = "lines";
  return [heading, made];
}

function describePart(part) {
  const line = element("p", "scope", part === everything ? "In the whole profile:" : `In ${part.kind} ${part.name} only: `);
  if (part !== everything) line.append(button("show the whole profile's", () => choose({ in: "" })));
  return line;
}

function closePanel() {
  choose({ f: "", in: "" });
  (chosen.view === "flame" ? flame.zoomed?.frame : byId("table"))?.focus();
}

function showPanel() {
  const f = /^\d+$/.test(chosen.f) && chosen.view !== "usage" && functions[chosen.f];
  const [panel, showing] = [byId("detail"), f && [chosen.f, chosen.in, chosen.time].join()];
  panel.hidden = !f;
  if (showing === panel.showing) return;
  panel.showing = showing;
  if (!f) return;
  const part = partWith(chosen.in);
  const row = rowsOf(part).get(f) ?? { self: 0, total: 0, calls: null };
  const figures = [`self ${formatWeight(row.self)} (${formatShare(row.self)})`];
  if (data.stacks) figures.push(`total ${formatWeight(row.total)} (${formatShare(row.total)})`);
  if (row.calls !== null) figures.push(`${formatCalls(row.calls)} calls`);
  const close = button("\u00d7", closePanel, "close");
  close.setAttribute("aria-label", "Close");
  const [callers, callees] = findNeighbours(f, part);
  const graph = data.stacks || arcs.some((arc) => arc.caller)
    ? [...listNeighbours("Callers", callers), ...listNeighbours("Callees", callees)] : [];
  if (!data.stacks)
    graph.push(element("p", "", "Record with --stacks to see its time with its callees, and how much came from each caller."));
  const note = f.inlined ? "It was inlined into its callers, so it has no calls." : f.note;
  panel.replaceChildren(close, element("h2", "", f.name), element("p", "", [f.path, f.source].filter(Boolean).join(" \u00b7 ")),
    element("p", "note", note), describePart(part), element("p", "figures", figures.join(", ")), ...listLines(f, part), ...graph);
  panel.scrollTop = 0;
}
