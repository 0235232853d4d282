// Polls one job once a second, and redraws each panel. With `?job=ID` the page shows that job and lists no others.
import { drawCharts } from "./chart.js";
import {
  fetchApi,
  formatState,
  getElement,
  getSelected,
  hasEnded,
  setChoices,
  setSelected,
  setServerTime,
  sleep,
} from "./common.js";
import { drawControls } from "./controls.js";
import { drawOperators } from "./graph.js";
import { drawCheckpoints, drawFailures, drawOperator, drawWorkers } from "./panels.js";
import { followResults, releaseConnection } from "./results.js";
import { drawFindings, drawHeader } from "./status.js";

const REFRESH_MS = 1000;
const ERROR_STATES = { 403: "FORBIDDEN", 404: "UNKNOWN" };

const fixedJobId = new URLSearchParams(location.search).get("job");
// The process delays its exit until each observer has read the final state.
const observerId = 1 + crypto.getRandomValues(new Uint32Array(1))[0];
let job = null,
  refreshCount = 0;

// Until the user selects one: the operator that the diagnosis names, else one that has keys, else the source.
function getShownOperator() {
  const findById = (id) => job.operators.find((operator) => String(operator.id) === String(id));
  return (
    findById(getSelected("operator")) ??
    findById(job.findings.find((finding) => finding.operator !== null)?.operator) ??
    job.operators.find((operator) => operator.keys !== null) ??
    job.operators[0]
  );
}

function draw() {
  document.querySelector("main").hidden = !job?.operators;
  for (const drawPanel of [drawHeader, drawFindings, drawControls, followResults]) drawPanel(job);
  if (!job?.operators) return;
  for (const drawPanel of [drawCharts, drawWorkers, drawCheckpoints, drawFailures]) drawPanel(job);
  const operator = getShownOperator();
  drawOperator(job, operator);
  drawOperators(job, operator.id);
}

// Until the user selects a job: the current one until its end has been shown, and then one that is running.
async function fetchSelectedJobId() {
  const { jobs } = await (await fetchApi("jobs/overview")).json();
  const findById = (id) => jobs.find((each) => each.jid === id);
  const selected =
    findById(getSelected("job")) ??
    findById(job && !hasEnded(job) ? job.id : null) ??
    jobs.find((each) => each["end-time"] < 0) ??
    jobs[0];
  setChoices(
    getElement("jobs"),
    jobs.map((each) => [each.jid, `${each.name} (${formatState(each.state).toLowerCase()})`]),
  );
  getElement("jobs").value = selected?.jid;
  return selected?.jid;
}

// A job without a process has no operators in its response, so the last known ones are kept.
async function fetchJob() {
  const id = fixedJobId ?? (await fetchSelectedJobId());
  if (!id) return { state: "INITIALIZING" };
  const response = await (await fetchApi(`jobs/${encodeURIComponent(id)}/live?observer=${observerId}`)).json();
  setServerTime(response.now);
  return { ...(response.id === job?.id && job), requestError: null, findings: [], workers: [], ...response };
}

// The process of a job that has ended is expected to exit, so such a job keeps its state.
function getJobAfterError(error) {
  if (error.status === 401) return null;
  if (job && hasEnded(job)) return job;
  const state = ERROR_STATES[error.status] ?? "UNREACHABLE";
  return { ...job, state, requestError: error.message, findings: [], workers: [] };
}

async function refresh({ hasNewToken = false } = {}) {
  const refreshIndex = ++refreshCount;
  // A browser opens at most six connections to a server, and the result streams of other tabs may hold all of them.
  const timer = setTimeout(releaseConnection, REFRESH_MS);
  const nextJob = await fetchJob().catch(getJobAfterError);
  clearTimeout(timer);
  if (hasNewToken) getElement("wrong-token").hidden = nextJob !== null;
  if (refreshIndex !== refreshCount) return;
  job = nextJob;
  getElement("sign-in").hidden = job !== null;
  draw();
}

getElement("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", getElement("token").value.replace(/[^!-~]/g, ""));
  getElement("token").value = "";
  refresh({ hasNewToken: true });
});
getElement("jobs").addEventListener("change", () => {
  setSelected({ job: getElement("jobs").value, operator: null, table: null, where: null });
  refresh();
});
addEventListener("resize", draw);
addEventListener("hashchange", draw);

for (;;) {
  await refresh();
  await sleep(REFRESH_MS);
}
