// What a search finds, and its sum. It looks in short names, and in full ones too if it has a bracket.
// The name of a state also finds the functions with time in that state.

function searchFor(words) {
  const text = words.trim().toLowerCase();
  if (!text) return null;
  const inFull = /[<(]/.test(text);
  const state = states.get(text === "queued" ? QUEUED : text);
  const names = (f) => (f.lower ??= f.label.toLowerCase()).includes(text) || (inFull && f.full.toLowerCase().includes(text));
  return { text, state, names, finds: (row) => names(row.f) || Boolean(row.states?.has(state)) };
}

// A group whose name is not found keeps only its functions that are, and has their figures.
function findInGroups(groups, search) {
  return groups.flatMap((group) => {
    if (group.name.toLowerCase().includes(search.text)) return [group];
    const members = group.members().filter(search.finds);
    const found = new Set(members.map((row) => row.f));
    const costs = {
      tallies: group.costs.tallies.filter((tally) => found.has(tally.node.f)),
      arcs: group.costs.arcs.filter((arc) => found.has(arc.callee)),
    };
    return found.size ? [{ ...groupOf(group.id, group.name, costs, () => members), found }] : [];
  });
}

// The sum is that of the headings.
function describeFoundGroups(groups, kind) {
  const whole = groups.filter((group) => !group.found).length;
  const some = new Set(groups.flatMap((group) => [...(group.found ?? [])])).size;
  const found = [whole && plural(whole, kind), some && plural(some, "function")].filter(Boolean).join(" and ");
  return found ? `${found} found${shown.measure.lacksClock ? "" : `: ${formatShare(sumOf(groups, (group) => group.self))} self`}` : "Nothing found";
}

// Of all the functions that are found, however small, and whether or not they are listed.
function describeFoundFunctions(search) {
  const found = new Set([...rowsOf(EVERYTHING).values()].filter(search.finds).map((row) => row.f));
  if (!found.size) return "Nothing found";
  const under = new Set();
  for (const node of shown.nodes) if (found.has(node.f) || under.has(node.parent)) under.add(node);
  const self = sumOf(shown.tallies.filter((tally) => found.has(tally.node.f)));
  const total = sumOf(shown.tallies.filter((tally) => under.has(tally.node)));
  const unlisted = [...found].filter((f) => !f.listed).length;
  // The callers of a wait have other time too, so what they hold in all would say nothing of the state.
  const callees = data.stacks && !search.state ? `, ${data.merged.stacks ? "at least " : ""}${formatShare(total)} with callees` : "";
  return `${counting.format(found.size)} found${unlisted ? ` (${counting.format(unlisted)} not listed)` : ""}` +
    (shown.measure.lacksClock ? "" : `: ${formatShare(self)} self${callees}`);
}

// The state's own figure, from whichever measure has it, as a button that shows only that state.
function offerState(state) {
  const choices = [shown.measure, ...data.measures].map((measure) => ({ measure: measure.id, state: state.id }));
  const choice = choices.find((each) => select({ ...chosen, ...each }).whole);
  if (!choice) return "";
  const { measure, whole } = select({ ...chosen, ...choice });
  return button(`${state.title}: ${formatIn(measure, whole)} ${measure.phrase}`, () => choose({ ...choice, search: "" }), "link");
}
