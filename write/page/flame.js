// The flame graph, callers above callees. Frames too narrow to see are left out until zoomed to.

const FRAME_HEIGHT = 22;
const NARROWEST = 0.0015; // of the width

const flame = { root: { id: "", f: { label: "all", name: "all", path: "" }, depth: 0 }, time: null, zoomed: null };
const parentOf = (node) => node.parent ?? (node === flame.root ? null : flame.root);

function growTree() {
  flame.time = measure.time;
  for (const node of [flame.root].concat(nodes))
    Object.assign(node, { weight: 0, children: [], depth: (parentOf(node)?.depth ?? -1) + 1 });
  for (const sample of samples) sample.node.weight += measure.of(sample);
  for (const node of [...nodes].reverse()) {
    parentOf(node).weight += node.weight;
    if (node.weight) parentOf(node).children.push(node);
  }
  for (const node of [flame.root].concat(nodes)) node.children.sort((a, b) => b.weight - a.weight);
}

// A module has one family of hues; its functions differ a little.
function hue(f) {
  const hash = (text) => [...text.slice(-40)].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 9973, 7);
  return (f.path === visible(data.program) ? 18 : 90 + (hash(f.path) % 200)) + (hash(f.name) % 24);
}

function drawFrame(node, left, width, query) {
  const frame = button("", () => zoomTo(node, { f: node.f.id ?? "", in: "" }), "frame");
  const figures = `${formatWeight(node.weight)}, ${formatShare(node.weight)}`;
  const pixels = width * flame.pixels;
  if (pixels > 20) frame.append(element("span", "", node.f.label));
  if (pixels > 90) frame.append(element("small", "", pixels > 220 ? figures : formatShare(node.weight)));
  frame.title = `${node.f.label}: ${figures}`;
  frame.setAttribute("aria-label", frame.title);
  frame.tabIndex = node === flame.zoomed ? 0 : -1;
  frame.classList.toggle("dim", query ? !matches(node.f, query) : node.depth < flame.zoomed.depth);
  frame.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${node.depth * FRAME_HEIGHT}px;--hue:${hue(node.f)}`;
  frame.node = node;
  node.frame = frame;
  return frame;
}

function showFlame(query) {
  byId("no-stacks").hidden = data.stacks;
  byId("flame-help").hidden = !data.stacks;
  if (!data.stacks) return;
  if (flame.time !== measure.time) growTree();
  const asked = /^\d+$/.test(chosen.zoom) && nodes[chosen.zoom];
  flame.zoomed = asked?.weight ? asked : flame.root;
  flame.pixels = byId("frames").clientWidth;
  const frames = document.createDocumentFragment();
  for (let node = parentOf(flame.zoomed); node; node = parentOf(node)) frames.prepend(drawFrame(node, 0, 1, query));
  let deepest = 0;
  for (const todo = [[flame.zoomed, 0, 1]]; todo.length; ) {
    let [node, left, width] = todo.pop();
    frames.append(drawFrame(node, left, width, query));
    deepest = Math.max(deepest, node.depth);
    for (const child of node.children) {
      width = child.weight / flame.zoomed.weight;
      if (width >= NARROWEST) todo.push([child, left, width]);
      left += width;
    }
  }
  byId("frames").style.height = (deepest + 1) * FRAME_HEIGHT + "px";
  byId("frames").replaceChildren(frames);
}

function zoomTo(node, more = { f: "" }) {
  choose({ zoom: node.id, ...more });
  node.frame.focus();
}

function startFlame() {
  byId("unzoom").addEventListener("click", () => zoomTo(flame.root));
  byId("frames").addEventListener("keydown", (event) => {
    const node = event.target.node;
    if (event.key === "Escape") return zoomTo(parentOf(flame.zoomed) ?? flame.root);
    const siblings = parentOf(node)?.children ?? [];
    const at = siblings.indexOf(node);
    const moves = {
      ArrowUp: parentOf(node),
      ArrowDown: node.children.find((child) => child.frame?.isConnected),
      ArrowLeft: siblings[at - 1],
      ArrowRight: siblings[at + 1],
    };
    if (!(event.key in moves)) return;
    moves[event.key]?.frame?.focus();
    event.preventDefault();
  });
}
