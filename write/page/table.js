// The flat table. Only the rows in sight exist as elements, so any number stays quick.

const ROW_HEIGHT = 24;
const perCall = (row) => (row.calls ? row.self / row.calls : null);

const columns = [
  { id: "share", title: "Share", key: (r) => r.self, text: (r) => formatShare(r.self) },
  { id: "self", title: "Self", key: (r) => r.self, text: (r) => formatWeight(r.self) },
  data.stacks && {
    id: "total", title: "Total", key: (r) => r.total,
    text: (r) => (r.total === null ? "" : formatWeight(r.total)),
  },
  hasCalls && { id: "calls", title: "Calls", key: (r) => r.calls, text: (r) => formatCalls(r.calls) },
  hasCalls && {
    id: "per-call", title: "Per call", key: perCall,
    text: (r) => (r.calls && r.self && !r.members ? formatWeight(perCall(r)) : ""),
  },
  {
    id: "name", title: "Name", isText: true, key: (r) => r.name,
    text: (r) => (r.members ? (r.open || table.query ? "\u25be " : "\u25b8 ") : "") + r.name,
  },
  { id: "module", title: "Module", isText: true, key: (r) => r.module, text: (r) => r.module },
].filter(Boolean);

const table = { source: [], rows: [], query: "", column: null, rising: false, at: -1, onOpen: null };

function sorted(rows) {
  const sign = table.rising ? 1 : -1;
  return rows
    .map((row) => [table.column.key(row) ?? -1, row])
    .sort(([a], [b]) => (a < b ? -sign : a > b ? sign : 0))
    .map(([, row]) => row);
}

const matches = (row, query) => (row.lower ??= row.name.toLowerCase()).includes(query);

function arrangeTable() {
  const found = (rows) => (table.query ? rows.filter((row) => matches(row, table.query)) : rows);
  const hasGroups = Boolean(table.source[0]?.members);
  let count = 0;
  let weight = 0;
  const counted = (rows) => {
    count += rows.length;
    weight += rows.reduce((sum, row) => sum + row.self, 0);
    return rows;
  };
  table.rows = !hasGroups ? sorted(counted(found(table.source))) : sorted(table.source).flatMap((group) => {
    const members = counted(matches(group, table.query) ? group.members : found(group.members));
    if (!members.length) return [];
    return [group].concat(group.open || table.query ? sorted(members) : []);
  });
  byId("status").textContent = table.query ? `${counting.format(count)} found, ${formatShare(weight)}` : "";
  byId("rows").style.height = table.rows.length * ROW_HEIGHT + "px";
  byId("table").setAttribute("aria-rowcount", table.rows.length + 1);
  drawRows();
}

function drawRow(row, index) {
  const line = element("div", row.members ? "row group" : table.source[0].members ? "row member" : "row");
  line.id = "row-" + index;
  line.setAttribute("role", "row");
  line.setAttribute("aria-rowindex", index + 2);
  line.setAttribute("aria-selected", index === table.at);
  line.style.top = index * ROW_HEIGHT + "px";
  line.style.setProperty("--share", share(row.self) + "%");
  line.title = row.name;
  for (const column of columns) {
    const cell = element("span", column.id, column.text(row));
    cell.setAttribute("role", "gridcell");
    line.append(cell);
  }
  line.addEventListener("click", () => openRow(index));
  return line;
}

function drawRows() {
  const { scrollTop, clientHeight } = byId("scroller");
  const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - 10);
  const inSight = table.rows.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 20);
  byId("rows").replaceChildren(...inSight.map((row, i) => drawRow(row, first + i)));
}

function moveTo(index) {
  table.at = Math.max(0, Math.min(index, table.rows.length - 1));
  const scroller = byId("scroller");
  const top = table.at * ROW_HEIGHT;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW_HEIGHT - scroller.clientHeight));
  byId("table").setAttribute("aria-activedescendant", "row-" + table.at);
  drawRows();
}

function openRow(index) {
  const row = table.rows[index];
  if (!row) return;
  moveTo(index);
  byId("table").focus();
  if (row.members) {
    row.open = !row.open;
    arrangeTable();
  } else {
    table.onOpen(row.subject);
  }
}

function chooseColumn(column) {
  table.rising = table.column === column ? !table.rising : Boolean(column.isText);
  table.column = column;
  for (const other of columns) other.heading.removeAttribute("aria-sort");
  column.heading.setAttribute("aria-sort", table.rising ? "ascending" : "descending");
}

function showTable(source, query) {
  Object.assign(table, { source, query, at: -1 });
  byId("scroller").scrollTop = 0;
  arrangeTable();
}

function startTable(onOpen) {
  table.onOpen = onOpen;
  for (const column of columns) {
    column.heading = element("span", column.id);
    column.heading.setAttribute("role", "columnheader");
    column.heading.append(button(column.title, () => {
      chooseColumn(column);
      showTable(table.source, table.query);
    }));
    byId("heading").append(column.heading);
  }
  const asked = ["self", "calls", "name", "self", "total"][data.order];
  chooseColumn(columns.find((column) => column.id === asked) ?? columns[1]);

  byId("scroller").addEventListener("scroll", drawRows);
  new ResizeObserver(drawRows).observe(byId("scroller"));
  byId("table").addEventListener("keydown", (event) => {
    if (event.target !== byId("table")) return;
    const page = Math.floor(byId("scroller").clientHeight / ROW_HEIGHT);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    if (step) moveTo(table.at + step);
    else if (event.key === "Enter" || event.key === " ") openRow(table.at);
    else return;
    event.preventDefault();
  });
}
