// A program's topology in SVG, with each step lit by how it stands.

import { h } from "./dom.js";
import { layout } from "./layout.js";
import { icon, spoken, tabStops, tone } from "./parts.js";
import { route } from "./route.js";

const PAD = 12;
const LINE = 15;
const TITLE = 34;
const SMALLEST_SCALE = 0.72;
const LONGEST_DASHED = 3000; // A browser paints each dash, seen or not.
const LINES = { data: "reads", order: "waits for", previous: "reads the previous iteration" };

const layouts = new WeakMap();
const ruler = document.createElement("canvas").getContext("2d");

/** `states` has a `status` by node path and, for a node that opens something, a `key` for `href`. */
export function graph(given, states, href) {
  if (!layouts.has(given)) layouts.set(given, measure(given));
  const placed = layouts.get(given);
  const keys = Object.values(states).flatMap((state) => state.key ?? []);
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

export function legend(given) {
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

function measure({ nodes, edges }) {
  const sized = nodes.map((node) => {
    const notes = node.notes.filter((note) => note !== node.kind);
    const widths = notes.map((note) => textWidth(note, "11px"));
    const title = textWidth(node.title, "600 13px") + (node.path ? 24 : 0);
    const inner = node.graph && measure(node.graph);
    const head = TITLE + notes.length * LINE + (notes.length ? 2 : 0);
    const width = Math.max(title, ...widths, inner?.width ?? 0) + 2 * PAD;
    return { ...node, notes, inner, head, width, height: head + (inner ? inner.height + PAD : 0) };
  });
  const placed = layout(sized, edges, (label) => (label ? textWidth(label, "11px") + 20 : 0));
  return { ...placed, edges: h("g.edges", null, placed.edges.map(drawEdge)) };
}

const drawGraph = ({ nodes, edges }, states, linkTo) => [
  edges,
  nodes.map((node) => drawNode(node, states, linkTo)),
];

function drawEdge({ line, tainted, from, to, path, label, labelAt: [x, y] }) {
  const far = Math.hypot(to.x - from.x, to.y - from.y) > LONGEST_DASHED;
  const kinds = [line, tainted && "tainted", far && "far"].filter(Boolean).join(" ");
  const marker = tainted ? "arrow-tainted" : line === "again" ? "arrow-again" : "arrow";
  return [
    h("path.edge", { class: kinds, d: path, "marker-end": `url(#${marker})` }),
    label && h("text.label", { class: line, x, y }, label),
  ];
}

function drawNode(node, states, linkTo) {
  const { width, height, inner, path } = node;
  const { key, status = "not started" } = (Object.hasOwn(states, path) && states[path]) || {};
  const opens = key && linkTo(key);
  const said = [node.title, path && spoken(status), ...node.notes].filter(Boolean).join(", ");
  return h(
    "g.node",
    {
      key: node.id,
      class: `${node.kind} ${path ? tone(status) : "fixed"}`,
      "data-path": path,
      transform: `translate(${node.x} ${node.y - height / 2})`,
    },
    h(
      "a",
      { "aria-label": said, ...opens },
      h("rect", { width, height, rx: path ? 7 : 14 }),
      h("text.name", { x: PAD, y: 22 }, node.title),
      node.notes.map((note, index) => h("text.note", { x: PAD, y: 39 + index * LINE }, note)),
      path && icon(status, { x: width - 25, y: 9 }),
    ),
    inner &&
      h("g", { transform: `translate(${PAD} ${node.head})` }, drawGraph(inner, states, linkTo)),
  );
}
