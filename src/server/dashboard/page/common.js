// DOM, formatting and HTTP helpers. Text is inserted only as text nodes, as the Content-Security-Policy requires.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null));
  return node;
}

export function createSvgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function setStyle(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

export const setTitle = (node, title) => Object.assign(node, { title });

// Pairs of a name and a value. A pair without a value is omitted.
export const createDefinitions = (pairs) =>
  pairs
    .filter(([, value]) => value)
    .map(([name, value]) => createElement("div", "", createElement("dt", "", name), createElement("dd", "", value)));

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function patchNode(node, template) {
  if (node.nodeName !== template.nodeName) return node.replaceWith(template);
  if (node.nodeType === Node.TEXT_NODE) return setText(node, template.data);
  for (const name of node.getAttributeNames()) if (!template.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of template.attributes) {
    if (node.getAttribute(name) === value) continue;
    if (name === "style") node.style.cssText = value; // The Content-Security-Policy rejects setAttribute("style").
    else node.setAttribute(name, value);
  }
  redraw(node, ...template.childNodes);
}

// Makes the children of `parent` equal to `children`. Existing nodes are modified rather than replaced, which keeps the
// selection, the focus and the scroll positions. Listeners on `children` are not copied.
export function redraw(parent, ...children) {
  const templates = children
    .filter((child) => child !== null)
    .map((child) => (child instanceof Node ? child : new Text(child)));
  const existing = [...parent.childNodes];
  templates.forEach((template, i) => (existing[i] ? patchNode(existing[i], template) : parent.append(template)));
  for (const node of existing.slice(templates.length)) node.remove();
}

export function setChoices(select, choices) {
  select.hidden = choices.length < 2;
  const isUnchanged =
    choices.length === select.length &&
    choices.every(([value, text], i) => select[i].value === value && select[i].text === text);
  if (isUnchanged) return;
  const selected = select.value;
  select.replaceChildren(...choices.map(([value, text]) => new Option(text, value, false, value === selected)));
}

// ---- The user's selections, which are in the URL's fragment so that a reload or a link keeps them ----

export const getSelected = (name) => new URLSearchParams(location.hash.slice(1)).get(name);

// An empty value removes a selection. Causes a `hashchange` event.
export function setSelected(values) {
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(values)) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  history.replaceState(null, "", `#${parameters}`);
  dispatchEvent(new Event("hashchange"));
}

// ---- Job states ----

export const isRunning = (job) => job.state === "RUNNING";
export const hasEnded = (job) => ["FINISHED", "CANCELED", "FAILED"].includes(job.state);
export const formatState = (state) => (state === "CANCELED" ? "Stopped" : state[0] + state.slice(1).toLowerCase());

// ---- Numbers ----

const formatRounded = (value) => String(Number(value.toPrecision(3)));

function formatScaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= step;
  return (value < 0.05 ? "0" : value < 1 ? value.toFixed(1) : formatRounded(value)) + units[unit];
}

export const formatCount = (value) => formatScaled(value, 1000, ["", "k", "M", "G", "T"]);
export const formatRate = (value) => `${formatCount(value)}/s`;
export const formatBytes = (value) => formatScaled(value, 1000, [" B", " kB", " MB", " GB", " TB"]);
export const formatPercent = (fraction) => `${Math.round(fraction * 100)}%`;

export function formatDuration(ms) {
  const units = [
    [31536e6, "y"],
    [864e5, "d"],
    [36e5, "h"],
    [6e4, "min"],
    [1e3, "s"],
  ];
  const [size, name] = units.find(([unitMs]) => ms >= unitMs * (unitMs > 1e3 ? 2 : 1)) ?? [1, "ms"];
  return `${ms < 1 ? Number(ms.toFixed(2)) : formatRounded(ms / size)} ${name}`;
}

// ---- Times. They are in UTC, as in the log, and ages are by the server's clock. ----

let clockOffsetMs = 0;

export function setServerTime(ms) {
  clockOffsetMs = ms - Date.now();
}

export const getServerTime = () => Date.now() + clockOffsetMs;

// A watermark may be outside the range of a Date.
export const formatTimestamp = (ms) => new Date(ms).toJSON()?.replace(/T(.*)\..*/, " $1 UTC") ?? `${ms} ms`;
export const formatTime = (ms) => formatTimestamp(ms).replace(/^\S+ /, "");

export function formatAge(ms) {
  const ageSeconds = Math.round((getServerTime() - ms) / 1000),
    duration = formatDuration(Math.abs(ageSeconds) * 1000);
  return ageSeconds === 0 ? "now" : ageSeconds > 0 ? `${duration} ago` : `in ${duration}`;
}

export const formatTimestampWithAge = (ms) => `${formatTimestamp(ms)} (${formatAge(ms)})`;

// ---- The server ----

export class HttpError extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

// `body` is sent as JSON.
export async function fetchApi(path, { method, body, signal = AbortSignal.timeout(10000) } = {}) {
  const token = sessionStorage.getItem("token");
  const headers = {
    ...(token && { Authorization: `Bearer ${token}` }),
    ...(body && { "Content-Type": "application/json" }),
  };
  const response = await fetch(path, { method, body: JSON.stringify(body), signal, headers });
  if (!response.ok) throw new HttpError(response.status, (await response.json()).errors[0]);
  return response;
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
