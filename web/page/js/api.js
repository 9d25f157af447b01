// Requests to the service. Paths are relative, so the page works behind a proxy that adds a prefix.

import { askForKey, currentKey } from "./key.js";

export const LARGEST_PAGE = 1000;
/** Longer than the 30 after which the server answers a post with 202, unless it is set otherwise. */
export const HUNG_SECONDS = 45;
const UNREACHABLE = "The server cannot be reached.";

class ApiError extends Error {
  /** `problem` is the service's own account, and has at least a `detail`. */
  constructor(status, problem, retryAfter = 2) {
    super(problem.detail);
    const passing = [0, 429, 502, 503, 504].includes(status);
    Object.assign(this, { status, code: problem.code, columns: problem.columns, retryAfter, passing });
  }
}

export const channelPath = (...segments) => ["channels", ...segments].map(encodeURIComponent).join("/");

/** A list in `query` repeats its name, and an empty value is left out. */
export function address(path, query = {}) {
  const url = new URL(path, location.href);
  for (const [name, values] of Object.entries(query))
    for (const value of [values].flat()) if (value) url.searchParams.append(name, value);
  return url;
}

/** A route of one channel, or of all where there is none. */
export const within = (channel, route) => (channel ? channelPath(channel, route) : route);

export const get = (path, query, signal) => request("GET", address(path, query), { signal });

/** For what is quick to answer, and holds up more. A proxy can stall a request for ever, and a new one may pass. */
export const getPromptly = (path, query) => get(path, query, AbortSignal.timeout(HUNG_SECONDS * 1000));

export const send = (method, path, value, signal) =>
  request(method, address(path), { body: JSON.stringify(value), type: "application/json", signal });

/** `onProgress(share)` hears how much of the file has been sent. */
export const upload = (file, query, onProgress) =>
  request("POST", address("imports", { filename: file.name, ...query }), {
    body: file,
    type: "application/octet-stream",
    onProgress,
  });

/** The first `size` messages of a list, however many pages that takes. */
export async function collect(path, query, size) {
  const messages = [];
  let after = null;
  do {
    const page = await get(path, { ...query, after, limit: Math.min(LARGEST_PAGE, size - messages.length) });
    messages.push(...page.messages);
    after = page.next;
  } while (after && messages.length < size);
  return { messages, more: Boolean(after) };
}

/** Why the server does not take `key`, or null. */
export async function faultOf(key) {
  const { status } = await exchanged("GET", address("channels", { limit: 1 }), key, {});
  if (status === 0) return UNREACHABLE;
  return status === 401 ? "The server refused that key." : null;
}

/** A report comes as text, and anything else as what its JSON holds. */
function bodyOf(exchange) {
  if (exchange.status === 200 && new URL(exchange.responseURL).searchParams.has("format")) return exchange.response;
  try {
    return JSON.parse(exchange.response);
  } catch {
    return null;
  }
}

async function request(method, url, options = {}) {
  const key = currentKey();
  const exchange = await exchanged(method, url, key, options);
  const [status, answer] = [exchange.status, bodyOf(exchange)];
  if (status === 0) throw new ApiError(0, { detail: UNREACHABLE });
  if (status === 401) return askForKey(key).then(() => request(method, url, options));
  if (status < 300 && (answer || status === 204)) return answer;
  if (status < 300) throw new ApiError(0, { detail: "The server's answer was cut short." });
  const problem = typeof answer?.detail === "string" ? answer : { detail: `The server answered ${status}.` };
  throw new ApiError(status, problem, Number(exchange.getResponseHeader("Retry-After")) || undefined);
}

// `fetch` cannot tell how far an upload has come.
function exchanged(method, url, key, { body, type, signal, onProgress }) {
  const exchange = new XMLHttpRequest();
  exchange.open(method, url);
  exchange.setRequestHeader("Cache-Control", "no-cache");
  if (key) exchange.setRequestHeader("Authorization", `Bearer ${key}`);
  if (type) exchange.setRequestHeader("Content-Type", type);
  if (onProgress) exchange.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  signal?.addEventListener("abort", () => exchange.abort());
  return new Promise((resolve) => {
    exchange.onloadend = () => resolve(exchange);
    exchange.send(body);
  });
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

/** Repeats `attempt` while the server is away or busy, for as long as `wanted()`. */
export async function patiently(attempt, wanted = () => true) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!error.passing || !wanted()) throw error;
      await pause(error.retryAfter);
    }
  }
}
