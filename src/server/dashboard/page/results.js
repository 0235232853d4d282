// The rows that reach a sink, from a stream of server-sent events. Rows that arrive while it is closed are missed.
import {
  HttpError,
  createElement,
  fetchApi,
  formatCount,
  formatTime,
  getElement,
  getSelected,
  getServerTime,
  hasEnded,
  redraw,
  setChoices,
  setSelected,
  setText,
  sleep,
} from "./common.js";

const MAX_ROWS = 200,
  MAX_ROWS_PER_SECOND = 200,
  RECONNECT_DELAY_MS = 1000;
const COLORS = { "+I": "green", "-U": "amber", "+U": "blue", "-D": "red" };
const NUMERIC = /^(TINYINT|SMALLINT|INT|BIGINT|DECIMAL|FLOAT|DOUBLE)\b/;

const head = document.querySelector("#results thead"),
  body = document.querySelector("#results tbody");
let shownJob = null,
  feed = null; // What the card shows: one table of one job, under one condition. See createFeed.

// A BIGINT or a DECIMAL may have more digits than a JavaScript number.
const keepDigits = (key, value, context) =>
  typeof value === "number" && context ? JSON.rawJSON(context.source) : value;

async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const match = /^(?:event: (\w+)\n)?data: (.*)$/s.exec(block);
      if (match) yield [match[1] ?? "row", JSON.parse(match[2], keepDigits)];
    }
  }
}

const getAlignment = (column) => (NUMERIC.test(column.type) ? "number" : "");

function showColumns(columns) {
  redraw(
    head,
    createElement(
      "tr",
      "",
      createElement("th"),
      ...columns.map((column) =>
        createElement("th", getAlignment(column), column.name, createElement("small", "", column.type)),
      ),
    ),
  );
}

function showRow(columns, change) {
  const cells = columns.map((column) => {
    const value = change.row[column.name] ?? null;
    if (value === null) return createElement("td", `faint ${getAlignment(column)}`, "NULL");
    return createElement("td", getAlignment(column), typeof value === "string" ? value : JSON.stringify(value));
  });
  body.prepend(createElement("tr", "", createElement("td", COLORS[change.op], change.op), ...cells));
  body.children[MAX_ROWS]?.remove();
}

function showError(text) {
  setText(getElement("results-error"), text);
  getElement("results-error").hidden = !text;
}

// ---- The note above the rows ----

const getSinks = (job) => job.operators.filter((operator) => operator.kind === "Sink");
const getTableSinks = () => getSinks(shownJob).filter((sink) => sink.table === feed.table);
const countWrittenRows = () => getTableSinks().reduce((sum, sink) => sum + sink.rowsIn, 0);

// Follows the inputs of `operator`, which has emitted no row, to the operator at which the rows end.
function explainMissingOutput(operator) {
  if (!operator.inputs.length && !operator.rowsIn) return `'${operator.label}' has read no row.`;
  const emptyInput = operator.inputs
    .map((input) => shownJob.operators.find((each) => each.id === input.id))
    .find((input) => !input.rowsOut);
  if (emptyInput) return explainMissingOutput(emptyInput);
  const waitsForWatermark = operator.hasWatermark && operator.stateEntries > 0;
  const reason = waitsForWatermark ? " It may be waiting for the watermark, as a window does." : "";
  return `'${operator.label}' has received ${formatCount(operator.rowsIn)} rows and emitted none.${reason}`;
}

function explainEmptyResult() {
  const writtenCount = countWrittenRows(),
    since = formatTime(feed.startedAt);
  if (!writtenCount) return `The job has written no row here. ${explainMissingOutput(getTableSinks()[0])}`;
  if (feed.where && writtenCount > feed.initialWrittenCount) return `No row since ${since} matches ${feed.where}.`;
  return `No row since ${since}. Only new rows are shown; the job has written ${formatCount(writtenCount)} so far.`;
}

function describeRows() {
  const rows = `rows${feed.where ? ` where ${feed.where}` : ""} since ${formatTime(feed.startedAt)}`;
  if (feed.isSample) return `A sample of the ${rows}.`;
  if (feed.rowCount === 1) return `The only ${rows.replace("rows", "row")}.`;
  return `${feed.rowCount > MAX_ROWS ? `The latest ${MAX_ROWS} of` : "All"} ${feed.rowCount} ${rows}.`;
}

function drawNote() {
  const sentences = [
    feed.isPaused && "Paused.",
    getElement("where").value.trim() !== feed.where && "The edited condition is not applied yet.",
    !feed.isRejected && (feed.rowCount ? describeRows() : feed.startedAt ? explainEmptyResult() : null),
    !feed.startedAt && hasEnded(shownJob) && "The job has ended, and its rows are not kept here.",
  ];
  setText(getElement("results-note"), sentences.filter(Boolean).join(" "));
  setText(getElement("pause"), feed.isPaused ? "Resume" : "Pause");
}

// ---- The stream ----

// Returns whether the stream has delivered every row up to the end of the job.
async function readStream(signal) {
  const { jobId, table, where } = feed;
  const query = new URLSearchParams({ table, "max-rate": MAX_ROWS_PER_SECOND, ...(where && { where }) });
  let columns = [];
  for await (const [name, data] of readEvents(await fetchApi(`jobs/${jobId}/results?${query}`, { signal }))) {
    signal.throwIfAborted();
    if (name === "columns") {
      showColumns((columns = data));
      showError("");
      feed.startedAt ??= getServerTime();
      drawNote();
    }
    if (name === "row") {
      showRow(columns, data);
      if (++feed.rowCount <= MAX_ROWS) drawNote();
    }
    if (name === "failed") throw new HttpError(400, data.reason);
    if (name === "end") return true;
  }
  return false;
}

// At most one stream is open, and a new one opens at most once in RECONNECT_DELAY_MS.
async function openStreamIfIdle() {
  if (!feed || feed.controller || feed.isPaused || feed.isRejected || document.hidden || hasEnded(shownJob)) return;
  const opened = feed;
  opened.controller = new AbortController();
  let isComplete = false;
  try {
    isComplete = await readStream(opened.controller.signal);
  } catch (error) {
    opened.isRejected = error.status === 400;
    if (opened === feed && error instanceof HttpError) showError(error.message);
  }
  opened.isSample ||= opened.startedAt !== null && !isComplete;
  if (opened === feed) drawNote();
  await sleep(RECONNECT_DELAY_MS);
  opened.controller = null;
  openStreamIfIdle();
}

export const releaseConnection = () => feed?.controller?.abort();

function closeFeed() {
  releaseConnection();
  feed = null;
}

function createFeed(jobId, table, where) {
  closeFeed();
  feed = { jobId, table, where, rowCount: 0, startedAt: null, isPaused: false, isSample: false, isRejected: false };
  feed.initialWrittenCount = countWrittenRows();
  getElement("table").value = table;
  getElement("where").value = where;
  head.replaceChildren();
  body.replaceChildren();
  showError("");
}

export function followResults(job) {
  if (shownJob && hasEnded(shownJob) && job && !hasEnded(job)) closeFeed(); // RESTART JOB: its first rows were missed.
  shownJob = job;
  if (!job?.operators) return closeFeed();
  const tables = [...new Set(getSinks(job).map((sink) => sink.table))];
  setChoices(
    getElement("table"),
    tables.map((table) => [table, table]),
  );
  const table = tables.includes(getSelected("table")) ? getSelected("table") : tables[0],
    where = getSelected("where") ?? "";
  if (job.id !== feed?.jobId || table !== feed.table || where !== feed.where) createFeed(job.id, table, where);
  drawNote();
  openStreamIfIdle();
}

function applyCondition() {
  closeFeed();
  setSelected({ where: getElement("where").value.trim() });
}

getElement("filter").addEventListener("submit", (event) => {
  event.preventDefault();
  applyCondition();
});
getElement("where").addEventListener("input", drawNote);
// A condition refers to the columns of one table.
getElement("table").addEventListener("change", ({ target }) => setSelected({ table: target.value, where: null }));
getElement("pause").addEventListener("click", () => {
  if (feed.isPaused && getElement("where").value.trim() !== feed.where) return applyCondition();
  feed.isPaused = !feed.isPaused;
  if (feed.isPaused) releaseConnection();
  followResults(shownJob);
});
document.addEventListener("visibilitychange", () => (document.hidden ? releaseConnection() : openStreamIfIdle()));
