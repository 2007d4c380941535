// Zoom and search for the flame graph that svg.c writes. Names only ever go into textContent.
(() => {
  "use strict";
  const SVG = "http://www.w3.org/2000/svg", HTML = "http://www.w3.org/1999/xhtml";
  const RESTING = "Click a frame to zoom, or reach it with Tab and the arrows and press Enter.";
  const byId = (id) => document.getElementById(id);
  const flame = byId("flame"), frames = byId("frames"), alone = flame === document.documentElement;
  const { unit, diff, partial } = flame.dataset, row = +flame.dataset.row, most = +flame.dataset.most;
  const functions = byId("functions").textContent.split("\n").slice(0, -1).map((line) => line.split("\t"));
  functions[-1] = ["all", ""];

  const path = [];
  for (const line of byId("tree").textContent.split("\n")) {
    const [depth, id, shade, now, base = 0, shareShade] = line.split(" ").map(Number);
    const parent = path[depth - 1];
    path[depth] = { depth, id, shade, now, base, shareShade, parent, children: [] };
    parent?.children.push(path[depth]);
  }
  const root = path[0];
  let focus = root, matches = [], drawn = new Map();

  const share = (node, side) => (root[side] ? node[side] / root[side] : 0);
  const size = (node) => share(node, "now") + share(node, "base");
  const percent = (fraction) => (fraction * 100).toFixed(2) + "%";
  const isExit = (node) => unit === "exits" && node !== root && !node.children.length;
  const ofFocus = (weight) => `${percent(focus.now ? weight / focus.now : 0)} of the zoomed frame`;

  function amount(weight) {
    if (unit === "ns") return (weight / 1e6).toLocaleString("en", { maximumSignificantDigits: 4 }) + " ms";
    return `${weight.toLocaleString("en")} ${unit}`;
  }

  // What the frame is, and its numbers.
  function describe(node) {
    const [name, place] = functions[node.id];
    const zoomed = focus !== root && node.depth > focus.depth ? ` of all, ${ofFocus(node.now)}` : "";
    const was = diff ? `; was ${amount(node.base)}, ${percent(share(node, "base"))}` : "";
    return [`${name}${place && ` (${place})`}: `, `${amount(node.now)}, ${percent(share(node, "now"))}${zoomed}${was}`];
  }

  function label(node) {
    const [name, place] = functions[node.id];
    return isExit(node) && place ? `${name} (${place.split("/").pop()})` : name;
  }

  function add(parent, space, tag, attributes, text = "") {
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  function say(node) {
    [what.textContent, numbers.textContent] = node ? describe(node) : ["", RESTING];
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

  // In a page the controls are sticky. Alone, they have to be moved. Returns where frames start.
  function placeControls() {
    if (!alone) return 0;
    head.parentNode.setAttribute("height", head.offsetHeight);
    controls.parentNode.setAttribute("height", controls.offsetHeight);
    controls.parentNode.setAttribute("y", Math.max(head.offsetHeight, scrollY));
    return head.offsetHeight + controls.offsetHeight;
  }

  function draw() {
    const pixels = Math.max(flame.getBoundingClientRect().width, 100), top = placeControls();
    const active = document.activeElement?.node;
    let boxes = null, rows = 0;
    for (let least = 1 / pixels; !boxes; least *= 2) boxes = layout(least);
    for (let node = focus.parent; node; node = node.parent) boxes.push({ node, left: 0, width: 1 });
    frames.replaceChildren();
    drawn = new Map();
    for (const { node, left, width } of boxes) {
      const classes = [node === root ? "all" : `c${byShare?.checked ? node.shareShade : node.shade}`];
      if (node.depth < focus.depth) classes.push("above");
      if (matches[node.id]) classes.push("match");
      const box = add(frames, SVG, "svg", {
        class: classes.join(" "), x: `${left * 100}%`, y: top + node.depth * row,
        width: `${width * 100}%`, height: row, role: "button", tabindex: node === focus ? 0 : -1,
      });
      box.node = node;
      drawn.set(node, box);
      add(box, SVG, "title", {}, describe(node).join(""));
      add(box, SVG, "rect", { width: "100%", height: "100%" });
      if (width * pixels >= row) add(box, SVG, "text", { x: 4, y: 13 }, label(node));
      rows = Math.max(rows, node.depth + 2);
    }
    flame.setAttribute("height", top + rows * row);
    reset.disabled = focus === root;
    if (active) (drawn.get(active) ?? drawn.get(focus)).focus({ preventScroll: true });
  }

  // Of the stacks with a match in or under `start`, those too narrow to draw included.
  function matchedWeight(start) {
    let sum = 0;
    for (const pending = [start]; pending.length;) {
      const node = pending.pop();
      if (matches[node.id]) sum += node.now;
      else for (const child of node.children) pending.push(child);
    }
    return sum;
  }

  function sayMatches() {
    const count = matches.filter(Boolean).length, least = partial ? "at least " : "";
    if (!count) return input.value && "No function matches.";
    return `${count.toLocaleString("en")} function${count > 1 ? "s" : ""} matched: ` +
      `${least}${percent(root.now ? matchedWeight(root) / root.now : 0)} of all ${unit === "ns" ? "time" : unit}` +
      (focus === root ? "" : `, ${least}${ofFocus(matchedWeight(focus))}`);
  }

  function refresh() {
    const wanted = input.value, lower = wanted.toLowerCase();
    const fits = exact.checked
      ? ([name]) => name === wanted || name.startsWith(`${wanted}(`)
      : (parts) => parts.join(" ").toLowerCase().includes(lower);
    matches = wanted ? functions.map(fits) : [];
    found.textContent = sayMatches();
    draw();
  }

  function zoom(node) {
    focus = node;
    refresh();
  }

  function choose(node) {
    zoom(node);
    const owner = isExit(node) ? node.parent : node;
    if (owner !== root) dispatchEvent(new CustomEvent("frame", { detail: functions[owner.id] }));
  }

  // Among the frames on show: the caller, the widest callee, or the next in the row.
  function neighbour(node, key) {
    const peers = [...drawn.keys()].filter(({ depth }) => depth === node.depth);
    return {
      ArrowUp: node.parent,
      ArrowDown: node.children.filter((child) => drawn.has(child)).sort((a, b) => size(b) - size(a))[0],
      ArrowLeft: peers[peers.indexOf(node) - 1],
      ArrowRight: peers[peers.indexOf(node) + 1],
    }[key];
  }

  function onKey(event) {
    const { node } = event.target;
    if (!node || event.altKey || !/^(Arrow.*|Enter| )$/.test(event.key)) return;
    event.preventDefault();
    if (!event.key.startsWith("Arrow")) return choose(node);
    const box = drawn.get(neighbour(node, event.key));
    if (!box) return;
    box.focus();
    const hidden = controls.getBoundingClientRect().bottom - box.lastChild.getBoundingClientRect().top;
    if (hidden > 0) (alone ? window : flame.parentNode).scrollBy(0, -hidden);
  }

  function panel(id) {
    if (alone) return add(add(flame, SVG, "foreignObject", { width: "100%", height: 1 }), HTML, "div", { id });
    return flame.parentNode.insertBefore(add(flame.parentNode, HTML, "div", { id }), flame);
  }

  function checkbox(id, text) {
    const box = add(add(controls, HTML, "label", {}), HTML, "input", { id, type: "checkbox" });
    box.after(` ${text}`);
    return box;
  }

  // The notes move from SVG's text, which cannot wrap, into HTML.
  const head = panel("head"), controls = panel("controls");
  for (const note of byId("notes").children) add(head, HTML, "div", { class: note.classList[0] }, note.textContent);
  head.hidden = !head.children.length;
  byId("notes").remove();
  const input = add(controls, HTML, "input", { id: "search", type: "search", placeholder: "Search frames", "aria-label": "Search frames" });
  const exact = checkbox("exact", "Exact name");
  const byShare = diff === "amounts" ? checkbox("shares", "Colour by share") : null;
  const reset = add(controls, HTML, "button", { id: "reset" }, "Reset zoom");
  const found = add(controls, HTML, "span", { id: "found", role: "status" });
  const status = add(controls, HTML, "div", { id: "status" });
  const what = add(status, HTML, "span", { class: "what" }), numbers = add(status, HTML, "span", { class: "numbers" });
  const nodeAt = (event) => event.target.closest("svg")?.node;

  // Alone, the controls come last so as to cover the frames, and would be the last that Tab reaches.
  if (alone) for (const control of controls.querySelectorAll("input, button")) control.tabIndex = 1;
  controls.addEventListener("input", refresh);
  reset.addEventListener("click", () => zoom(root));
  frames.addEventListener("click", (event) => nodeAt(event) && choose(nodeAt(event)));
  frames.addEventListener("keydown", onKey);
  frames.addEventListener("mousemove", (event) => say(nodeAt(event)));
  frames.addEventListener("mouseleave", () => say(null));
  // Not on the frames' group: Chromium would make that a stop of the Tab key.
  addEventListener("focusin", (event) => event.target.node && say(event.target.node));
  addEventListener("keydown", (event) => event.key === "Escape" && zoom(root));
  addEventListener("resize", draw);
  addEventListener("scroll", placeControls);
  addEventListener("pageshow", () => setTimeout(() => input.value && refresh()));
  say(null);
  flame.setAttribute("width", "100%");
  draw();
})();
