// The flame graph, callers above callees. Frames too narrow to see are left out until zoomed to.
// Under a function that waited there is a frame for each state that it waited in.

const FRAME_HEIGHT = 22;
const NARROWEST = 0.0015; // of the width
const LETTER_PIXELS = 7.3;

// A branch is a node of the shown tree, or a state, with its weight. branches has them by id.
const flame = { selection: null, root: null, branches: null, zoomed: null, search: null, pixels: 0 };

function growTree() {
  const branches = new Map();
  const branchOf = (id, parent, fields) => entry(branches, id, () =>
    ({ id, parent, ...fields, weight: 0, children: [], depth: parent ? parent.depth + 1 : 0 }));
  const root = branchOf("", null, { name: "all" });
  for (const { id, parent, f } of shown.nodes) branchOf(`${id}`, parent ? branches.get(`${parent.id}`) : root, { f, name: f.name });
  for (const { node, state, weight } of shown.tallies) {
    const branch = branches.get(`${node.id}`);
    const hasFrame = state && state.id !== RUNNING;
    (hasFrame ? branchOf(`${node.id}.${state.id}`, branch, { state, name: state.title }) : branch).weight += weight;
  }
  for (const branch of [...branches.values()].reverse()) {
    branch.children.sort((a, b) => b.weight - a.weight);
    if (!branch.parent || !branch.weight) continue;
    branch.parent.weight += branch.weight;
    branch.parent.children.push(branch);
  }
  Object.assign(flame, { selection: shown, root, branches });
}

// A module has one family of hues, and the user's own code the warm ones. Its functions differ a little.
function hueOf({ f, state }) {
  if (!f) return state?.hue ?? 210;
  const isWarm = hasMine ? f.mine : f.path === visible(data.program);
  return (isWarm ? 18 : 90 + (hashOf(f.path) % 200)) + (hashOf(f.name) % 24);
}

// The name has the first claim on the room, and the figures get what is left.
function drawFrame(branch, left, width) {
  const { f, state, name, weight, depth } = branch;
  const frame = button("", () => zoomTo(branch, { f: (f ?? branch.parent?.f)?.id ?? "", in: "" }), state ? "frame state" : "frame");
  const figures = `${formatWeight(weight)}, ${formatShare(weight)}`;
  const spare = width * flame.pixels - name.length * LETTER_PIXELS;
  if (width * flame.pixels > 32) frame.append(state ? element("span", "", name) : keepingEnd(name));
  if (spare > 62) frame.append(element("small", "", spare > 125 ? figures : formatShare(weight)));
  frame.title = `${f?.label ?? name}: ${figures}`;
  frame.setAttribute("aria-label", frame.title);
  frame.tabIndex = branch === flame.zoomed ? 0 : -1;
  const isFound = flame.search && (f ? flame.search.names(f) : state && state === flame.search.state);
  if (isFound) frame.classList.add("found");
  else if (flame.search || depth < flame.zoomed.depth) frame.classList.add("dim");
  frame.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${depth * FRAME_HEIGHT}px;--hue:${hueOf(branch)}`;
  frame.branch = branch;
  branch.frame = frame;
  return frame;
}

function drawFrames() {
  const focused = document.activeElement.branch;
  flame.pixels = byId("frames").clientWidth;
  const frames = document.createDocumentFragment();
  for (let above = flame.zoomed.parent; above; above = above.parent) frames.prepend(drawFrame(above, 0, 1));
  let deepest = 0;
  for (const todo = [[flame.zoomed, 0, 1]]; todo.length; ) {
    let [branch, left, width] = todo.pop();
    frames.append(drawFrame(branch, left, width));
    deepest = Math.max(deepest, branch.depth);
    for (const child of branch.children) {
      width = child.weight / flame.zoomed.weight;
      if (width >= NARROWEST) todo.push([child, left, width]);
      left += width;
    }
  }
  byId("frames").style.height = (deepest + 1) * FRAME_HEIGHT + "px";
  byId("frames").replaceChildren(frames);
  focused?.frame.focus({ preventScroll: true });
}

// A frame that is out of sight, or so low that its callees are, goes near the top.
function bringIntoSight(branch) {
  const [graph, top] = [byId("graph"), branch.depth * FRAME_HEIGHT];
  if (top < graph.scrollTop || top > graph.scrollTop + graph.clientHeight / 2)
    graph.scrollTop = top - Math.min(2 * FRAME_HEIGHT, graph.clientHeight / 4);
}

// Returns the sum of the search.
function showFlame(search) {
  byId("no-stacks").hidden = data.stacks;
  byId("flame-help").hidden = !data.stacks;
  if (!data.stacks) return "";
  if (flame.selection !== shown) growTree();
  const asked = flame.branches.get(chosen.zoom) ?? (shown.mine && flame.branches.get(`${nodes[parseInt(chosen.zoom)]?.own.id}`));
  const isNew = !flame.pixels || flame.zoomed !== asked;
  Object.assign(flame, { zoomed: asked?.weight ? asked : flame.root, search });
  byId("unzoom").hidden = flame.zoomed === flame.root;
  drawFrames();
  if (isNew) bringIntoSight(flame.zoomed);
  return search && describeFoundFunctions(search);
}

function zoomTo(branch, more = { f: "" }) {
  choose({ zoom: branch.id, ...more });
  branch.frame.focus();
}

// Returns whether the key is one of the graph's.
function pressInFlame({ key, target }) {
  if (!data.stacks) return false;
  const branch = target.branch;
  if (key === "Escape" && (branch || byId("detail").hidden)) {
    zoomTo(flame.zoomed.parent ?? flame.root);
    return true;
  }
  if (!key.startsWith("Arrow")) return false;
  const isDrawn = (other) => other.frame?.isConnected;
  const siblings = branch?.parent?.children.filter(isDrawn) ?? [];
  const at = siblings.indexOf(branch);
  const next = !branch ? flame.zoomed
    : { ArrowUp: branch.parent, ArrowDown: branch.children.find(isDrawn), ArrowLeft: siblings[at - 1], ArrowRight: siblings[at + 1] }[key];
  next?.frame.focus();
  return true;
}

function startFlame() {
  byId("unzoom").addEventListener("click", () => zoomTo(flame.root));
  new ResizeObserver(() => {
    if (byId("flame").hidden) flame.pixels = 0;
    else if (flame.zoomed && flame.pixels !== byId("frames").clientWidth) drawFrames();
  }).observe(byId("flame"));
}
