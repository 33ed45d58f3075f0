// The flat table. Only the rows in sight exist as elements, so any number stays quick.

const NAME_PIXELS = 330; // with less room than this beside its figures, a name gets a line of its own

const measured = (field) => (row) => (isMeasured(row) ? row[field] : null);
const perCall = (row) => (row.f && row.calls && row.self && isMeasured(row) ? row.self / row.calls : null);
const placeOf = (f) => [baseName(f.path), f.source].filter(Boolean).join(" \u00b7 ");
const describeStates = (row) =>
  largestFirst(row.states ?? []).map(([state, weight]) => `${state.title} ${formatWeight(weight)}`).join(", ");

function drawName(name, row) {
  const note = row.f ? row.f.note || (row.f.inlined && "inlined") : row.found && `only ${plural(row.found.size, "function")}`;
  return [keepingEnd(name), note && element("small", "", note)];
}

function drawStates(text, row) {
  const bar = element("span", "bar");
  for (const [state, weight] of largestFirst(row.states))
    bar.appendChild(swatch(state)).style.flexGrow = (1000 * weight) / (row.total ?? row.self);
  return [bar, text];
}

// A column with a format holds figures, and is as wide as the widest needs. One with a share of the
// width holds text. The key of a blank cell is null.
const hasCalls = () => shown.arcs.length > 0;
const columns = [
  { id: "share", title: "Share", key: measured("self"), format: formatShare, widest: "100.0%" },
  { id: "self", title: "Self", key: measured("self"), format: formatWeight, widest: "8.88 ms", hint: "In the function itself" },
  { id: "total", title: "Total", key: measured("total"), format: formatWeight, widest: "8.88 ms", has: () => data.stacks,
    hint: "In the function and all that it called" },
  { id: "calls", title: "Calls", key: (r) => r.calls, format: formatCount, widest: "", has: hasCalls },
  { id: "per-call", title: "Per call", key: perCall, format: formatWeight, widest: "8.88 ms", has: hasCalls, hint: "Self for each call" },
  { id: "name", title: "Name", key: (r) => r.f?.label ?? r.name, draw: drawName, share: 3 },
  { id: "states", title: data.stacks ? "Total by state" : "By state", key: (r) => describeStates(r) || null, draw: drawStates,
    share: 3, has: () => shown.hasStates },
  { id: "module", title: "Where", key: (r) => (r.f && placeOf(r.f)) || null, share: 1 },
];

const table = { rows: [], at: -1, columns: [], layout: null, grouped: false };
const usedColumns = () => columns.filter((column) => column.has?.() ?? true);
const sortColumn = () => usedColumns().find((column) => column.id === chosen.sort) ?? columns[1];
const isRising = () => !sortColumn().format !== Boolean(chosen.reversed);
const openGroups = () => new Set(chosen.open.split(".").filter(Boolean));
const rowHeight = () => parseInt(getComputedStyle(byId("table")).getPropertyValue("--row"));
const isInPanel = (row) => Boolean(row.f) && String(row.f.id) === chosen.f && row.part.id === chosen.in;

// Blank cells come last, whichever way it goes. Of equals, the larger total comes first.
function sorted(rows) {
  const [sign, { key }] = [isRising() ? 1 : -1, sortColumn()];
  const order = (a, b) => (a === null || b === null ? (a === null) - (b === null) : a < b ? -sign : a > b ? sign : 0);
  return rows.map((row) => [key(row), row]).sort(([a, x], [b, y]) => order(a, b) || y.total - x.total).map(([, row]) => row);
}

function arrangeRows(groups, search) {
  if (!groups) return sorted(listed(rowsOf(EVERYTHING).values()).filter((row) => !search || search.finds(row)));
  const open = openGroups();
  return sorted(groups).flatMap((group) => {
    group.open = open.has(group.id) || Boolean(group.found);
    return [group].concat(group.open ? sorted(group.members()) : []);
  });
}

// ---- Drawing ----

const ruler = document.createElement("canvas").getContext("2d");

function figureWidth(column, isStacked) {
  ruler.font = `600 ${isStacked ? 12 : 14}px system-ui, sans-serif`;
  const largest = table.rows.reduce((most, row) => Math.max(most, column.key(row) ?? 0), 0);
  const candidates = [column.title + " \u2193", column.widest, column.format(largest).replace(/\d/g, "8")];
  return Math.ceil(Math.max(...candidates.map((text) => ruler.measureText(text).width))) + (isStacked ? 7 : 18);
}

// No figure is ever cut. As the room shrinks, the table drops columns that the panel also has, then
// stacks each row, and at last scrolls sideways.
function layOutColumns() {
  const room = byId("table").clientWidth - 32;
  const widths = (isStacked) => table.columns.filter((column) => column.format).map((column) => figureWidth(column, isStacked));
  const sum = (numbers) => sumOf(numbers, (n) => n);
  const drop = (id) => (table.columns = table.columns.filter((column) => column.id !== id));
  table.columns = usedColumns();
  const spare = () => room - sum(widths(false)) - NAME_PIXELS - (shown.hasStates ? 140 : 0);
  if (spare() < 250) drop("module");
  if (spare() < 0) drop("per-call");
  const [isStacked, nameHeading] = [spare() < 0, 56];
  const tracks = isStacked
    ? [nameHeading + "px", ...widths(true).map((width) => `minmax(${width}px, 1fr)`)]
    : [...widths(false).map((width) => width + "px"), ...table.columns.filter((c) => c.share).map((c) => `minmax(0, ${c.share}fr)`)];
  byId("table").classList.toggle("stacked", isStacked);
  byId("table").classList.toggle("with-states", shown.hasStates);
  byId("table").style.cssText = `--tracks:${tracks.join(" ")};--least:${isStacked ? nameHeading + sum(widths(true)) + 28 : 0}px`;
  for (const column of columns) column.heading.hidden = !table.columns.includes(column);
}

function drawCell(column, row) {
  const value = column.key(row);
  const cell = element("span", column.id, ...(value === null ? [] : column.draw?.(value, row) ?? [column.format?.(value) ?? value]));
  cell.setAttribute("role", "gridcell");
  return cell;
}

function drawRow(row, index, height) {
  const line = element("div", !row.f ? "row group" : table.grouped ? "row member" : "row");
  line.id = "row-" + index;
  line.setAttribute("role", "row");
  line.setAttribute("aria-rowindex", index + 2);
  line.setAttribute("aria-selected", index === table.at);
  if (!row.f) line.setAttribute("aria-expanded", row.open);
  line.style.top = index * height + "px";
  line.style.setProperty("--share", share(row.self) + "%");
  line.title = [row.f?.full ?? row.name, row.f?.note, describeStates(row)].filter(Boolean).join("\n");
  line.append(...table.columns.map((column) => drawCell(column, row)));
  line.addEventListener("click", () => openRow(index));
  return line;
}

function drawRows() {
  if (byId("table").hidden) return;
  const height = rowHeight();
  byId("rows").style.height = table.rows.length * height + "px";
  const { scrollTop, clientHeight } = byId("scroller");
  const first = Math.max(0, Math.floor(scrollTop / height) - 10);
  const inSight = table.rows.slice(first, first + Math.ceil(clientHeight / height) + 20);
  byId("rows").replaceChildren(...inSight.map((row, i) => drawRow(row, first + i, height)));
  if (table.at >= 0) byId("table").setAttribute("aria-activedescendant", "row-" + table.at);
  else byId("table").removeAttribute("aria-activedescendant");
}

// The same row stays at the top, though rows may change their height.
function fitTable() {
  if (byId("table").hidden) return;
  const [before, { scrollTop }] = [rowHeight(), byId("scroller")];
  layOutColumns();
  byId("rows").style.height = table.rows.length * rowHeight() + "px";
  if (rowHeight() !== before) byId("scroller").scrollTop = (scrollTop / before) * rowHeight();
  drawRows();
}

// ---- The reader's moves ----

function moveTo(index) {
  table.at = Math.max(0, Math.min(index, table.rows.length - 1));
  const [scroller, height] = [byId("scroller"), rowHeight()];
  const top = table.at * height;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + height - scroller.clientHeight));
  drawRows();
}

function openRow(index) {
  const row = table.rows[index];
  if (!row) return;
  byId("table").focus();
  table.at = index;
  if (row.f) {
    choose({ f: row.f.id, in: row.part.id });
  } else {
    const open = openGroups();
    if (!open.delete(row.id)) open.add(row.id);
    choose({ open: [...open].join(".") });
  }
  moveTo(index);
}

// Returns whether the key is one of the table's.
function pressInTable({ key, target }) {
  const page = Math.floor(byId("scroller").clientHeight / rowHeight());
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[key];
  const opens = (key === "Enter" || key === " ") && target === byId("table");
  if (opens) openRow(Math.max(table.at, 0));
  if (!step) return opens;
  byId("table").focus();
  // With no row chosen yet, the first in sight is the next.
  moveTo((table.at >= 0 ? table.at : Math.ceil(byId("scroller").scrollTop / rowHeight()) - 1) + step);
  return true;
}

// kind and makeGroups are absent for the plain list of functions. Returns the sum of the search.
function showTable(search, kind, makeGroups) {
  const layout = [chosen.view, shown.key, search?.text, chosen.sort, chosen.reversed].join();
  if (layout + chosen.open !== table.made) {
    const groups = makeGroups && (search ? findInGroups(makeGroups(), search) : makeGroups());
    table.rows = arrangeRows(groups, search);
    table.status = search && (groups ? describeFoundGroups(groups, kind) : describeFoundFunctions(search));
  }
  if (layout !== table.layout) [table.at, byId("scroller").scrollTop] = [-1, 0];
  const isNewFunction = layout !== table.layout || chosen.f + chosen.in !== table.opened;
  Object.assign(table, { layout, made: layout + chosen.open, opened: chosen.f + chosen.in, grouped: Boolean(makeGroups) });
  for (const column of columns) column.heading.removeAttribute("aria-sort");
  sortColumn().heading.setAttribute("aria-sort", isRising() ? "ascending" : "descending");
  byId("table").setAttribute("aria-rowcount", table.rows.length + 1);
  fitTable();
  const at = isNewFunction && chosen.f ? table.rows.findIndex(isInPanel) : -1;
  if (at >= 0) moveTo(at);
  return table.status;
}

function startTable() {
  for (const column of columns) {
    column.heading = element("span", column.id, button(column.title, () =>
      choose({ sort: column.id, reversed: column === sortColumn() && !chosen.reversed ? 1 : "" })));
    column.heading.setAttribute("role", "columnheader");
    column.heading.title = column.hint ?? "";
    byId("heading").append(column.heading);
  }
  byId("scroller").addEventListener("scroll", drawRows);
  new ResizeObserver(fitTable).observe(byId("table"));
}
