// The flat table. Only the rows in sight exist as elements, so any number stays quick.

const perCall = (row) => (row.f && row.calls && row.self ? row.self / row.calls : null);
const placeOf = (f) => [baseName(f.path), f.source].filter(Boolean).join(" \u00b7 ");

const columns = [
  { id: "share", title: "Share", key: (r) => r.self, format: formatShare },
  { id: "self", title: "Self", key: (r) => r.self, format: formatWeight },
  data.stacks && { id: "total", title: "Total", key: (r) => r.total, format: formatWeight },
  hasCalls && { id: "calls", title: "Calls", key: (r) => r.calls, format: formatCalls },
  hasCalls && { id: "per-call", title: "Per call", key: perCall, format: formatWeight },
  { id: "name", title: "Name", isText: true, key: (r) => r.f?.label ?? r.name },
  { id: "module", title: "Where", isText: true, key: (r) => (r.f && placeOf(r.f)) || null },
].filter(Boolean);

const table = { rows: [], at: -1, layout: null, grouped: false };
const sortColumn = () => columns.find((column) => column.id === chosen.sort) ?? columns[1];
const isRising = () => Boolean(sortColumn().isText) !== Boolean(chosen.reversed);
const openGroups = () => new Set(chosen.open.split(".").filter(Boolean));
const rowHeight = () => parseInt(getComputedStyle(byId("rows")).getPropertyValue("--row"));
const isInPanel = (row) => Boolean(row.f) && String(row.f.id) === chosen.f && (row.part.id ?? "") === chosen.in;

// Blank cells come last, whichever way it goes.
function sorted(rows) {
  const [sign, { key }] = [isRising() ? 1 : -1, sortColumn()];
  return rows
    .map((row) => [key(row), row])
    .sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : a < b ? -sign : a > b ? sign : 0))
    .map(([, row]) => row);
}

function arrangeRows(groups, query) {
  const found = (rows) => (query ? rows.filter((row) => matches(row.f, query)) : rows);
  if (!groups) return sorted(found(listed([...rowsOf(everything).values()])));
  const open = openGroups();
  return sorted(groups).flatMap((group) => {
    const isNamed = query && group.name.toLowerCase().includes(query);
    group.open = open.has(group.id) || Boolean(query && !isNamed);
    const members = !group.open ? [] : isNamed ? group.members() : found(group.members());
    return query && !isNamed && !members.length ? [] : [group].concat(sorted(members));
  });
}

function drawCell(column, row) {
  const value = column.key(row);
  const cell = element("span", column.id, value === null ? "" : column.format?.(value) ?? value);
  cell.setAttribute("role", "gridcell");
  if (column.id === "name" && (row.f?.note || row.f?.inlined)) cell.dataset.note = row.f.note || "inlined";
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
  line.title = row.f ? `${row.f.label}\n${row.f.note}`.trim() : row.name;
  line.append(...columns.map((column) => drawCell(column, row)));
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
}

function moveTo(index) {
  table.at = Math.max(0, Math.min(index, table.rows.length - 1));
  const [scroller, height] = [byId("scroller"), rowHeight()];
  const top = table.at * height;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + height - scroller.clientHeight));
  byId("table").setAttribute("aria-activedescendant", "row-" + table.at);
  drawRows();
}

function openRow(index) {
  const row = table.rows[index];
  if (!row) return;
  byId("table").focus();
  if (row.f) {
    choose({ f: row.f.id, in: row.part.id ?? "" });
  } else {
    const open = openGroups();
    if (!open.delete(row.id)) open.add(row.id);
    choose({ open: [...open].join(".") });
  }
  moveTo(index);
}

// makeGroups is absent for the plain list of functions.
function showTable(makeGroups, query) {
  const layout = [chosen.view, chosen.time, query, chosen.sort, chosen.reversed].join();
  if (layout + chosen.open !== table.made) table.rows = arrangeRows(makeGroups?.(), query);
  if (layout !== table.layout) [table.at, byId("scroller").scrollTop] = [-1, 0];
  const isNewFunction = layout !== table.layout || chosen.f + chosen.in !== table.shown;
  Object.assign(table, { layout, made: layout + chosen.open, shown: chosen.f + chosen.in, grouped: Boolean(makeGroups) });
  for (const column of columns) column.heading.removeAttribute("aria-sort");
  sortColumn().heading.setAttribute("aria-sort", isRising() ? "ascending" : "descending");
  byId("table").setAttribute("aria-rowcount", table.rows.length + 1);
  drawRows();
  const at = isNewFunction && chosen.f ? table.rows.findIndex(isInPanel) : -1;
  if (at >= 0) moveTo(at);
}

function startTable() {
  for (const column of columns) {
    column.heading = element("span", column.id);
    column.heading.setAttribute("role", "columnheader");
    column.heading.append(button(column.title, () =>
      choose({ sort: column.id, reversed: column === sortColumn() && !chosen.reversed ? 1 : "" })));
    byId("heading").append(column.heading);
  }
  byId("scroller").addEventListener("scroll", drawRows);
  new ResizeObserver(drawRows).observe(byId("table"));
  byId("table").addEventListener("keydown", (event) => {
    if (event.target !== byId("table")) return;
    const page = Math.floor(byId("scroller").clientHeight / rowHeight());
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    if (step) moveTo(table.at + step);
    else if (event.key === "Enter" || event.key === " ") openRow(table.at);
    else return;
    event.preventDefault();
  });
}
