// Requests to the hub.

import { forPeople } from "./rewording.js";

const REQUEST_TIMEOUT_MS = 120_000;
const NO_ANSWER = "The hub did not answer.";

export class HubError extends Error {
  /** Without a `status` there was no answer from the hub, so what it did is not known. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function request(path, { headers, ...options }) {
  const silence = new HubError(NO_ANSWER);
  const all = {
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    ...options,
    headers: { "X-Lintel-Page": "1", ...headers },
  };
  const response = await fetch(`/web/${path}`, all).catch(() => Promise.reject(silence));
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw error ? new HubError(forPeople(error), response.status) : silence;
}

export async function exchange(method, path, body) {
  const response = await request(path, { method, body: JSON.stringify(body) });
  return response.json().catch(() => Promise.reject(new HubError(NO_ANSWER)));
}

export const call = (tool, given = {}) => exchange("POST", `tools/${tool}`, given);

/** Read through one of the hub's own operations. */
export const query = (operation, given = {}) => call("query_platform", { operation, arguments: given });

export const manage = (operation, given = {}) => call("manage_platform", { operation, arguments: given });

// A header cannot carry every character that a slip of the thumb can type.
export const signIn = (token) =>
  request("session", { method: "POST", headers: { Authorization: `Bearer ${encodeURI(token)}` } });

export const signOut = () => request("session", { method: "DELETE" });
