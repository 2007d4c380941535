// Zoom and search for the flame graph that svg.c writes. Names only ever go into textContent.
(() => {
  "use strict";
  const SVG = "http://www.w3.org/2000/svg", HTML = "http://www.w3.org/1999/xhtml";
  const byId = (id) => document.getElementById(id);
  const flame = byId("flame"), frames = byId("frames"), status = byId("status");
  const top = +flame.dataset.top, row = +flame.dataset.row, most = +flame.dataset.most;
  const resting = status.textContent + "Click a frame to zoom.";
  const functions = byId("functions").textContent.split("\n").map((line) => line.split("\t"));
  functions[-1] = ["all", ""];

  const path = [];
  for (const line of byId("tree").textContent.split("\n")) {
    const [depth, id, shade, now, base] = line.split(" ").map(Number);
    const parent = path[depth - 1];
    path[depth] = { depth, id, shade, now, base, parent, children: [] };
    parent?.children.push(path[depth]);
  }
  const root = path[0];
  let focus = root, matches = [];

  const share = (node, side) => (root[side] ? node[side] / root[side] : 0);
  const size = (node) => share(node, "now") + share(node, "base");
  const percent = (fraction) => (fraction * 100).toFixed(2) + "%";

  function amount(weight) {
    if (flame.dataset.unit === "ns")
      return (weight / 1e6).toLocaleString("en", { maximumSignificantDigits: 4 }) + " ms";
    return `${weight.toLocaleString("en")} ${flame.dataset.unit}`;
  }

  function describe(node) {
    const [name, place] = functions[node.id];
    const was = flame.dataset.diff ? `; was ${amount(node.base)}, ${percent(share(node, "base"))}` : "";
    return `${name}${place && ` (${place})`}: ${amount(node.now)}, ${percent(share(node, "now"))}${was}`;
  }

  function add(parent, space, tag, attributes, text = "") {
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  // The frames from the focus down that are at least `least` wide, or null if they are too many.
  function layout(least) {
    const boxes = [{ node: focus, left: 0, width: 1 }];
    for (let { node, left } of boxes) {
      for (const child of node.children) {
        const width = size(child) / size(focus);
        if (width >= least) boxes.push({ node: child, left, width });
        left += width;
      }
      if (boxes.length > most && least < 1) return null;
    }
    return boxes;
  }

  function draw() {
    const pixels = Math.max(flame.getBoundingClientRect().width, 100);
    let boxes = null, rows = 0;
    for (let least = 1 / pixels; !boxes; least *= 2) boxes = layout(least);
    for (let node = focus.parent; node; node = node.parent) boxes.push({ node, left: 0, width: 1 });
    frames.replaceChildren();
    for (const { node, left, width } of boxes) {
      const classes = [node === root ? "all" : `c${node.shade}`];
      if (node.depth < focus.depth) classes.push("above");
      if (matches[node.id]) classes.push("match");
      const box = add(frames, SVG, "svg", {
        class: classes.join(" "), x: `${left * 100}%`, y: top + node.depth * row,
        width: `${width * 100}%`, height: row,
      });
      box.node = node;
      add(box, SVG, "title", {}, describe(node));
      add(box, SVG, "rect", { width: "100%", height: "100%" });
      if (width * pixels >= row) add(box, SVG, "text", { x: 4, y: 13 }, functions[node.id][0]);
      rows = Math.max(rows, node.depth + 2);
    }
    flame.setAttribute("height", top + rows * row);
    reset.disabled = focus === root;
  }

  // The share of stacks with a match anywhere in them, those too narrow to draw included.
  function matchedShare() {
    let sum = 0;
    for (const pending = [root]; pending.length;) {
      const node = pending.pop();
      if (matches[node.id]) sum += share(node, "now");
      else for (const child of node.children) pending.push(child);
    }
    return sum;
  }

  function search() {
    const wanted = input.value.toLowerCase();
    matches = wanted ? functions.map((parts) => parts.join(" ").toLowerCase().includes(wanted)) : [];
    found.textContent = wanted ? `Matched: ${percent(matchedShare())}` : "";
    draw();
  }

  function zoom(node) {
    focus = node ?? focus;
    draw();
  }

  const bar = add(flame, SVG, "foreignObject", { x: 4, y: 28, width: "99%", height: 28 });
  const input = add(bar, HTML, "input", { id: "search", type: "search", placeholder: "Search frames", "aria-label": "Search frames" });
  const reset = add(bar, HTML, "button", { id: "reset" }, "Reset zoom");
  const found = add(bar, HTML, "span", { id: "found" });
  const nodeAt = (event) => event.target.closest("svg").node;

  input.addEventListener("input", search);
  reset.addEventListener("click", () => zoom(root));
  frames.addEventListener("click", (event) => {
    const node = nodeAt(event);
    zoom(node);
    if (node && node !== root) dispatchEvent(new CustomEvent("frame", { detail: functions[node.id] }));
  });
  frames.addEventListener("mouseover", (event) => {
    if (nodeAt(event)) status.textContent = describe(nodeAt(event));
  });
  frames.addEventListener("mouseleave", () => (status.textContent = resting));
  addEventListener("keydown", (event) => event.key === "Escape" && zoom(root));
  addEventListener("resize", draw);
  status.textContent = resting;
  flame.setAttribute("width", "100%");
  draw();
})();
