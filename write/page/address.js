// All that the reader has chosen is in the address's fragment, so it can be sent, and Back undoes it.

const DEFAULTS = {
  view: "functions", time: data.time ?? "cpu", search: "",
  sort: ["self", "calls", "name", "self", "total"][data.order], reversed: "",
  open: "", // the groups that show their functions
  f: "", in: "", // the function in the panel, and the thread or program that its figures are for
  zoom: "",
};
const chosen = { ...DEFAULTS };

const fragmentOf = (state) =>
  "#" + new URLSearchParams(Object.entries(state).filter(([key, value]) => value !== DEFAULTS[key]));

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key in DEFAULTS) chosen[key] = given.get(key) ?? DEFAULTS[key];
}

// With inPlace, as for each further letter of a search, the history gains no step.
function choose(changes, inPlace = false) {
  const before = fragmentOf(chosen);
  for (const key in changes) chosen[key] = String(changes[key]);
  render();
  if (fragmentOf(chosen) === before) return;
  if (inPlace) location.replace(fragmentOf(chosen));
  else location.hash = fragmentOf(chosen);
}

function startAddress() {
  readAddress();
  addEventListener("hashchange", () => {
    const before = fragmentOf(chosen);
    readAddress();
    if (fragmentOf(chosen) !== before) render();
  });
}
