// The strip of CPU use over time, by thread, and the stretch that the reader chooses on it. The data is
// that of pagetime.c. A range is [first, end), in slices; the address holds it in seconds.

const slices = (data.slices?.columns ?? []).map(([from, to, recorded, ...used]) => ({ from, to, recorded, used }));
const LANE_HUES = [212, 28, 150, 330, 268, 55];
const MOST_BARS = 160; // narrower ones would show only the noise of sampling

const hasTime = (measure) => slices.length > 0 && measure.kinds.every((kind) => data.slices.kinds.includes(kind));
const edgeAt = (i) => (i < slices.length ? slices[i].from : slices.at(-1).to);

function nearestEdge(seconds) {
  let best = 0;
  for (let i = 1; i <= slices.length; i++) if (Math.abs(edgeAt(i) - seconds) < Math.abs(edgeAt(best) - seconds)) best = i;
  return best;
}

// The range that those choices stand for, or null for the whole run.
function rangeOf({ from, to }, measure) {
  if (!hasTime(measure)) return null;
  const first = Math.min(nearestEdge(Number(from)), slices.length - 1);
  const end = Number(to) > 0 ? Math.max(nearestEdge(Number(to)), first + 1) : slices.length;
  return end - first < slices.length ? [first, end] : null;
}

// all is the profile's tallies, or a copy in the same order. Gives those of the range, with its weights.
function talliesIn([first, end], all) {
  const weights = new Float64Array(all.length);
  for (const costs of data.slices.costs.slice(first, end))
    for (let at = 0, row = 0; at < costs.length; at += 2)
      weights[(row += costs[at])] += costs[at + 1] < 0 ? -costs[at + 1] * data.slices.tick : costs[at + 1];
  return all.flatMap((tally, row) => (weights[row] ? [{ ...tally, weight: weights[row] }] : []));
}

const formatTime = (seconds) => `${Number(seconds.toFixed(3))} s`;
const describeRange = ([first, end]) => `from ${formatTime(edgeAt(first))} to ${formatTime(edgeAt(end))}`;

function chooseRange(range, inPlace) {
  const [from, to] = range ? range.map((edge) => Number(edgeAt(edge).toFixed(4))) : ["", ""];
  choose({ from, to }, inPlace);
}

// ---- Drawing ----

const acrossAt = (edge) => (edgeAt(edge) - edgeAt(0)) / (edgeAt(slices.length) - edgeAt(0));
const laneColour = (lane) => (lane < LANE_HUES.length ? `hsl(${LANE_HUES[lane]} 65% 52%)` : "var(--faint)");

// Each lane is an area from the floor up to its top, and the lower lanes are drawn over it.
function drawLanes() {
  const step = Math.ceil(slices.length / MOST_BARS), bars = [];
  for (let first = 0, end; first < slices.length; first = end) {
    // A scrap at the end has too few samples for a bar of its own.
    end = first + step;
    if (end >= slices.length || edgeAt(slices.length) - edgeAt(end) < (edgeAt(end) - edgeAt(first)) / 2) end = slices.length;
    const some = slices.slice(first, end), recorded = sumOf(some, (c) => c.recorded);
    let top = 0;
    const tops = data.slices.lanes.map((_, lane) => (top += recorded && sumOf(some, (c) => c.used[lane]) / recorded));
    bars.push({ right: acrossAt(end), tops, top });
  }
  const highest = Math.max(...bars.map((bar) => bar.top));
  const full = Math.max(data.slices.isCpu ? Math.ceil(highest - 0.25) : highest, 1);
  const svg = byId("lanes");
  data.slices.lanes.forEach((name, lane) => {
    const area = document.createElementNS(svg.namespaceURI, "path");
    area.setAttribute("d", "M0 1" + bars.map((bar) => `V${Math.max(1 - bar.tops[lane] / full, 0)}H${bar.right}`).join("") + "V1Z");
    area.style.fill = laneColour(lane);
    svg.prepend(area);
    const mark = element("i", "swatch");
    mark.style.background = laneColour(lane);
    byId("legend").append(element("span", "", mark, visible(name)));
  });
  byId("height").textContent = data.slices.isCpu ? plural(full, "CPU") : `${formatCount(full)} a second`;
}

function markRange(range) {
  const [first, end] = range ?? [0, slices.length];
  byId("before").style.width = `${100 * acrossAt(first)}%`;
  byId("after").style.width = `${100 * (1 - acrossAt(end))}%`;
  byId("strip").classList.toggle("cut", Boolean(range));
  byId("range").textContent = range ? describeRange(range) : `${describeRange([first, end])}; drag to choose a stretch`;
  byId("strip").setAttribute("aria-valuenow", edgeAt(first));
  byId("strip").setAttribute("aria-valuetext", describeRange([first, end]));
  byId("whole-run").hidden = !range;
}

function showStrip(isWanted) {
  byId("when").hidden = !isWanted || !hasTime(shown.measure);
  if (slices.length) markRange(shown.range);
}

// ---- Choosing ----

function sliceUnder(event) {
  const { left, width } = byId("strip").getBoundingClientRect();
  let i = 0;
  while (i + 1 < slices.length && acrossAt(i + 1) <= (event.clientX - left) / width) i++;
  return i;
}

// With no stretch yet, any arrow chooses the first twentieth.
function rangeAfter({ key, shiftKey }) {
  const n = slices.length;
  const [first, end] = shown.range ?? [0, Math.ceil(n / 20)], width = end - first;
  const placed = (at, length) => ((at = Math.max(0, Math.min(at, n - length))), [at, Math.min(at + length, n)]);
  if (!shown.range && key.startsWith("Arrow")) return [first, end];
  const way = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (way && shiftKey) return [first, Math.max(first + 1, Math.min(end + way, n))];
  if (way) return placed(first + way * width, width);
  if (key === "ArrowUp") return placed(first, 2 * width);
  if (key === "ArrowDown") return placed(first, Math.ceil(width / 2));
  if (key === "Home" || key === "End") return placed(key === "End" ? n : 0, width);
  return key === "Escape" && shown.range ? null : undefined;
}

function startStrip() {
  if (!slices.length) return;
  const strip = byId("strip");
  drawLanes();
  strip.setAttribute("aria-valuemin", edgeAt(0));
  strip.setAttribute("aria-valuemax", edgeAt(slices.length));
  let anchor = null;
  const dragged = (event) => [Math.min(anchor, sliceUnder(event)), Math.max(anchor, sliceUnder(event)) + 1];
  strip.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    anchor = sliceUnder(event);
    strip.setPointerCapture(event.pointerId);
  });
  strip.addEventListener("pointermove", (event) => anchor !== null && markRange(dragged(event)));
  strip.addEventListener("pointerup", (event) => {
    if (anchor !== null) chooseRange(dragged(event));
    anchor = null;
  });
  strip.addEventListener("pointercancel", () => ((anchor = null), markRange(shown.range)));
  strip.addEventListener("keydown", (event) => {
    const range = event.altKey || event.ctrlKey || event.metaKey ? undefined : rangeAfter(event);
    if (range === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    chooseRange(range, Boolean(range && shown.range));
  });
  byId("whole-run").addEventListener("click", () => (chooseRange(null), strip.focus()));
}
