// Keeps a view's data fresh: one request at a time, and another if something changed meanwhile.

import { errorLine } from "../ui/components.js";
import { setText } from "../ui/dom.js";
import { repeat, sleep } from "../ui/timing.js";
import { on } from "./house-state.js";

const MIN_INTERVAL_MS = 1000;

/**
 * Run `load` now, `every` so many milliseconds and after each of the `subjects`, until `signal` aborts.
 * Return `reload`, whose promise waits for data newer than the call, `reloadSoon` for bursts, and the element that says why loading failed.
 */
export function keepLoaded({ signal, subjects = [], every = 30_000 }, load) {
  const error = errorLine();
  let running = Promise.resolve();
  let queued = null;
  let resting = false;
  let stale = false;

  async function run() {
    queued = null;
    if (signal.aborted) return;
    try {
      await load();
      setText(error, "");
    } catch (failure) {
      if (!("status" in failure)) reportError(failure);
      setText(error, failure.message);
    }
  }

  function reload() {
    queued ??= running.then(run);
    running = queued;
    return queued;
  }

  async function reloadSoon() {
    stale = true;
    if (resting) return;
    resting = true;
    while (stale) {
      stale = false;
      await reload();
      await sleep(MIN_INTERVAL_MS);
    }
    resting = false;
  }

  for (const subject of subjects) on(subject, signal, reloadSoon);
  repeat(every, signal, reload);
  return { reload, reloadSoon, error };
}
