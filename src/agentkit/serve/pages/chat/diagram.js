// The graph as a drawing, with the path of the latest turn marked.

import { layOut } from "./layout.js";
import { html, svg } from "./lit.js";

const [START, END] = ["__start__", "__end__"];
const [ROW, NODE, MARGIN, CHARACTER] = [44, 22, 4, 6.7];

const labelOf = (name) => (name === START ? "start" : name === END ? "end" : name);
const layouts = new WeakMap();

// Back along the edges from the last step, since messages that were answered during a wait lie in between.
function latestPath({ nodes, edges }, spans, isRunning) {
  const leads = (from, to) => edges.some((edge) => edge.from === from && edge.to === to);
  const steps = spans.filter(({ kind, node }) => kind === "node" && nodes.includes(node));
  const path = [];
  for (const { node } of steps.toReversed()) {
    if (!path.length || leads(node, path[0])) path.unshift(node);
    if (leads(START, path[0])) break;
  }
  if (!path.length) return path;
  const hasEnded = !isRunning && steps.at(-1).status === "done" && leads(path.at(-1), END);
  return [START, ...path, ...(hasEnded ? [END] : [])];
}

// Edges that meet at a node are spread along its side, in the order of where they go.
function portOf(node, other, side) {
  const sorted = [...new Set(node[side])].sort((one, next) => one.x - next.x);
  return (
    node.x +
    (sorted.indexOf(other) - (sorted.length - 1) / 2) * Math.min(14, node.width / (sorted.length + 1))
  );
}

function curveOf({ points, isUpward }) {
  // An edge that goes back must not hide the one that came.
  const shift = isUpward ? 7 : 0;
  const steps = points.slice(1).map((lower, place) => {
    const upper = points[place];
    const [from, to] = [portOf(upper, lower, "below") + shift, portOf(lower, upper, "above") + shift];
    const [top, bottom] = [upper.row * ROW + NODE, lower.row * ROW];
    const middle = (top + bottom) / 2;
    return `${place ? "L" : "M"}${from} ${top} C${from} ${middle} ${to} ${middle - 4} ${to} ${bottom}`;
  });
  return steps.join(" ");
}

export function diagram(graph, spans, isRunning) {
  if (!layouts.has(graph))
    layouts.set(
      graph,
      layOut(graph, (name) => labelOf(name).length * CHARACTER + 14),
    );
  const { nodes, routes, left, width, rows } = layouts.get(graph);
  const path = latestPath(graph, spans, isRunning);
  const isTaken = ({ from, to }) => path.some((name, place) => name === from && path[place + 1] === to);
  const edge = (route) => {
    const arrow = `url(#arrow${isTaken(route) ? "-taken" : ""})`;
    return svg`<path class="edge ${route.is_conditional ? "conditional" : ""} ${isTaken(route) ? "taken" : ""}"
      d=${curveOf(route)} marker-start=${route.isUpward ? arrow : "none"} marker-end=${route.isUpward ? "none" : arrow} />`;
  };
  const node = ({ name, x, row, width }) =>
    svg`<g class="node ${path.includes(name) ? "taken" : ""}" transform="translate(${x} ${row * ROW})">
      <rect x=${-width / 2} width=${width} height=${NODE} rx=${name === labelOf(name) ? 5 : NODE / 2} />
      <text y=${NODE / 2}>${labelOf(name)}</text>
    </g>`;
  const marker = (id) =>
    svg`<marker id=${id} viewBox="0 0 6 6" refX="6" refY="3" markerWidth="6" markerHeight="6"
      markerUnits="userSpaceOnUse" orient="auto-start-reverse"><path d="M0 0 6 3 0 6z" /></marker>`;
  const size = [width + 2 * MARGIN, (rows - 1) * ROW + NODE + 2 * MARGIN];
  return html`<svg
      id="diagram"
      role="img"
      aria-label="The graph's nodes and edges"
      aria-describedby="path"
      width=${size[0]}
      viewBox="${left - MARGIN} ${-MARGIN} ${size.join(" ")}"
    >
      ${["arrow", "arrow-taken"].map(marker)}
      ${routes.toSorted((one, other) => isTaken(one) - isTaken(other)).map(edge)} ${nodes.map(node)}
    </svg>
    <p id="path" class="muted">
      ${path.length ? `Latest turn: ${path.map(labelOf).join(" → ")}` : "The path of the latest turn shows here."}
    </p>`;
}
