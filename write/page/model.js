// The report, unpacked from `data`, and how its figures are written.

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

const modulePaths = data.paths.map(visible);
const functions = data.functions.map(([name, module, self, total, calls]) => {
  const f = { name: visible(name), path: modulePaths[module], self, total, calls };
  f.module = baseName(f.path);
  f.subject = f;
  return f;
});
const shown = data.shown.map((index) => functions[index]);
const edges = data.edges.map(([caller, callee, self, total, calls]) =>
  ({ caller: functions[caller], callee: functions[callee], self, total, calls }));

const isTime = data.unit === "seconds";
const whole = functions.reduce((sum, f) => sum + f.self, 0);
const hasCalls = data.totals.calls > 0;
const counting = new Intl.NumberFormat("en");

const share = (weight) => (whole ? (100 * weight) / whole : 0);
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

// Rows under headings, one for each key. Inclusive times overlap, so a heading has none.
function grouped(pairs) {
  const groups = new Map();
  for (const [name, row] of pairs) {
    if (!groups.has(name))
      groups.set(name, { name, module: "", self: 0, total: null, calls: null, members: [] });
    const group = groups.get(name);
    group.self += row.self;
    if (row.calls !== null) group.calls += row.calls;
    group.members.push(row);
  }
  return [...groups.values()];
}

const byModule = () => grouped(shown.map((f) => [f.path || "(no module)", f]));

function byThread() {
  const wanted = new Set(shown);
  const pairs = data.threads.map(([id, name, index, self, total, calls]) => [
    id < 0 ? "(no thread)" : `${id} ${visible(name)}`,
    { ...functions[index], self, total, calls },
  ]);
  return grouped(pairs.filter(([, row]) => wanted.has(row.subject)));
}
