// Polls the server's jobs and materialized tables once a second.
import {
  createElement,
  fetchApi,
  formatDuration,
  formatState,
  formatTimestampWithAge,
  getElement,
  redraw,
  setServerTime,
  setText,
  sleep,
} from "./common.js";
import "./editor.js";

const REFRESH_MS = 1000;

const main = document.querySelector("main");

const createPill = (state) => createElement("span", `pill ${state.toLowerCase()}`, formatState(state));
const createFacts = (...facts) => createElement("p", "faint", facts.filter(Boolean).join(" · "));
const createError = (job) => (job?.error && job.state !== "RUNNING" ? createElement("pre", "error", job.error) : null);

function createTitle(name, job) {
  const link = job && Object.assign(createElement("a", "", name), { href: `job.html?job=${job.jid}` });
  return createElement("strong", "", link ?? name);
}

function createJobItem(job) {
  const facts = createFacts(
    job["end-time"] < 0
      ? `Started ${formatTimestampWithAge(job["start-time"])}`
      : `Ended ${formatTimestampWithAge(job["end-time"])}`,
    job.restarts && `${job.restarts} ${job.restarts === 1 ? "restart" : "restarts"}`,
    `ID ${job.jid}`,
    job.savepoint && `savepoint ${job.savepoint}`,
  );
  const pill = createPill(job.stopped ? "CANCELED" : job.state);
  return createElement("li", "", createTitle(job.name, job), pill, facts, createError(job));
}

// Between two full refreshes, a table's last job has finished.
function createTableItem(table, job) {
  const isScheduled = !job || (table["refresh-mode"] === "FULL" && job.state === "FINISHED");
  const facts = createFacts(
    `${formatState(table["refresh-mode"])} refresh`,
    `freshness ${formatDuration(table.freshness)}`,
    table.refreshed ? `last commit ${formatTimestampWithAge(table.refreshed)}` : "no commit yet",
  );
  const pill = createPill(table.suspended ? "SUSPENDED" : isScheduled ? "SCHEDULED" : job.state);
  const query = createElement("pre", "", table.query);
  return createElement("li", "", createTitle(table.name, job), pill, facts, query, createError(job));
}

function drawList(id, items, emptyText) {
  redraw(getElement(id), ...(items.length ? items : [createElement("li", "faint", emptyText)]));
}

async function fetchAndDraw() {
  const responses = await Promise.all([fetchApi("jobs/overview"), fetchApi("materialized-tables")]);
  const [{ jobs }, { tables }] = await Promise.all(responses.map((response) => response.json()));
  setServerTime(Date.parse(responses[0].headers.get("Date")) + 500); // The header is rounded down to a second.
  const findJob = (id) => jobs.find((job) => job.jid === id);
  drawList("job-list", jobs.map(createJobItem), "There are none. An INSERT from an unbounded table starts one.");
  drawList(
    "table-list",
    tables.map((table) => createTableItem(table, findJob(table.jid))),
    "There are none. CREATE MATERIALIZED TABLE defines one.",
  );
}

async function refresh({ hasNewToken = false } = {}) {
  const error = await fetchAndDraw().catch((caught) => caught);
  const needsToken = error?.status === 401;
  if (hasNewToken) getElement("wrong-token").hidden = !needsToken;
  getElement("sign-in").hidden = !needsToken;
  main.hidden = needsToken;
  main.classList.toggle("stale", Boolean(error));
  getElement("state").className = `pill ${error ? "unreachable" : "running"}`;
  const errorText = error?.status ? `Error: ${error.message}` : "Unreachable: the lists are out of date";
  setText(getElement("state"), needsToken ? "" : error ? errorText : "Running");
}

getElement("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", getElement("token").value.replace(/[^!-~]/g, ""));
  getElement("token").value = "";
  refresh({ hasNewToken: true });
});

for (;;) {
  await refresh();
  await sleep(REFRESH_MS);
}
