// Follows the hub's stream, and finds it again when it is lost.

import { sleep } from "../ui/timing.js";
import { request } from "./api.js";
import { apply, beginSync, setStatus } from "./house-state.js";

/** The hub speaks at least every five seconds. */
const SILENCE_TIMEOUT_MS = 12_000;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 4000;

/** Keep the house up to date. When the session is over, return the hub's reason. */
export async function follow() {
  let retry = FIRST_RETRY_MS;
  for (;;) {
    // A page out of sight gives up its stream: a browser has only six connections to a host, and a phone one battery.
    while (document.hidden)
      await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
    let lost = "What you see may be out of date. Trying again…";
    try {
      await listen(() => (retry = FIRST_RETRY_MS));
    } catch (error) {
      if (error.status === 401) return error.message;
      if (error.status) lost = error.message;
    }
    setStatus({ lost });
    await sleep(retry);
    retry = Math.min(retry * 2, MAX_RETRY_MS);
  }
}

// EventSource can neither send a header nor tell a sign-out from an outage.
async function listen(heard) {
  const connection = new AbortController();
  const { signal } = connection;
  const hangUp = () => connection.abort();
  let watchdog = setTimeout(hangUp, SILENCE_TIMEOUT_MS);
  addEventListener("visibilitychange", hangUp, { signal });
  try {
    const reader = (await request("live", { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
    beginSync();
    let rest = "";
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = setTimeout(hangUp, SILENCE_TIMEOUT_MS);
      const messages = (rest + piece.value).split("\n\n");
      rest = messages.pop();
      for (const message of messages) apply(JSON.parse(message.slice("data: ".length)));
      heard();
    }
  } finally {
    clearTimeout(watchdog);
    hangUp();
  }
}
