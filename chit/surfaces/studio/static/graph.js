// A program's topology in SVG, with each step lit by how it stands.

import { h } from "./dom.js";
import { count } from "./format.js";
import { layout } from "./layout.js";
import { icon, notice, spoken, tabStops, tone } from "./parts.js";
import { route } from "./route.js";

const PAD = 12;
const LINE = 15;
const NOT_STARTED = { status: "not started" };
const NOTE_FONT = "12px";
const TITLE = 34;
const SMALLEST_SCALE = 0.92;
const FRAME = 30; // What the card round a graph takes of its pane.
const LONGEST_DASHED = 3000; // A browser paints each dash, seen or not.
const LINES = { data: "reads", order: "waits for", previous: "reads the previous iteration" };

const layouts = { across: new WeakMap(), down: new WeakMap() };
const ruler = document.createElement("canvas").getContext("2d");
let room = 0;

/** Find how wide a graph may be. True if that has changed, so that the page must be drawn again. */
export function measureRoom() {
  const [main, before] = [document.querySelector("main"), room];
  const { paddingLeft } = getComputedStyle(main);
  if (main.offsetWidth) room = main.offsetWidth - 2 * parseFloat(paddingLeft) - FRAME;
  return room !== before;
}

/** A program's steps, with the key to its lines. One that has not run has no `states`. */
export function programGraph({ graph: given, steps }, states, href) {
  if (given) return [graph(given, states, href), legend(given)];
  return notice({ tone: "note", message: `${count(steps, "step")} are too many to draw.` });
}

/** Left to right if that can be read in the room that there is, or if downward would be wider. */
function fitted(given) {
  const laid = (way) => {
    if (!layouts[way].has(given)) layouts[way].set(given, measure(given, way === "down"));
    return layouts[way].get(given);
  };
  const { width } = laid("across");
  return laid(width * SMALLEST_SCALE <= room || width <= laid("down").width ? "across" : "down");
}

/** `states` has a `status` by node path and, for a node that opens something, a `key` for `href`. */
export function graph(given, states, href) {
  const placed = fitted(given);
  const keys = Object.values(states ?? {}).flatMap((state) => state.key ?? []);
  const stops = tabStops(keys, route().query.step);
  const linkTo = (key) => ({ href: href(key), ...stops(key) });
  const [width, height] = [placed.width + 8, placed.height + 8];
  const arrow = (id) =>
    h(
      "marker",
      {
        id,
        class: id,
        viewBox: "0 0 8 8",
        refX: 7.5,
        refY: 4,
        markerWidth: 6,
        orient: "auto",
        markerHeight: 6,
      },
      h("path", { d: "M0 .5 8 4 0 7.5z" }),
    );
  return h(
    "div.canvas",
    { "data-list": "", role: "group", "aria-label": "The steps and what each waits for" },
    h(
      "svg.graph",
      {
        viewBox: `-4 -4 ${width} ${height}`,
        style: `width:clamp(${width * SMALLEST_SCALE}px,100%,${width}px)`,
      },
      h("defs", null, ["arrow", "arrow-again", "arrow-tainted"].map(arrow)),
      drawGraph(placed, states, linkTo),
    ),
  );
}

let followed = null;

/** Scroll a graph that is too large for its frame to the step that has just begun to run. */
export function followRunning() {
  const node = document.querySelector(".node.live:not(.routine)");
  if (!node || node === followed) return;
  followed = node;
  const canvas = node.closest(".canvas");
  if (canvas.matches(":hover, :focus-within")) return;
  const [box, frame] = [node, canvas].map((each) => each.getBoundingClientRect());
  const beyond = (low, high) =>
    Math.min(box[low] - frame[low] - PAD, 0) || Math.max(box[high] - frame[high] + PAD, 0);
  canvas.scrollBy(beyond("left", "right"), beyond("top", "bottom"));
}

function legend(given) {
  const edges = (each) => [
    ...each.edges,
    ...each.nodes.flatMap((n) => (n.graph ? edges(n.graph) : [])),
  ];
  const all = edges(given);
  const used = Object.entries(LINES).filter(([line]) => all.some((edge) => edge.line === line));
  if (all.some((edge) => edge.tainted)) used.push(["tainted", "carries untrusted text"]);
  const sample = (line) =>
    h("svg", { width: 22, height: 6 }, h("path.edge", { class: line, d: "M0 3H22" }));
  return h(
    "p.legend",
    null,
    used.map(([line, says]) => h("span", null, sample(line), says)),
  );
}

function textWidth(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}

/** The layout goes left to right. Downward, it is given each node on its side, and then mirrored. */
function measure({ nodes, edges }, isDown) {
  const turned = (box) => (isDown ? { ...box, width: box.height, height: box.width } : box);
  const sized = nodes.map((node) => {
    const notes = node.notes.filter((note) => note !== node.kind);
    const widths = notes.map((note) => textWidth(note, NOTE_FONT));
    const title = textWidth(node.title, "600 13px") + (node.path ? 24 : 0);
    const inner = node.graph && measure(node.graph, isDown);
    const head = TITLE + notes.length * LINE + (notes.length ? 2 : 0);
    const width = Math.max(title, ...widths, inner?.width ?? 0) + 2 * PAD;
    const height = head + (inner ? inner.height + PAD : 0);
    return turned({ ...node, notes, inner, head, width, height });
  });
  const gap = (label) => (label && !isDown ? textWidth(label, NOTE_FONT) + 20 : 0);
  const placed = layout(sized, edges, gap);
  const corner = ({ x, y, height }) =>
    isDown ? { x: y - height / 2, y: x } : { y: y - height / 2 };
  return {
    ...turned(placed),
    nodes: placed.nodes.map((node) => ({ ...turned(node), ...corner(node) })),
    edges: h(
      "g.edges",
      null,
      placed.edges.map((edge) => drawEdge(edge, isDown)),
    ),
  };
}

const drawGraph = ({ nodes, edges }, states, linkTo) => [
  edges,
  nodes.map((node) => drawNode(node, states, linkTo)),
];

function drawEdge({ line, tainted, from, to, path, label, labelAt: [along, aside] }, isDown) {
  const far = Math.hypot(to.x - from.x, to.y - from.y) > LONGEST_DASHED;
  const kinds = [line, tainted && "tainted", far && "far"].filter(Boolean).join(" ");
  const marker = tainted ? "arrow-tainted" : line === "again" ? "arrow-again" : "arrow";
  const mirror = isDown && "matrix(0 1 1 0 0 0)";
  const across = `translate(${along} ${aside})`;
  const down = `translate(${aside} ${along + 4})${line === "again" ? " rotate(-90)" : ""}`;
  return [
    h("path.edge", { class: kinds, d: path, "marker-end": `url(#${marker})`, transform: mirror }),
    label && h("text.label", { class: line, transform: isDown ? down : across }, label),
  ];
}

function drawNode(node, states, linkTo) {
  const { width, height, inner, path } = node;
  const state = path && states && (Object.hasOwn(states, path) ? states[path] : NOT_STARTED);
  const { key, status } = state || {};
  const opens = key && linkTo(key);
  const said = [node.title, status && spoken(status), ...node.notes].filter(Boolean).join(", ");
  return h(
    "g.node",
    {
      key: node.id,
      class: `${node.kind} ${path ? (status ? tone(status) : "") : "fixed"}`,
      "data-path": path,
      transform: `translate(${node.x} ${node.y})`,
    },
    h(
      "a",
      { "aria-label": said, ...opens },
      h("rect", { width, height, rx: path ? 7 : 14 }),
      h("text.name", { x: PAD, y: 22 }, node.title),
      node.notes.map((note, index) => h("text.note", { x: PAD, y: 39 + index * LINE }, note)),
      status && icon(status, { x: width - 25, y: 9 }),
    ),
    inner &&
      h("g", { transform: `translate(${PAD} ${node.head})` }, drawGraph(inner, states, linkTo)),
  );
}
