// Places a graph in rows, from the top down. A long edge gets a point of its own in each row that it
// passes, so that it goes round the nodes.

const GAP = 10;
const SWEEPS = 12;

const mean = (numbers) => numbers.reduce((sum, each) => sum + each, 0) / numbers.length;

// Each node after all that lead to it, but for the edges that close a loop.
function inOrder(nodes, edges) {
  const [seen, order] = [new Set(), []];
  const visit = (node) => {
    if (seen.has(node)) return;
    seen.add(node);
    edges.filter(({ from }) => from === node).forEach(({ to }) => visit(to));
    order.unshift(node);
  };
  nodes.forEach(visit);
  return order;
}

// Moves each point towards its neighbours. Points that would overlap move as one block.
function settle(row, neighboursOf) {
  for (const point of row)
    point.wish = neighboursOf(point).length ? mean(neighboursOf(point).map(({ x }) => x)) : point.x;
  row.sort((one, other) => one.wish - other.wish);
  const blocks = [];
  const leftOf = (block) => mean(block.map(({ wish, offset }) => wish - offset));
  let offset = 0;
  for (const point of row) {
    point.offset = offset + point.width / 2;
    offset += point.width + GAP;
    blocks.push([point]);
    while (blocks.length > 1 && leftOf(blocks.at(-2)) > leftOf(blocks.at(-1)))
      blocks.at(-2).push(...blocks.pop());
  }
  for (const block of blocks) for (const point of block) point.x = leftOf(block) + point.offset;
}

// Gives each node's `x`, `row` and `width`, and each edge's `points` from its upper end to its lower.
export function layOut({ nodes, edges }, widthOf) {
  const rows = [];
  const pointIn = (row, more) => {
    const point = { row, x: 0, width: 0, above: [], below: [], ...more };
    (rows[row] ??= []).push(point);
    return point;
  };
  const placed = new Map();
  for (const name of inOrder(nodes, edges)) {
    const before = edges.filter(({ from, to }) => to === name && placed.has(from));
    const row = Math.max(-1, ...before.map(({ from }) => placed.get(from).row)) + 1;
    placed.set(name, pointIn(row, { name, width: widthOf(name) }));
  }
  const routes = edges
    .filter(({ from, to }) => from !== to)
    .map((edge) => {
      const [upper, lower] = [placed.get(edge.from), placed.get(edge.to)].sort(
        (one, other) => one.row - other.row,
      );
      const points = [upper];
      for (let row = upper.row + 1; row <= lower.row; row++) {
        const point = row === lower.row ? lower : pointIn(row);
        point.above.push(points.at(-1));
        points.at(-1).below.push(point);
        points.push(point);
      }
      // They all make for one vertical line.
      points.slice(1, -1).forEach((point, _, line) => (point.line = line));
      return { ...edge, points, isUpward: upper.name === edge.to };
    });
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    rows.forEach((row) => settle(row, ({ above }) => above));
    rows.toReversed().forEach((row) => settle(row, ({ above, below }) => [...above, ...below]));
  }
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    rows.forEach((row) => settle(row, ({ line, above, below }) => line ?? [...above, ...below]));
  }
  const all = rows.flat();
  const left = Math.min(...all.map(({ x, width }) => x - width / 2));
  const right = Math.max(...all.map(({ x, width }) => x + width / 2));
  return { nodes: [...placed.values()], routes, left, width: right - left, rows: rows.length };
}
