// Requests to the service. Paths are relative, so the page works behind a proxy that adds a prefix.

import { askForKey, currentKey } from "./key.js";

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

export const get = (path, query) => request("GET", address(path, query));

export const send = (method, path, value, signal) =>
  request(method, address(path), { body: JSON.stringify(value), type: "application/json", signal });

/** `onProgress(share)` hears how much of the file has been sent. */
export const upload = (file, query, onProgress) =>
  request("POST", address("imports", { filename: file.name, ...query }), {
    body: file,
    type: "application/octet-stream",
    onProgress,
  });

async function request(method, url, options = {}) {
  const key = currentKey();
  const exchange = await exchanged(method, url, key, options);
  const { status, response: answer } = exchange;
  if (status === 0) throw new ApiError(0, { detail: "The server cannot be reached." });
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
  exchange.responseType = "json";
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
