// The header, and the cards below it: how the job has ended, why it cannot be shown, or its diagnosis.
// `job` is null until the user has signed in, and has only a state until the first response.
import {
  createDefinitions,
  createElement,
  formatCount,
  formatDuration,
  formatState,
  formatTimestampWithAge,
  getElement,
  hasEnded,
  isRunning,
  redraw,
  setText,
} from "./common.js";

// The diagnosis needs this many samples, which are one second apart.
const MIN_DIAGNOSIS_SAMPLES = 3;

const formatIfNonzero = (number) => (number ? formatCount(number) : null);

function getOperatorFacts(job) {
  const sumOverOperators = (getValue) => job.operators.reduce((sum, operator) => sum + getValue(operator), 0);
  const advice = job.recommendedWorkers === null ? "" : `, ${job.recommendedWorkers} advised`;
  return [
    ["Workers", isRunning(job) ? job.workers.length + advice : null],
    ["Rescales", formatIfNonzero(job.rescales)],
    ["Rows read", formatCount(sumOverOperators((operator) => (operator.inputs.length ? 0 : operator.rowsIn)))],
    ["Backlog", isRunning(job) && formatIfNonzero(job.trend.at(-1)?.backlog)],
    ["Late", formatIfNonzero(sumOverOperators((operator) => operator.lateRows))],
    ["Bad", formatIfNonzero(sumOverOperators((operator) => operator.badRows))],
    ["Shed", formatIfNonzero(job.shedRows)],
  ];
}

function getFacts(job) {
  const durationMs = Math.round(((job.ended ?? job.now) - job.started) / 1000) * 1000;
  return [
    [job.ended ? "Ran for" : "Uptime", !job.requestError && formatDuration(durationMs)],
    ...(job.operators ? getOperatorFacts(job) : []),
    ["Restarts", String(job.restarts)],
  ];
}

export function drawHeader(job) {
  document.title = job?.name ? `${job.name} · Tailrace` : "Tailrace";
  setText(getElement("name"), job?.name ?? "");
  setText(getElement("state"), job ? formatState(job.state) : "");
  getElement("state").className = `pill ${job?.state.toLowerCase() ?? ""}`;
  if (!job) getElement("jobs").hidden = true;
  redraw(getElement("facts"), ...createDefinitions(job?.id ? getFacts(job) : []));
}

const createCard = (level, title, ...children) =>
  createElement("div", `finding ${level}`, createElement("strong", "", title), ...children);
const createText = (...children) => createElement("p", "", ...children);
const createCode = (text) => createElement("code", "", text);

function createFindingCard({ level, kind, text, remedy, statement }) {
  const remedyParts = statement ? [remedy.slice(0, -statement.length), createCode(statement)] : [remedy];
  return createCard(level, kind.replace("-", " "), createText(text), createElement("p", "faint", ...remedyParts));
}

function createOutcomeCard(job) {
  const verb = { FINISHED: "reached the end of its input", CANCELED: "was stopped", FAILED: "failed" }[job.state];
  return createCard(
    job.state === "FAILED" ? "error" : "note",
    formatState(job.state),
    createText(`The job ${verb}${job.ended ? ` at ${formatTimestampWithAge(job.ended)}` : ""}.`),
    job.state === "FAILED" && job.error ? createElement("pre", "", job.error) : null,
    job.savepoint ? createText("Its last savepoint is ", createCode(job.savepoint)) : null,
  );
}

function createRequestErrorCard(job) {
  const reason =
    job.state === "UNREACHABLE" ? "The job does not answer. Its process may have been killed." : job.requestError;
  return createCard(
    "error",
    formatState(job.state),
    createText(reason),
    job.now ? createElement("p", "faint", `Its last response was at ${formatTimestampWithAge(job.now)}.`) : null,
  );
}

function createCards(job) {
  if (job.requestError) return [createRequestErrorCard(job)];
  if (hasEnded(job)) return [createOutcomeCard(job)];
  const cards = (job.findings ?? []).map(createFindingCard),
    lastError = job.error ?? job.failures?.at(-1)?.text;
  if (lastError && (job.state === "RESTARTING" || job.findings.some((finding) => finding.kind === "restarts")))
    cards.unshift(createCard("error", "Last failure", createElement("pre", "", lastError)));
  if (cards.length) return cards;
  return isRunning(job) && job.trend?.length >= MIN_DIAGNOSIS_SAMPLES
    ? [createCard("well", "Diagnosis", createText("No problem found."))]
    : [createCard("note", "Diagnosis", createText("The job is starting."))];
}

export const drawFindings = (job) => redraw(getElement("findings"), ...(job ? createCards(job) : []));
