// The dialog that writes a savepoint or stops the job.
import { fetchApi, getElement, hasEnded, sleep } from "./common.js";

const POLL_INTERVAL_MS = 300;

let shownJob = null,
  action = null; // `{ jobId, stopsJob }` of the dialog.

function getSavepointRestriction({ checkpointing }) {
  if (!checkpointing) return "This job takes no checkpoints, so it cannot write a savepoint or resume.";
  if (checkpointing.isPerSlot) return "For a savepoint of a cluster, run: tailrace cluster stop --savepoint DIR";
  return null;
}

function describeAction(job, stopsJob) {
  const restriction = getSavepointRestriction(job);
  if (!stopsJob) return restriction ?? "A savepoint is a complete copy of the job's state. The job keeps running.";
  if (job.checkpointing?.isPerSlot) return `Only this process leaves the cluster. ${restriction}`;
  return restriction ?? "The job takes a last checkpoint, from which it can resume.";
}

function showResult(text, { isError = false } = {}) {
  getElement("dialog-result").textContent = text;
  getElement("dialog-result").classList.toggle("error", isError);
}

function updateDirectoryOption() {
  getElement("directory-option").hidden = getElement("directory").disabled = !getElement("writes-savepoint").checked;
}

function openDialog(stopsJob) {
  action = { jobId: shownJob.id, stopsJob };
  const allowsSavepoint = !getSavepointRestriction(shownJob),
    defaultDirectory = shownJob.checkpointing?.savepointDirectory ?? "";
  getElement("dialog-title").textContent = stopsJob ? `Stop ${shownJob.name}?` : "Write a savepoint";
  getElement("dialog-text").textContent = describeAction(shownJob, stopsJob);
  getElement("savepoint-option").hidden = !stopsJob || !allowsSavepoint;
  getElement("writes-savepoint").checked = allowsSavepoint && (!stopsJob || defaultDirectory !== "");
  getElement("directory").value ||= defaultDirectory;
  getElement("confirm").textContent = stopsJob ? "Stop the job" : "Write the savepoint";
  getElement("confirm").disabled = !stopsJob && !allowsSavepoint;
  updateDirectoryOption();
  showResult("");
  getElement("dialog").showModal();
}

// Returns the savepoint's path.
async function writeSavepoint({ jobId, stopsJob }, directory) {
  const [route, member] = stopsJob ? ["stop", "targetDirectory"] : ["savepoints", "target-directory"];
  const response = await fetchApi(`jobs/${jobId}/${route}`, { method: "POST", body: { [member]: directory } });
  const requestId = (await response.json())["request-id"];
  for (; ; await sleep(POLL_INTERVAL_MS)) {
    const { operation } = await (await fetchApi(`jobs/${jobId}/savepoints/${requestId}`)).json();
    if (operation?.location) return operation.location;
    if (operation) throw new Error(operation["failure-cause"]["stack-trace"]);
  }
}

async function runAction() {
  const writesSavepoint = getElement("writes-savepoint").checked;
  showResult(writesSavepoint ? "Writing the savepoint…" : "Stopping…");
  if (writesSavepoint) showResult(`Wrote ${await writeSavepoint(action, getElement("directory").value.trim())}`);
  else await fetchApi(`jobs/${action.jobId}`, { method: "PATCH" });
}

getElement("savepoint").addEventListener("click", () => openDialog(false));
getElement("stop").addEventListener("click", () => openDialog(true));
getElement("close").addEventListener("click", () => getElement("dialog").close());
getElement("writes-savepoint").addEventListener("change", updateDirectoryOption);
getElement("dialog-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  getElement("confirm").disabled = true;
  try {
    await runAction();
    if (action.stopsJob) return; // The dialog closes when the job has ended.
  } catch (error) {
    showResult(error.message, { isError: true });
  }
  getElement("confirm").disabled = false;
});

export function drawControls(job) {
  shownJob = job;
  getElement("controls").hidden = !job?.operators || hasEnded(job) || Boolean(job.requestError);
  if (getElement("controls").hidden || job.id !== action?.jobId) getElement("dialog").close();
}
