// A layered layout, left to right. Each node goes one column after the last that it waits for.
// An edge that skips columns gets a lane through them, and one that leads back goes round the
// outside: the loop's above, those that read the previous iteration below.

const COLUMN_GAP = 44;
const ROW_GAP = 16;
const LANE = 14;
const MOST_LANES = 4000;

const leadsBack = (edge) => edge.line === "again" || edge.line === "previous";

/**
 * `nodes` have `id`, `width` and `height`, and come after those that they wait for. Gives the
 * whole's size, the nodes with `x` and `y` (left, middle), and the edges with a `path`.
 */
export function layout(nodes, edges, labelWidth) {
  const placed = new Map(nodes.map((node) => [node.id, item({ ...node, weight: 1, drawn: {} })]));
  const joined = edges.map((e) => ({ ...e, from: placed.get(e.tail), to: placed.get(e.head) }));
  const forward = joined.filter((edge) => !leadsBack(edge));
  const columns = intoColumns([...placed.values()], forward);
  addLanes(columns, forward);
  for (const side of ["before", "after", "before"]) {
    const order = side === "before" ? columns : [...columns].reverse();
    for (const column of order) arrange(column, side);
  }
  const back = joined.filter(leadsBack);
  const width = spread(columns, forward, back.length ? LANE : 0, labelWidth);
  const { height, tracks } = makeRoom(columns.flat(), back);
  return {
    width,
    height,
    nodes: [...placed.values()],
    edges: joined.map((e) => ({
      ...e,
      ...(leadsBack(e) ? around(e, tracks, columns) : across(e)),
    })),
  };
}

const item = (fields) => ({ column: 0, y: 0, before: new Set(), after: new Set(), ...fields });

function intoColumns(nodes, edges) {
  const into = Map.groupBy(edges, (edge) => edge.to);
  const columns = [];
  for (const node of nodes) {
    for (const { from } of into.get(node) ?? [])
      node.column = Math.max(node.column, from.column + 1);
    (columns[node.column] ??= []).push(node);
  }
  return columns;
}

/** Edges from one node share their lanes. Past the bound, an edge runs behind what is in its way. */
function addLanes(columns, edges) {
  let left = MOST_LANES;
  for (const edge of edges) {
    const lanes = (edge.from.lanes ??= []);
    const wanted = edge.to.column - edge.from.column - 1;
    while (lanes.length < wanted && wanted - lanes.length <= left) {
      const lane = item({ column: edge.from.column + lanes.length + 1, height: 0, weight: 0.001 });
      join(lanes.at(-1) ?? edge.from, lane);
      columns[lane.column].push(lane);
      lanes.push(lane);
      left -= 1;
    }
    edge.via = lanes.length < wanted ? [] : lanes.slice(0, wanted);
    join(edge.via.at(-1) ?? edge.from, edge.to);
  }
}

function join(from, to) {
  from.after.add(to);
  to.before.add(from);
}

function mean(items, value, weight) {
  const sum = (term) => items.reduce((total, each) => total + term(each), 0);
  return sum((each) => value(each) * weight(each)) / sum(weight);
}

/** Bring each item as near to its neighbours on one side as it can be without overlapping. */
function arrange(column, side) {
  for (const each of column) {
    const near = each[side].size ? [...each[side]] : [each];
    each.wish = mean(
      near,
      (other) => other.y,
      (other) => other.weight,
    );
    each.rank =
      mean(
        near,
        (other) => other.y,
        () => 1,
      ) - (each.height ? 0 : 0.5);
  }
  column.sort((a, b) => a.rank - b.rank);
  const blocks = []; // Runs of items that touch, and so move as one.
  let offset = 0;
  for (const each of column) {
    each.offset = offset + each.height / 2;
    offset += each.height + ROW_GAP;
    let block = { size: 1, weight: each.weight, shift: each.wish - each.offset };
    while (blocks.at(-1)?.shift > block.shift) {
      const pair = [blocks.pop(), block];
      block = {
        size: pair[0].size + block.size,
        weight: pair[0].weight + block.weight,
        shift: mean(
          pair,
          (part) => part.shift,
          (part) => part.weight,
        ),
      };
    }
    blocks.push(block);
  }
  const shifts = blocks.flatMap(({ size, shift }) => Array(size).fill(shift));
  column.forEach((each, index) => (each.y = each.offset + shifts[index]));
}

/** Sets each `x`, gives the nodes of a column one width, and returns the width of all. */
function spread(columns, edges, margin, labelWidth) {
  const gaps = columns.map((_, index) => (index ? COLUMN_GAP : margin));
  for (const { to, label } of edges) gaps[to.column] = Math.max(gaps[to.column], labelWidth(label));
  let x = 0;
  columns.forEach((column, index) => {
    const width = Math.max(...column.map((each) => each.width ?? 0));
    x += gaps[index];
    for (const each of column) Object.assign(each, { x, width });
    x += width;
  });
  return x + margin;
}

const trackOf = (edge) => `${edge.line} ${edge.head}`;

/** Moves everything below the loop's track, and gives each track of edges back its `y`. */
function makeRoom(items, back) {
  const above = back.some((edge) => edge.line === "again") ? 2.5 * LANE : 0;
  const top = Math.min(...items.map((each) => each.y - each.height / 2));
  for (const each of items) each.y += above - top;
  let height = Math.max(...items.map((each) => each.y + each.height / 2));
  const tracks = new Map();
  for (const edge of back) {
    if (tracks.has(trackOf(edge))) continue;
    if (edge.line === "previous" && tracks.size < 8) height += LANE;
    tracks.set(trackOf(edge), edge.line === "again" ? LANE : height);
  }
  return { height, tracks };
}

/** Starts at the last lane that an edge of the same look has drawn, so that none is drawn twice. */
function across({ from, via, to, line, tainted }) {
  const look = `${line} ${tainted}`;
  const drawn = Math.min(from.drawn[look] ?? 0, via.length);
  from.drawn[look] = Math.max(from.drawn[look] ?? 0, via.length);
  const start = via[drawn - 1] ?? from;
  let [x, y] = [start.x + start.width, start.y];
  let path = `M${x} ${y}`;
  let labelAt;
  for (const next of [...via.slice(drawn), to]) {
    const middle = (x + next.x) / 2;
    labelAt = [middle - 2, (y + next.y) / 2 - (next.y > y + 1 ? -14 : 7)];
    path += `C${middle} ${y} ${middle} ${next.y} ${next.x} ${next.y}`;
    [x, y] = [next.x + next.width, next.y];
    if (next !== to) path += `H${x}`;
  }
  return { path, labelAt };
}

function around(edge, tracks, columns) {
  const y = tracks.get(trackOf(edge));
  const sign = edge.line === "again" ? -1 : 1;
  /** From a node to the track: straight, if nothing is in the way, or else through a gap. */
  const way = (node, side) => {
    const blocked = columns[node.column].some(
      (each) => each.height && (each.y - node.y) * sign > 0,
    );
    const middle = node.x + node.width / 2;
    if (!blocked) {
      const x = middle + (edge.from === edge.to ? side * LANE : 0);
      return [
        [x, node.y + (sign * node.height) / 2],
        [x, y],
      ];
    }
    const [x, level] = [middle + (side * node.width) / 2, node.y + (sign * node.height) / 3];
    return [
      [x, level],
      [x + side * LANE, level],
      [x + side * LANE, y],
    ];
  };
  const [out, home] = [way(edge.from, 1), way(edge.to, -1).reverse()];
  return { path: rounded([...out, ...home]), labelAt: [(out.at(-1)[0] + home[0][0]) / 2, y - 6] };
}

function rounded(points) {
  const toward = ([x, y], [otherX, otherY]) => {
    const length = Math.hypot(otherX - x, otherY - y) || 1;
    const share = Math.min(8, length / 2) / length;
    return `${x + (otherX - x) * share} ${y + (otherY - y) * share}`;
  };
  const corners = points
    .slice(1, -1)
    .map((at, i) => `L${toward(at, points[i])}Q${at.join(" ")} ${toward(at, points[i + 2])}`);
  return `M${points[0].join(" ")}${corners.join("")}L${points.at(-1).join(" ")}`;
}
