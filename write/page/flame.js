// The flame graph, callers above callees. Frames too narrow to see are left out until zoomed to.

const FRAME_HEIGHT = 22;
const NARROWEST = 0.0015; // of the width

const flame = { root: null, zoomed: null, query: "" };

function growTree() {
  const root = { subject: { name: "all", path: "" }, self: 0, weight: 0, depth: 0, children: [] };
  const nodes = [];
  for (const [caller, index, self] of data.tree) {
    const parent = nodes[caller] ?? root;
    nodes.push({ subject: functions[index], parent, self, weight: self, depth: parent.depth + 1, children: [] });
  }
  for (const node of [...nodes].reverse()) {
    node.parent.weight += node.weight;
    if (node.weight) node.parent.children.push(node);
  }
  for (const node of [root].concat(nodes)) node.children.sort((a, b) => b.weight - a.weight);
  return root;
}

// A module has one family of hues; its functions differ a little.
function hue(subject) {
  const hash = (text) => [...text.slice(-40)].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 9973, 7);
  const isProgram = subject.path === visible(data.modules[0]?.path ?? "");
  return (isProgram ? 18 : 90 + (hash(subject.path) % 200)) + (hash(subject.name) % 24);
}

function drawFrame(node, left, width) {
  const frame = button(width > 0.015 ? node.subject.name : "", () => zoomTo(node));
  const label = `${node.subject.name}: ${formatWeight(node.weight)}, ${formatShare(node.weight)}`;
  frame.title = label;
  frame.setAttribute("aria-label", label);
  frame.tabIndex = node === flame.zoomed ? 0 : -1;
  frame.classList.toggle("dim", flame.query ? !matches(node.subject, flame.query) : node.depth < flame.zoomed.depth);
  frame.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${node.depth * FRAME_HEIGHT}px;--hue:${hue(node.subject)}`;
  frame.node = node;
  node.frame = frame;
  return frame;
}

// The weight under matching frames, each sample counted once.
function matchingWeight() {
  let weight = 0;
  for (const todo = [...flame.root.children]; todo.length; ) {
    const node = todo.pop();
    if (matches(node.subject, flame.query)) weight += node.weight;
    else node.children.forEach((child) => todo.push(child));
  }
  return weight;
}

function drawFlame() {
  const frames = document.createDocumentFragment();
  for (let node = flame.zoomed.parent; node; node = node.parent) frames.prepend(drawFrame(node, 0, 1));
  let deepest = 0;
  for (const todo = [[flame.zoomed, 0, 1]]; todo.length; ) {
    let [node, left, width] = todo.pop();
    frames.append(drawFrame(node, left, width));
    deepest = Math.max(deepest, node.depth);
    for (const child of node.children) {
      width = child.weight / flame.zoomed.weight;
      if (width >= NARROWEST) todo.push([child, left, width]);
      left += width;
    }
  }
  byId("frames").style.height = (deepest + 1) * FRAME_HEIGHT + "px";
  byId("frames").replaceChildren(frames);
  byId("status").textContent = flame.query ? `found in ${formatShare(matchingWeight())}` : "";
}

function zoomTo(node) {
  flame.zoomed = node;
  drawFlame();
  node.frame.focus();
}

function showFlame(query) {
  flame.root ??= growTree();
  flame.zoomed ??= flame.root;
  flame.query = query;
  drawFlame();
}

function startFlame() {
  byId("unzoom").addEventListener("click", () => zoomTo(flame.root));
  byId("frames").addEventListener("keydown", (event) => {
    const node = event.target.node;
    if (event.key === "Escape") return zoomTo(flame.zoomed.parent ?? flame.root);
    const siblings = node.parent?.children ?? [];
    const at = siblings.indexOf(node);
    const moves = {
      ArrowUp: node.parent,
      ArrowDown: node.children.find((child) => child.frame?.isConnected),
      ArrowLeft: siblings[at - 1],
      ArrowRight: siblings[at + 1],
    };
    if (!(event.key in moves)) return;
    moves[event.key]?.frame?.focus();
    event.preventDefault();
  });
}
