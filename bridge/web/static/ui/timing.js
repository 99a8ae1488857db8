// Ways of not doing things too often.

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Return a function that runs `work` once it has not been called for a while. */
export function debounced(ms, work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, ms);
  };
}

/** Return a function that runs `work` a while after it is first called, however often it is called meanwhile. */
export function throttled(ms, work) {
  let timer;
  return () => {
    if (timer) return;
    timer = setTimeout(() => {
      timer = null;
      work();
    }, ms);
  };
}

/** Run `work` now and then while the page is in sight, until `signal` aborts. */
export function repeat(ms, signal, work) {
  const timer = setInterval(() => document.hidden || work(), ms);
  signal.addEventListener("abort", () => clearInterval(timer));
  work();
}
