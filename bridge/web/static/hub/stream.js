// Follows the hub's stream, and finds it again when it is lost.

import { sleep } from "../ui/timing.js";
import { request } from "./api.js";
import { apply, beginAnew, setStatus } from "./house.js";

/** The hub speaks at least every five seconds. */
const LONGEST_SILENCE = 12_000;
const FIRST_RETRY = 250;
const SLOWEST_RETRY = 4000;

/** Keep the house up to date. Return when the session is over. */
export async function follow() {
  let retry = FIRST_RETRY;
  for (;;) {
    // A page out of sight gives up its stream: a browser has only six connections to a host, and a phone one battery.
    while (document.hidden) await new Promise((onward) => addEventListener("visibilitychange", onward, { once: true }));
    let lost = "What you see may be out of date. Trying again…";
    try {
      await listen(() => (retry = FIRST_RETRY));
    } catch (error) {
      if (error.status === 401) return;
      if (error.status) lost = error.message;
    }
    setStatus({ lost });
    await sleep(retry);
    retry = Math.min(retry * 2, SLOWEST_RETRY);
  }
}

// EventSource can neither send a header nor tell a sign-out from an outage.
async function listen(heard) {
  const connection = new AbortController();
  const { signal } = connection;
  const hangUp = () => connection.abort();
  let watchdog = setTimeout(hangUp, LONGEST_SILENCE);
  addEventListener("visibilitychange", hangUp, { signal });
  try {
    const reader = (await request("live", { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
    beginAnew();
    let rest = "";
    for (let piece; !(piece = await reader.read()).done; ) {
      clearTimeout(watchdog);
      watchdog = setTimeout(hangUp, LONGEST_SILENCE);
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
