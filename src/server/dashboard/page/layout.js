// A layered layout of the job graph. A chain is a run of operators without a fork, a merge or an exchange, and is drawn
// from top to bottom. Chains are in columns, and rows flow between them from left to right.

export const OPERATOR_WIDTH = 272;
const OPERATOR_GAP = 12,
  CHAIN_GAP = 26,
  COLUMN_GAP = 104,
  MARGIN = 18,
  ORDERING_PASSES = 4;

const getSum = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

function createChain(columns, column) {
  const chain = { column, operators: [], inputs: [], outputs: [], y: 0, height: 0 };
  (columns[column] ??= []).push(chain);
  return chain;
}

// An edge that skips columns gets an empty chain in each of them, so that it passes between the operators there.
function connectChains(columns, from, to) {
  const route = [from];
  for (let column = from.column + 1; column < to.column; column++) route.push(createChain(columns, column));
  route.push(to);
  for (let i = 1; i < route.length; i++) {
    route[i - 1].outputs.push(route[i]);
    route[i].inputs.push(route[i - 1]);
  }
  return route;
}

// Operators come after their inputs, so one pass finds each chain's column.
function buildChains(operators) {
  const consumers = Map.groupBy(
    operators.flatMap((operator) => operator.inputs),
    (input) => input.id,
  );
  const chainsByOperator = new Map(),
    columns = [],
    edges = [];
  for (const operator of operators) {
    const { inputs } = operator,
      sources = inputs.map((input) => chainsByOperator.get(input.id));
    const continuesChain = inputs.length === 1 && !inputs[0].exchange && consumers.get(inputs[0].id).length === 1;
    const chain = continuesChain
      ? sources[0]
      : createChain(columns, Math.max(-1, ...sources.map((source) => source.column)) + 1);
    chain.operators.push(operator.id);
    chainsByOperator.set(operator.id, chain);
    inputs.forEach((input, i) => {
      const route = continuesChain ? null : connectChains(columns, sources[i], chain);
      edges.push({ from: input.id, to: operator.id, exchange: input.exchange, route });
    });
  }
  return { columns, edges };
}

const getCenter = (chain) => chain.y + chain.height / 2;

// Sorts a column by the mean center of each chain's neighbors, and moves each chain towards it without overlaps.
function alignColumn(chains, side) {
  for (const chain of chains)
    chain.targetCenter = chain[side].length
      ? getSum(chain[side].map(getCenter)) / chain[side].length
      : getCenter(chain);
  chains.sort((a, b) => a.targetCenter - b.targetCenter);
  let minY = -Infinity;
  for (const chain of chains) {
    chain.y = Math.max(chain.targetCenter - chain.height / 2, minY);
    minY = chain.y + chain.height + CHAIN_GAP;
  }
  const shift = getSum(chains.map((chain) => chain.targetCenter - getCenter(chain))) / chains.length;
  for (const chain of chains) chain.y += shift;
}

function positionChains(columns, heights) {
  const chains = columns.flat();
  for (const chain of chains)
    chain.height = Math.max(0, getSum(chain.operators.map((id) => heights.get(id) + OPERATOR_GAP)) - OPERATOR_GAP);
  for (let pass = 0; pass < ORDERING_PASSES; pass++) {
    for (const column of columns) alignColumn(column, "inputs");
    for (const column of columns.toReversed()) alignColumn(column, "outputs");
  }
  const minY = Math.min(...chains.map((chain) => chain.y));
  for (const chain of chains) {
    chain.x = MARGIN + chain.column * (OPERATOR_WIDTH + COLUMN_GAP);
    chain.y = Math.round(chain.y - minY + MARGIN);
  }
}

// The edges on one side of an operator are spread over its height, in the order of their other ends.
function getPortY(box, edge, edges, getOtherEnd) {
  const sorted = edges.toSorted((a, b) => getOtherEnd(a).y - getOtherEnd(b).y);
  return box.y + (box.height * (sorted.indexOf(edge) + 1)) / (edges.length + 1);
}

function routeEdge(edge, edges, boxes) {
  const from = boxes.get(edge.from),
    to = boxes.get(edge.to);
  if (!edge.route) return { path: `M${to.x + OPERATOR_WIDTH / 2},${from.y + from.height}V${to.y}`, end: to };
  const outgoing = edges.filter((each) => each.from === edge.from),
    incoming = edges.filter((each) => each.to === edge.to);
  const end = { x: to.x, y: getPortY(to, edge, incoming, (each) => each.route.at(-2)) };
  let y = getPortY(from, edge, outgoing, (each) => each.route[1]),
    path = `M${from.x + OPERATOR_WIDTH},${y}`;
  for (const next of [...edge.route.slice(1, -1), end]) {
    // The last part of the gap is straight, for the name of the exchange.
    const startX = next.x - COLUMN_GAP,
      endX = next.x - (edge.exchange ? 40 : 8),
      controlX = (startX + endX) / 2;
    path += `H${startX}C${controlX},${y} ${controlX},${next.y} ${endX},${next.y}H${next.x}`;
    y = next.y;
  }
  return { path, end };
}

// `heights` maps operator IDs to pixels. Returns a box for each ID, an SVG path for each input, and the total size.
export function computeLayout(operators, heights) {
  const { columns, edges } = buildChains(operators),
    boxes = new Map();
  positionChains(columns, heights);
  for (const chain of columns.flat()) {
    let y = chain.y;
    for (const id of chain.operators) {
      boxes.set(id, { x: chain.x, y, height: heights.get(id) });
      y += heights.get(id) + OPERATOR_GAP;
    }
  }
  return {
    boxes,
    edges: edges.map((edge) => ({ ...edge, ...routeEdge(edge, edges, boxes) })),
    width: 2 * MARGIN + columns.length * (OPERATOR_WIDTH + COLUMN_GAP) - COLUMN_GAP,
    height: Math.max(...columns.flat().map((chain) => chain.y + chain.height)) + MARGIN,
  };
}
