// The SQL editor, which is a client of the SQL Gateway's routes under sql/. Each tab keeps its session across reloads.
import { createElement, fetchApi, getElement, redraw, setText, sleep } from "./common.js";

const MAX_ROWS = 1000;
const PAGE_INTERVAL_MS = 100;
const HEARTBEAT_MS = 60000;
const INCOMPLETE_MARKER = 'Encountered "<EOF>"';
const BATCH_REJECTION = /^.*batch mode/; // In the first line of an error.
const BATCH_SETTINGS = { "execution.runtime-mode": "batch" };
const QUERY_START = /^(?:\s|--.*\n|\/\*(?:[^*]|\*(?!\/))*\*\/|\()*(?:SELECT|WITH|TABLE|VALUES)\b/i;
const TOP_N_END = /\bORDER\s+BY\b[^()]*\b(?:LIMIT|FETCH)\b[^()]*$/i;
const NUMERIC_TYPE = /INT$|INTEGER|DECIMAL|FLOAT|DOUBLE/;
// A string, a quoted name, a comment, or any other character. The first three may be unterminated.
const TOKEN = /'[^']*'?|`[^`]*`?|--.*|\/\*[^]*?(?:\*\/|$)|[^]/g;

const editor = getElement("sql");
let execution = null; // While statements run: { operationPath, isCancelled }.

// A statement can take any time to stop, so these requests have no timeout.
const callGateway = async (method, path, body) => (await fetchApi(`sql${path}`, { method, body, signal: null })).json();
const sendHeartbeat = (sessionPath) => callGateway("POST", `${sessionPath}/heartbeat`);

// Also returns whether it replaces a session that has expired.
async function getSession() {
  const storedPath = sessionStorage.getItem("session");
  try {
    if (storedPath && (await sendHeartbeat(storedPath))) return { path: storedPath };
  } catch (error) {
    if (error.status !== 404) throw error;
  }
  const path = `/v4/sessions/${(await callGateway("POST", "/v4/sessions")).sessionHandle}`;
  sessionStorage.setItem("session", path);
  return { path, isReplacement: storedPath !== null };
}

function splitStatements(text) {
  const statements = [];
  let start = 0,
    hasCode = false;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === ";") {
      if (hasCode) statements.push(text.slice(start, index + 1).trim());
      [start, hasCode] = [index + 1, false];
    } else {
      hasCode ||= !/^(\s|--|\/\*)/.test(token);
    }
  }
  return hasCode ? [...statements, text.slice(start).trim()] : statements;
}

// ---- Results ----

const formatRowCount = (count) => `${count.toLocaleString("en")} ${count === 1 ? "row" : "rows"}`;
const showNote = (text) => setText(getElement("result-note"), text);

// The rows that a changelog has produced. It counts all of them, and retains MAX_ROWS: the first of a batch query,
// which may be sorted, and otherwise the latest.
class ResultTable {
  rows = [];
  rowCount = 0;

  constructor(isBatch) {
    this.isBatch = isBatch;
  }

  // An UPDATE_AFTER takes the index of the UPDATE_BEFORE that precedes it, so that rows do not move.
  applyChanges(changes) {
    let retractedIndex = -1;
    for (const { kind, fields } of changes) {
      if (kind === "INSERT" || kind === "UPDATE_AFTER") {
        const isInPlace = kind === "UPDATE_AFTER" && retractedIndex >= 0;
        this.rows.splice(isInPlace ? retractedIndex : this.rows.length, 0, fields);
        this.rowCount++;
        retractedIndex = -1;
      } else {
        retractedIndex = this.rows.findLastIndex((row) => row.every((field, i) => field === fields[i]));
        if (retractedIndex >= 0) this.rows.splice(retractedIndex, 1);
        this.rowCount--;
      }
    }
    this.rows = this.isBatch ? this.rows.slice(0, MAX_ROWS) : this.rows.slice(-MAX_ROWS);
  }

  describe() {
    const isPartial = this.rows.length < this.rowCount;
    const suffix = `; showing the ${this.isBatch ? "first" : "latest"} ${formatRowCount(this.rows.length)}`;
    return formatRowCount(this.rowCount) + (isPartial ? suffix : "");
  }

  draw(columns) {
    const classNames = columns.map((column) => (NUMERIC_TYPE.test(column.logicalType.type) ? "number" : ""));
    const createRow = (tag, texts) =>
      createElement("tr", "", ...texts.map((text, i) => createElement(tag, classNames[i], text)));
    const result = getElement("result");
    result.hidden = false;
    redraw(result.querySelector("thead"), createRow("th", columns.map((column) => column.name)));
    redraw(result.querySelector("tbody"), ...this.rows.map((row) => createRow("td", row)));
  }
}

// Returns the note for the complete result.
async function showResult(operationPath, statement, isBatch) {
  const table = new ResultTable(isBatch);
  const orderNote = !isBatch && TOP_N_END.test(statement) ? "; a stream does not keep them sorted" : "";
  for (let uri = `${operationPath}/result/0?rowFormat=PLAIN_TEXT`; ; ) {
    const page = await callGateway("GET", uri);
    uri = page.nextResultUri;
    if (page.resultType === "NOT_READY") continue;
    if (page.resultKind === "SUCCESS") return "Done";
    table.applyChanges(page.results.data);
    table.draw(page.results.columns);
    const note = table.describe() + (page.isQueryResult ? orderNote : "");
    if (page.resultType === "EOS") return page.jobID && !page.isQueryResult ? "Done" : note;
    showNote(`Running: ${note}`);
    await sleep(PAGE_INTERVAL_MS);
  }
}

// ---- Statements ----

// A failure of this request also fails the pending request for a page, which reports it.
const cancelOperation = () => callGateway("POST", `${execution.operationPath}/cancel`).catch(() => {});

async function runOperation(sessionPath, statement, { isBatch = false } = {}) {
  getElement("result").hidden = true;
  showNote("Running");
  const body = { statement, executionConfig: isBatch ? BATCH_SETTINGS : {} };
  const { operationHandle } = await callGateway("POST", `${sessionPath}/statements`, body);
  const operationPath = (execution.operationPath = `${sessionPath}/operations/${operationHandle}`);
  if (execution.isCancelled) cancelOperation();
  try {
    return await showResult(operationPath, statement, isBatch);
  } finally {
    execution.operationPath = null;
    callGateway("DELETE", `${operationPath}/close`).catch(() => {}); // It would also expire.
  }
}

// A query returns its final rows, as on the PostgreSQL port, unless it can only stream or the user follows changes.
async function runStatement(sessionPath, statement) {
  if (QUERY_START.test(statement) && !getElement("follows-changes").checked) {
    try {
      return await runOperation(sessionPath, statement, { isBatch: true });
    } catch (error) {
      if (!BATCH_REJECTION.test(error.message)) throw error;
    }
  }
  return runOperation(sessionPath, statement);
}

// Stops at the first failure. The pieces of an EXECUTE STATEMENT SET are joined until the server accepts them.
async function runStatements(statements) {
  const session = await getSession();
  if (session.isReplacement) return "Nothing ran: the session has expired, with its settings. Run again in a new one.";
  let note = "There is no statement to run",
    incompleteText = "";
  for (const [index, statement] of statements.entries()) {
    if (execution.isCancelled) return "Cancelled";
    try {
      note = await runStatement(session.path, incompleteText + statement);
      incompleteText = "";
    } catch (error) {
      if (error.status === 409) return "Cancelled";
      if (error.message.includes(INCOMPLETE_MARKER) && index < statements.length - 1) {
        incompleteText += `${statement}\n`;
        continue;
      }
      showError(error);
      note = statements.length > 1 ? `Statement ${index + 1} of ${statements.length} failed` : "Failed";
      break;
    }
  }
  return note;
}

function showError(error) {
  getElement("result-error").hidden = false;
  setText(getElement("result-error"), error.status ? error.message : `The server is unreachable: ${error.message}`);
}

function setExecution(value) {
  execution = value;
  getElement("run").disabled = execution !== null;
  getElement("cancel").disabled = execution === null;
}

async function runEditorText() {
  if (execution) return;
  setExecution({ operationPath: null, isCancelled: false });
  getElement("result").hidden = getElement("result-error").hidden = true;
  try {
    const text = editor.value.slice(editor.selectionStart, editor.selectionEnd) || editor.value;
    showNote(await runStatements(splitStatements(text)));
  } catch (error) {
    showError(error);
    showNote("Failed");
  }
  setExecution(null);
}

function cancelExecution() {
  if (!execution) return;
  execution.isCancelled = true;
  if (execution.operationPath) cancelOperation();
}

getElement("run").addEventListener("click", runEditorText);
getElement("cancel").addEventListener("click", cancelExecution);
addEventListener("pagehide", cancelExecution);
editor.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  runEditorText();
});
setInterval(() => {
  const sessionPath = sessionStorage.getItem("session");
  if (sessionPath) sendHeartbeat(sessionPath).catch(() => {}); // The next statement opens a new session.
}, HEARTBEAT_MS);
