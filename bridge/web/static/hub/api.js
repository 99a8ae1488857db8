// Requests to the hub.

const PATIENCE = 120_000;

export class HubError extends Error {
  /** Without a `status` there was no answer from the hub, so what it did is not known. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function request(path, { headers, ...options }) {
  const silence = new HubError("The hub did not answer.");
  const all = { signal: AbortSignal.timeout(PATIENCE), ...options, headers: { "X-Lintel-Page": "1", ...headers } };
  const response = await fetch(`/web/${path}`, all).catch(() => Promise.reject(silence));
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw error ? new HubError(error, response.status) : silence;
}

export async function call(tool, given = {}) {
  return (await request(`tools/${tool}`, { method: "POST", body: JSON.stringify(given) })).json();
}

// A header cannot carry every character that a slip of the thumb can type.
export const signIn = (token) =>
  request("session", { method: "POST", headers: { Authorization: `Bearer ${encodeURI(token)}` } });

export const signOut = () => request("session", { method: "DELETE" });
