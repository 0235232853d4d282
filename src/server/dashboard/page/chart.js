// The charts of the last minutes. Hovering over one shows that time in all of them.
import {
  createElement,
  createSvgElement,
  formatAge,
  formatBytes,
  formatCount,
  formatDuration,
  formatPercent,
  formatTime,
  formatTimestamp,
  getElement,
  getServerTime,
  isRunning,
  redraw,
} from "./common.js";

const HEIGHT = 104,
  PLOT_TOP = 8,
  PLOT_BOTTOM = 86,
  AXIS_WIDTH = 46,
  MIN_SPAN_MS = 30000,
  MAX_GAP_MS = 10000,
  MAX_CURRENT_AGE_MS = 5000;

const hasSeries = (trend, key) => trend.some((point) => point[key] !== null);

function selectCharts({ trend, operators }) {
  const throughput = [
    ["read", "blue", "read"],
    ["written", "violet", "written"],
  ];
  if (trend.some((point) => point.shed > 0)) throughput.push(["shed", "red", "shed"]);
  const lag = { title: "Watermark lag", format: formatDuration, series: [["lag", "amber", "behind the clock"]] };
  const backlog = { title: "Backlog", format: formatCount, series: [["backlog", "amber", "rows unread"]] };
  const busy = { title: "Load", format: formatPercent, top: 1, series: [["busy", "amber", "of the workers' time"]] };
  const progress = [
    ...(hasSeries(trend, "lag") || operators.some((operator) => operator.hasWatermark) ? [lag] : []),
    ...(hasSeries(trend, "backlog") ? [backlog] : []),
  ];
  return [
    { title: "Rows a second", format: formatCount, series: throughput },
    ...(progress.length ? progress : [busy]),
    { title: "Latency, source to sink", format: formatDuration, series: [["latency", "green", "99th percentile"]] },
    { title: "State", format: formatBytes, series: [["state", "violet", "in memory"]] },
  ];
}

// A line that stays at zero gets an axis of whole numbers.
function roundUp(value) {
  if (!value) return 2;
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}

// Segments of consecutive points that have a value. Short gaps, as between two windows, are bridged.
// A single point is duplicated, so that it shows as a dot.
function splitIntoSegments(trend, key) {
  const segments = [[]];
  for (const point of trend.filter((each) => each[key] !== null)) {
    if (point.at - segments.at(-1).at(-1)?.at > MAX_GAP_MS) segments.push([]);
    segments.at(-1).push(point);
  }
  return segments
    .filter((segment) => segment.length)
    .map((segment) => (segment.length > 1 ? segment : [segment[0], segment[0]]));
}

function getTimeRange(trend) {
  const last = trend.at(-1)?.at ?? Date.now();
  return [Math.min(trend[0]?.at ?? last, last - MIN_SPAN_MS), last];
}

function plotChart(chart, trend, width, hovered) {
  const [first, last] = getTimeRange(trend);
  const top =
    chart.top ?? roundUp(Math.max(0, ...chart.series.flatMap(([key]) => trend.map((point) => point[key] ?? 0))));
  const x = (at) => (AXIS_WIDTH + ((at - first) / (last - first)) * (width - AXIS_WIDTH)).toFixed(1);
  const y = (value) => (PLOT_BOTTOM - (value / top) * (PLOT_BOTTOM - PLOT_TOP)).toFixed(1);
  const parts = [0, top / 2, top].flatMap((value) => [
    createSvgElement("line", { x1: AXIS_WIDTH, x2: width, y1: y(value), y2: y(value) }),
    createSvgElement(
      "text",
      { x: AXIS_WIDTH - 7, y: Number(y(value)) + 3.5, "text-anchor": "end" },
      value ? chart.format(value) : "0",
    ),
  ]);
  parts.push(createSvgElement("text", { x: AXIS_WIDTH, y: HEIGHT - 2 }, formatTime(first)));
  parts.push(createSvgElement("text", { x: width, y: HEIGHT - 2, "text-anchor": "end" }, formatTime(last)));
  for (const [key, color] of chart.series) {
    for (const segment of splitIntoSegments(trend, key)) {
      const line = `M${segment.map((point) => `${x(point.at)},${y(point[key])}`).join("L")}`;
      parts.push(
        createSvgElement("path", { class: `area ${color}`, d: `${line}V${PLOT_BOTTOM}H${x(segment[0].at)}Z` }),
      );
      parts.push(createSvgElement("path", { class: `stroke ${color}`, d: line }));
    }
  }
  if (hovered)
    parts.push(
      createSvgElement("line", {
        class: "pointer",
        x1: x(hovered.at),
        x2: x(hovered.at),
        y1: PLOT_TOP,
        y2: PLOT_BOTTOM,
      }),
    );
  return parts;
}

let shownJob = null,
  pointerFraction = null;

function findHoveredPoint(trend) {
  if (pointerFraction === null || !trend.length) return null;
  const [first, last] = getTimeRange(trend),
    at = first + pointerFraction * (last - first);
  return trend.reduce((best, point) => (Math.abs(point.at - at) < Math.abs(best.at - at) ? point : best));
}

function createCard() {
  const drawing = createSvgElement("svg", { role: "img" });
  drawing.addEventListener("pointermove", (event) => {
    const box = drawing.getBoundingClientRect();
    pointerFraction = (event.clientX - box.left - AXIS_WIDTH) / (box.width - AXIS_WIDTH);
    drawCharts(shownJob);
  });
  drawing.addEventListener("pointerleave", () => {
    pointerFraction = null;
    drawCharts(shownJob);
  });
  return createElement("div", "card chart", createElement("h2"), createElement("div", "readings"), drawing);
}

// Without a current value, a reading is a dash. That of a single series adds its last value and the age of that.
function createReading(chart, [key, color, name], trend, point) {
  const value = point?.[key] ?? null,
    lastKnown = value === null && chart.series.length === 1 ? trend.findLast((each) => each[key] !== null) : null;
  const showsLastKnown = lastKnown && (!point || point === trend.at(-1));
  return createElement(
    "span",
    color,
    createElement("b", "", value === null ? "–" : chart.format(value)),
    showsLastKnown
      ? createElement("small", "faint", `was ${chart.format(lastKnown[key])}, ${formatAge(lastKnown.at)}`)
      : createElement("small", "", name),
  );
}

export function drawCharts(job) {
  shownJob = job;
  const { trend } = job,
    charts = selectCharts(job),
    hovered = findHoveredPoint(trend),
    parent = getElement("charts");
  const current = isRunning(job) && getServerTime() - trend.at(-1)?.at < MAX_CURRENT_AGE_MS ? trend.at(-1) : null;
  if (parent.children.length !== charts.length) parent.replaceChildren(...charts.map(createCard));
  charts.forEach((chart, i) => {
    const [heading, readings, drawing] = parent.children[i].children;
    redraw(heading, hovered ? formatTimestamp(hovered.at) : chart.title);
    redraw(readings, ...chart.series.map((series) => createReading(chart, series, trend, hovered ?? current)));
    drawing.setAttribute("aria-label", chart.title);
    redraw(drawing, ...plotChart(chart, trend, drawing.getBoundingClientRect().width, hovered));
  });
}
