// The panels of the selected operator, the workers, the checkpoints and the failures.
import {
  createDefinitions,
  createElement,
  formatAge,
  formatBytes,
  formatCount,
  formatDuration,
  formatPercent,
  formatRate,
  formatTimestamp,
  formatTimestampWithAge,
  getElement,
  getServerTime,
  hasEnded,
  isRunning,
  redraw,
  setStyle,
  setTitle,
} from "./common.js";

const createFill = (color, share) => setStyle(createElement("i", color), { "--share": share, "--load": share });
const createBar = (name, value, ...fills) => [
  setTitle(createElement("span", "cut", name), name),
  createElement("div", "track", ...fills),
  createElement("span", "faint", value),
];
const createHeading = (title, note = "") =>
  createElement("h2", "", createElement("div", "", title), createElement("span", "faint", note));
const createNote = (text) => createElement("p", "faint", text);

// Pairs of a name and a time or a path, one to a line. A pair without a value is omitted.
const createDetails = (pairs) => createElement("dl", "details", ...createDefinitions(pairs));

function createSkewBars(operator) {
  const maxRate = Math.max(...operator.workers.map((worker) => worker.inPerSecond));
  const skew =
    maxRate && operator.workers.length > 1
      ? `, skew ${((maxRate * operator.workers.length) / operator.inPerSecond).toFixed(1)}×`
      : "";
  const bars = operator.workers.flatMap((worker) =>
    createBar(
      `worker ${worker.index}`,
      formatRate(worker.inPerSecond),
      createFill("blue", worker.inPerSecond / (maxRate || 1)),
    ),
  );
  return [createElement("h3", "", `Rows in, by worker${skew}`), createElement("div", "bars", ...bars)];
}

function createHotKeyBars(operator) {
  if (operator.keys === null) return [];
  const bars = operator.hotKeys.flatMap((hot) =>
    createBar(hot.key, formatPercent(hot.share), createFill("violet", hot.share)),
  );
  return [
    createElement("h3", "cut", `Most frequent keys: ${operator.keys}`),
    bars.length ? createElement("div", "bars", ...bars) : createNote("None stands out."),
  ];
}

export function drawOperator(job, operator) {
  const missingWatermark = operator.hasWatermark && isRunning(job) ? "none" : null;
  redraw(
    getElement("operator"),
    createHeading(operator.label),
    createElement("pre", "", operator.detail),
    createElement(
      "dl",
      "figures",
      ...createDefinitions([
        ["Rows in", formatCount(operator.rowsIn)],
        ["Rows out", operator.kind === "Sink" ? null : formatCount(operator.rowsOut)],
        ["State entries", operator.stateEntries ? formatCount(operator.stateEntries) : null],
        ["Backlog", operator.backlogRows === null ? null : formatCount(operator.backlogRows)],
        ["Late", operator.lateRows ? formatCount(operator.lateRows) : null],
        ["Left to read", operator.bytesLeft ? formatBytes(operator.bytesLeft) : null],
      ]),
    ),
    createDetails([
      ["Watermark", operator.watermark === null ? missingWatermark : formatTimestampWithAge(operator.watermark)],
    ]),
    ...(isRunning(job) ? [...createSkewBars(operator), ...createHotKeyBars(operator)] : []),
  );
}

export function drawWorkers(job) {
  const bars = job.workers.flatMap((worker) => {
    const backPressureText = worker.backPressured >= 0.005 ? ` + ${formatPercent(worker.backPressured)}` : "";
    return createBar(
      `worker ${worker.index}`,
      formatPercent(worker.busy) + backPressureText,
      createFill("loaded", worker.busy),
      createFill("violet", worker.backPressured),
    );
  });
  redraw(
    getElement("workers"),
    createHeading("Workers", "busy + back-pressured"),
    bars.length
      ? createElement("div", "bars", ...bars)
      : createNote(job.requestError ? "Unknown." : "None is running in this process."),
  );
}

function describeNextCheckpoint(job) {
  if (!job.checkpointing || !isRunning(job)) return [];
  const { isPeriodic, next, pendingSince } = job.checkpointing;
  if (pendingSince) return [["In progress since", formatTimestampWithAge(pendingSince)]];
  if (!isPeriodic) return [["Next", "only at a stop or on request"]];
  return [["Next", next && formatTimestampWithAge(Math.max(next, getServerTime()))]];
}

function createCheckpointColumn(checkpoint, maxDuration) {
  const outcome = checkpoint.failed ? "failed" : `checkpoint ${checkpoint.id}, ${formatBytes(checkpoint.newBytes)}`;
  return setTitle(
    createFill(checkpoint.failed ? "red" : "green", checkpoint.duration / maxDuration),
    `${formatTimestamp(checkpoint.at)}: ${outcome}, ${formatDuration(checkpoint.duration)}`,
  );
}

function describeMissingCheckpoints(job) {
  if (!job.checkpointing) return "This job takes none. To take them, set execution.checkpointing.dir.";
  return hasEnded(job) ? "None was taken." : "None has been taken yet.";
}

export function drawCheckpoints(job) {
  const maxDuration = Math.max(1, ...job.checkpoints.map((each) => each.duration)),
    columns = job.checkpoints.map((each) => createCheckpointColumn(each, maxDuration)),
    latest = job.checkpoints.findLast((each) => !each.failed);
  const figures = latest && [
    ["Took", formatDuration(latest.duration)],
    ["Size", formatBytes(latest.bytes)],
    ["Written", formatBytes(latest.newBytes)],
  ];
  redraw(
    getElement("checkpoints"),
    createHeading("Checkpoints", columns.length ? `the longest took ${formatDuration(maxDuration)}` : ""),
    columns.length ? createElement("div", "columns", ...columns) : createNote(describeMissingCheckpoints(job)),
    createDetails(latest ? [[`Latest, #${latest.id}`, formatTimestampWithAge(latest.at)]] : []),
    createElement("dl", "figures", ...createDefinitions(figures ?? [])),
    createDetails(describeNextCheckpoint(job)),
    createDetails([[job.savepointAt ? `Savepoint, ${formatAge(job.savepointAt)}` : "Savepoint", job.savepoint]]),
  );
}

export function drawFailures(job) {
  getElement("failures").hidden = !job.failures.length;
  const entries = job.failures
    .toReversed()
    .flatMap(({ at, text }) => [createElement("h3", "", formatTimestampWithAge(at)), createElement("pre", "", text)]);
  redraw(getElement("failures"), createHeading("Failures"), ...entries);
}
