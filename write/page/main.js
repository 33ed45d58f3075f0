// The page as a whole: its heading, and the choice of view.

const TIMES = { cpu: "CPU time", wait: "waiting", wall: "wall time" };

function showUsage() {
  const fields = Object.keys(data.usage[0]).filter((field) => data.usage.some((u) => u[field] !== null));
  const cell = (u, field) => {
    if (field === "name") return u.process === null ? "(whole run)" : visible(u.name);
    if (u[field] === null || field === "process") return String(u[field] ?? "");
    return field.endsWith("seconds") ? u[field].toFixed(3) : counting.format(u[field]);
  };
  const rows = data.usage.map((u) => fields.map((field) => cell(u, field)));
  byId("usage").replaceChildren(plainTable(fields.map((field) => field.replace("_", " ")), rows, fields.indexOf("name")));
  byId("status").textContent =
    data.usageRecords > data.usage.length ? `the ${data.usage.length} busiest of ${data.usageRecords}` : "";
}

const tableOf = (makeGroups) => ({ section: "table", show: (query) => showTable(makeGroups, query) });
const views = {
  functions: { has: true, ...tableOf() },
  flame: { has: true, section: "flame", show: showFlame },
  modules: { has: true, ...tableOf(moduleGroups) },
  programs: { has: parts.programs.filter((part) => part.name !== "(no program)").length > 1, ...tableOf(() => partGroups("programs")) },
  threads: { has: parts.threads.some((part) => part.name !== "(no thread)"), ...tableOf(() => partGroups("threads")) },
  usage: { has: data.usage.length, section: "usage", show: showUsage },
};

function describeProfile() {
  const facts = [`${formatWeight(measure.whole)} ${isTime ? "of " + TIMES[measure.time] : visible(data.unit)}`];
  if (measure.time === "cpu" && data.totals.cpu_seconds_used !== null)
    facts[0] += ` (${data.totals.cpu_seconds_used.toFixed(2)} s used)`;
  if (measure.time !== "cpu") facts[0] += ", all threads added up";
  if (data.totals.samples && measure.time === DEFAULTS.time) facts.push(`${counting.format(data.totals.samples)} samples`);
  if (hasCalls) facts.push(`${counting.format(data.totals.calls)} calls`);
  if (data.clock) facts.push(`clock: ${visible(data.clock)}`);
  for (const [kind, n] of Object.entries(data.losses))
    if (n) facts.push(`${counting.format(n)} ${kind.includes("_") ? kind.replace("_", " ") : kind + " lost"}`);
  byId("totals").textContent = facts.join(" \u00b7 ");
}

function tellOfMerging() {
  const merged = ["stacks", "functions", "threads"].filter((kind) => data.merged[kind]);
  if (!merged.length) return;
  const note = element("li", "", `To keep this page small, the smallest ${merged.join(", ")} are merged. ` +
    "Callers' and callees' figures, and a thread's totals, lack what was merged.");
  note.id = "merged";
  byId("warnings").append(note);
}

function render() {
  const view = Object.hasOwn(views, chosen.view) && views[chosen.view].has ? views[chosen.view] : views.functions;
  chooseTime(hasBothTimes && Object.hasOwn(TIMES, chosen.time) ? chosen.time : DEFAULTS.time);
  for (const [id, other] of Object.entries(views)) {
    byId("view-" + id).setAttribute("aria-pressed", other === view);
    byId(other.section).hidden = other.section !== view.section;
  }
  for (const time in TIMES) byId("time-" + time).setAttribute("aria-pressed", time === measure.time);
  if (byId("search").value !== chosen.search) byId("search").value = chosen.search;
  const query = chosen.search.trim().toLowerCase();
  byId("status").textContent = query ? describeMatches(query) : "";
  describeProfile();
  showPanel();
  view.show(query);
}

function start() {
  byId("plain").remove();
  byId("app").hidden = document.querySelector("nav").hidden = false;
  document.body.className = "app";
  for (const [id, view] of Object.entries(views)) {
    byId("view-" + id).hidden = !view.has;
    byId("view-" + id).addEventListener("click", () => choose({ view: id, f: "", in: "" }));
  }
  byId("times").hidden = !hasBothTimes;
  for (const time in TIMES) byId("time-" + time).addEventListener("click", () => choose({ time }));
  byId("search").addEventListener("input", () => choose({ search: byId("search").value }, Boolean(chosen.search)));
  document.addEventListener("keydown", (event) => {
    if (event.target === byId("search")) return;
    if (event.key === "Escape" && !byId("detail").hidden) closePanel();
    if (event.key !== "/") return;
    byId("search").select();
    event.preventDefault();
  });
  tellOfMerging();
  startTable();
  startFlame();
  startAddress();
  render();
}

start();
