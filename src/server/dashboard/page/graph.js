// The job's operators, as a graph or as a list.
import {
  createElement,
  createSvgElement,
  formatBytes,
  formatCount,
  formatPercent,
  formatRate,
  getElement,
  getSelected,
  isRunning,
  redraw,
  setSelected,
  setStyle,
  setText,
} from "./common.js";
import { OPERATOR_WIDTH, computeLayout } from "./layout.js";

const ZOOM_STEP = 1.25,
  MIN_ZOOM = 0.1,
  MIN_DEFAULT_ZOOM = 0.65,
  MAX_ZOOM = 2,
  MIN_GRAPH_WINDOW_WIDTH = 620;
const EXCHANGES = {
  HASH: "by key",
  GLOBAL: "to one",
  BROADCAST: "to all",
  REBALANCE: "in turn",
  CUSTOM: "by number",
};

const viewport = getElement("graph");
let graph = null,
  selectedZoom = null;

function createOperatorButton(operator) {
  const button = createElement(
    "button",
    "step loaded",
    createElement("span", "", operator.label),
    createElement("span", "share"),
    createElement("span", "faint cut", "–"),
    createElement("span", "faint"),
  );
  button.dataset.operator = operator.id;
  return button;
}

function formatThroughput(job, operator) {
  const [input, output] = isRunning(job)
    ? [operator.inPerSecond, operator.outPerSecond].map(formatRate)
    : [operator.rowsIn, operator.rowsOut].map((count) => `${formatCount(count)} rows`);
  if (!operator.inputs.length) return output;
  return operator.kind === "Sink" ? input : `${input} → ${output}`;
}

function updateOperatorButton(button, job, operator, selectedId) {
  const [, share, throughput, state] = button.children,
    hasWarning = job.findings.some((finding) => finding.operator === operator.id && finding.level === "warning");
  setStyle(button, { "--load": isRunning(job) ? operator.busy : 0 });
  setText(share, isRunning(job) ? formatPercent(operator.busy) : "");
  setText(throughput, formatThroughput(job, operator));
  setText(state, isRunning(job) && operator.stateBytes ? formatBytes(operator.stateBytes) : "");
  button.setAttribute("aria-pressed", operator.id === selectedId);
  button.classList.toggle("warned", hasWarning);
  return button;
}

// Labels wrap, so the buttons are measured before they are positioned.
function buildGraph(operators) {
  const buttons = new Map(operators.map((operator) => [operator.id, createOperatorButton(operator)]));
  for (const button of buttons.values()) setStyle(button, { width: `${OPERATOR_WIDTH}px` });
  const canvas = createElement("div", "canvas", ...buttons.values());
  viewport.replaceChildren(canvas);
  const heights = new Map([...buttons].map(([id, button]) => [id, button.offsetHeight]));
  const { boxes, edges, width, height } = computeLayout(operators, heights);
  for (const [id, { x, y }] of boxes) setStyle(buttons.get(id), { left: `${x}px`, top: `${y}px` });
  const drawing = createSvgElement("svg", { width, height });
  for (const edge of edges) {
    edge.element = drawing.appendChild(createSvgElement("path", { d: edge.path }));
    if (edge.exchange in EXCHANGES)
      drawing.append(createSvgElement("text", { x: edge.end.x - 6, y: edge.end.y - 4 }, EXCHANGES[edge.exchange]));
  }
  setStyle(canvas, { width: `${width}px`, height: `${height}px` }).prepend(drawing);
  return { canvas, buttons, edges, width, height };
}

// Leaves a margin for the scroll bar.
const getZoomForWidth = () => Math.min(1, (viewport.offsetWidth - 16) / graph.width);
const getZoom = () => selectedZoom ?? Math.max(MIN_DEFAULT_ZOOM, getZoomForWidth());

function setZoom(zoom) {
  selectedZoom = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, zoom));
  setStyle(graph.canvas, { zoom: selectedZoom });
}

function drawGraph(job, selectedId) {
  const signature = JSON.stringify([job.id, job.operators.map((operator) => [operator.id, operator.label])]),
    isNew = signature !== graph?.signature;
  if (isNew) graph = { signature, ...buildGraph(job.operators) };
  setStyle(graph.canvas, { zoom: getZoom() });
  for (const operator of job.operators) updateOperatorButton(graph.buttons.get(operator.id), job, operator, selectedId);
  const rates = new Map(job.operators.map((operator) => [operator.id, operator.outPerSecond]));
  for (const { element, from, to } of graph.edges) {
    element.classList.toggle("flows", isRunning(job) && rates.get(from) > 0);
    element.classList.toggle("selected", from === selectedId || to === selectedId);
  }
  if (!isNew) return;
  const { offsetLeft, offsetTop } = graph.buttons.get(selectedId);
  viewport.scrollTo(
    (offsetLeft + OPERATOR_WIDTH / 2) * getZoom() - viewport.offsetWidth / 2,
    offsetTop * getZoom() - viewport.offsetHeight / 2,
  );
}

const isListShown = () => (getSelected("view") ?? (innerWidth < MIN_GRAPH_WINDOW_WIDTH ? "list" : "graph")) === "list";

export function drawOperators(job, selectedId) {
  const isList = isListShown();
  viewport.hidden = getElement("zoom").hidden = isList;
  getElement("operator-list").hidden = !isList;
  setText(getElement("view"), isList ? "Graph" : "List");
  if (!isList) return drawGraph(job, selectedId);
  redraw(
    getElement("operator-list"),
    ...job.operators.map((operator) => updateOperatorButton(createOperatorButton(operator), job, operator, selectedId)),
  );
}

viewport.parentElement.addEventListener("click", ({ target }) => {
  const operator = target.closest("[data-operator]")?.dataset.operator;
  if (operator) setSelected({ operator });
});
getElement("view").addEventListener("click", () => setSelected({ view: isListShown() ? "graph" : "list" }));
getElement("zoom-in").addEventListener("click", () => setZoom(getZoom() * ZOOM_STEP));
getElement("zoom-out").addEventListener("click", () => setZoom(getZoom() / ZOOM_STEP));
getElement("zoom-fit").addEventListener("click", () =>
  setZoom(Math.min(getZoomForWidth(), parseFloat(getComputedStyle(viewport).maxHeight) / (graph.height + 4))),
);
