// Keeps a double tap, or a tap at something that has just gone, from pressing what was not meant.
// A control takes no tap just after it appeared, moved or was uncovered, nor while it waits for its answer.

/** Longer than a double tap, and than it takes to notice a change and hold the finger back. */
const QUIET_MS = 500;
const MIN_MOVE_PX = 4;
const CONTROLS = "button, input[type=range], dialog, .toast, .banner";

const changedAt = new WeakMap();
const answeredAt = new WeakMap();
/** Where each control in sight was last seen. */
const places = new Map();

const recent = (moments, control) => performance.now() - moments.get(control) < QUIET_MS;

const waiting = (control) => control.ariaDisabled === "true" || recent(answeredAt, control);

/** Run what a press starts. If that returns a promise, the control takes no other press until it has settled. */
export function press(control, work) {
  const answer = work();
  if (!(answer instanceof Promise)) return;
  control.ariaDisabled = "true"; // `disabled` would drop the focus.
  answer.finally(() => {
    control.ariaDisabled = null;
    answeredAt.set(control, performance.now());
  });
}

const inSight = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) places.set(target, target.getBoundingClientRect());
    else places.delete(target);
  }
});

const controlsIn = (nodes) =>
  [...nodes]
    .filter((node) => node instanceof Element)
    .flatMap((node) => [...(node.matches(CONTROLS) ? [node] : []), ...node.querySelectorAll(CONTROLS)]);

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

function noteChanges(records) {
  const now = performance.now();
  const gone = controlsIn(records.flatMap((record) => [...record.removedNodes]));
  const allUncovered = gone.some((each) => each.matches("dialog"));
  const vacated = gone.map((each) => places.get(each)).filter(Boolean);
  for (const control of gone) {
    inSight.unobserve(control);
    places.delete(control);
  }
  for (const control of controlsIn(records.flatMap((record) => [...record.addedNodes]))) {
    changedAt.set(control, now);
    if (control.isConnected) inSight.observe(control);
  }
  for (const [control, before] of places) {
    const place = control.getBoundingClientRect();
    const moved = Math.hypot(place.x - before.x, place.y - before.y) >= MIN_MOVE_PX;
    const uncovered = allUncovered || (!control.matches("dialog") && vacated.some((each) => overlap(each, place)));
    if (moved || uncovered) changedAt.set(control, now);
    places.set(control, place);
  }
}

/** The person moved the page themselves, and knows where things are. */
function remeasure() {
  for (const control of places.keys()) places.set(control, control.getBoundingClientRect());
}

/** The press under way, if it is to be ignored, with the value that a slider had before it. */
let ignored = null;

function onPointerDown({ target }) {
  const control = controlAt(target);
  ignored = control && recent(changedAt, control) ? { control, value: control.value } : null;
}

/** Of a dialog only the backdrop is a control. */
function controlAt(target) {
  const control = target.closest(CONTROLS);
  return control?.matches("dialog") && control !== target ? null : control;
}

function onClick(event) {
  const control = controlAt(event.target);
  const byPointer = event.detail > 0;
  if (control && (waiting(control) || (byPointer && (ignored || recent(changedAt, control))))) swallow(event);
}

function onSlide(event) {
  if (event.target !== ignored?.control) return;
  event.target.value = ignored.value;
  swallow(event);
}

function onKeyDown(event) {
  ignored = null;
  if (event.repeat && event.key === "Enter") swallow(event);
}

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

export function guardTaps() {
  new MutationObserver(noteChanges).observe(document.body, {
    subtree: true,
    childList: true,
    attributeFilter: ["open"],
  });
  const listeners = { pointerdown: onPointerDown, click: onClick, input: onSlide, change: onSlide, keydown: onKeyDown };
  for (const [type, listener] of Object.entries({ ...listeners, scroll: remeasure, resize: remeasure }))
    addEventListener(type, listener, { capture: true });
}
