// The page as a whole: its heading, the choice of view, a function's neighbours, and usage.

const MAX_LISTED = 200; // neighbours, or processes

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

function neighbours(title, found, other) {
  const heading = element("h3", "", title);
  if (!found.length) return [heading, element("p", "", "None recorded.")];
  found.sort((a, b) => b.total - a.total || b.calls - a.calls);
  const pick = (cells) => cells.filter((_, i) => [true, data.stacks, hasCalls][i]);
  const rows = found.slice(0, MAX_LISTED).map((edge) => {
    const f = other(edge);
    const name = f ? button(f.name, () => showDetail(f, true)) : "<unknown>";
    return pick([name, formatWeight(edge.total), formatCalls(edge.calls)]);
  });
  const more = found.length > MAX_LISTED ? `and ${found.length - MAX_LISTED} more` : "";
  return [heading, plainTable(pick(["Name", "Total", "Calls"]), rows, 0), element("p", "", more)];
}

function closeDetail() {
  byId("detail").hidden = true;
  byId("table").focus();
}

function showDetail(f, takeFocus = false) {
  const figures = [`self ${formatWeight(f.self)} (${formatShare(f.self)})`];
  if (data.stacks) figures.push(`total ${formatWeight(f.total)} (${formatShare(f.total)})`);
  if (f.calls !== null) figures.push(`${formatCalls(f.calls)} calls`);
  const close = button("\u00d7", closeDetail, "close");
  close.setAttribute("aria-label", "Close");
  const graph = edges.length
    ? neighbours("Callers", edges.filter((e) => e.callee === f), (e) => e.caller).concat(
        neighbours("Callees", edges.filter((e) => e.caller === f), (e) => e.callee))
    : [element("p", "", "This profile has no callers: build with -p, or record with --stacks.")];
  byId("detail").replaceChildren(close, element("h2", "", f.name), element("p", "", f.path),
    element("p", "", figures.join(", ")), ...graph);
  byId("detail").hidden = false;
  if (takeFocus) close.focus();
}

function showUsage() {
  const cpu = (u) => u.user_seconds + u.system_seconds;
  const records = [...data.usage].sort((a, b) => cpu(b) - cpu(a)).slice(0, MAX_LISTED);
  const fields = Object.keys(records[0]).filter((field) => records.some((u) => u[field] !== null));
  const cell = (u, field) => {
    if (field === "name") return u.process === null ? "(whole run)" : visible(u.name);
    if (u[field] === null || field === "process") return String(u[field] ?? "");
    return field.endsWith("seconds") ? u[field].toFixed(3) : counting.format(u[field]);
  };
  const rows = records.map((u) => fields.map((field) => cell(u, field)));
  byId("usage").replaceChildren(
    plainTable(fields.map((field) => field.replace("_", " ")), rows, fields.indexOf("name")));
  byId("status").textContent = data.usage.length > MAX_LISTED ? `the ${MAX_LISTED} busiest of ${data.usage.length}` : "";
}

function describeProfile() {
  byId("title").textContent = document.title;
  const facts = [isTime ? `${formatWeight(whole)} of CPU time` : `${formatWeight(whole)} ${visible(data.unit)}`];
  if (data.totals.cpu_seconds_used !== null) facts[0] += ` (${data.totals.cpu_seconds_used.toFixed(2)} s used)`;
  if (data.totals.samples) facts.push(`${counting.format(data.totals.samples)} samples`);
  if (hasCalls) facts.push(`${counting.format(data.totals.calls)} calls`);
  facts.push(`${counting.format(shown.length)} functions`);
  if (data.clock) facts.push(`clock: ${visible(data.clock)}`);
  for (const [kind, n] of Object.entries(data.losses))
    if (n) facts.push(`${counting.format(n)} ${kind.includes("_") ? kind.replace("_", " ") : kind + " lost"}`);
  byId("totals").textContent = facts.join(" \u00b7 ");
  byId("warnings").append(...data.warnings.map((text) => element("li", "", visible(text))));
}

function start() {
  const groups = {};
  const views = {
    functions: { has: true, section: "table", show: (query) => showTable(shown, query) },
    modules: { has: true, section: "table", show: (query) => showTable((groups.modules ??= byModule()), query) },
    threads: { has: data.threads.length, section: "table", show: (query) => showTable((groups.threads ??= byThread()), query) },
    flame: { has: data.stacks, section: "flame", show: showFlame },
    usage: { has: data.usage.length, section: "usage", show: showUsage },
  };
  let current;
  const show = (chosen) => {
    current = chosen;
    for (const [id, view] of Object.entries(views)) {
      byId("view-" + id).setAttribute("aria-pressed", view === current);
      byId(view.section).hidden = view.section !== current.section;
    }
    if (current.section !== "table") byId("detail").hidden = true;
    current.show(byId("search").value.toLowerCase());
  };
  for (const [id, view] of Object.entries(views)) {
    byId("view-" + id).hidden = !view.has;
    byId("view-" + id).addEventListener("click", () => show(view));
  }
  byId("search").addEventListener("input", () => show(current));
  document.addEventListener("keydown", (event) => {
    if (event.target === byId("search")) return;
    if (event.key === "Escape" && !byId("detail").hidden) closeDetail();
    if (event.key !== "/") return;
    byId("search").select();
    event.preventDefault();
  });

  describeProfile();
  startTable(showDetail);
  startFlame();
  show(views.functions);
}

start();
