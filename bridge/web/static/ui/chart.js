// Draws history: numbers as a line with their range, energy as bars, states as bands. Unknown is a gap.

import { h, setText, svg } from "./dom.js";
import { duration, say, sayEnergy, title, when, who } from "./format.js";

const WIDTH = 600;
const HEIGHT = 200;
const SHADES = 5;

export function chart({ name, field, buckets, changes = [], start, end, label = when, axis, heading }) {
  const x = (moment) => Math.min(WIDTH, Math.max(0, ((moment - start) / (end - start)) * WIDTH));
  const spans = buckets.map((bucket, index) => {
    const next = buckets[index + 1];
    return {
      ...bucket,
      left: x(Date.parse(bucket.from)),
      right: x(next ? Date.parse(next.from) : (bucket.until ?? end)),
    };
  });
  const [measure, draw] =
    Object.entries({ mean: line, kwh: bars, seconds: bands }).find(([key]) => spans.some((span) => key in span)) ?? [];
  if (!draw) return h("p", { class: "muted" }, "Nothing is known about this period.");
  const {
    shapes,
    scale = [],
    legend,
    digest,
    tell,
  } = draw(
    spans.filter((span) => measure in span),
    (value) => say(name, value, field),
  );
  const commanded = changes.filter((change) => change.command);
  const marks = commanded.map(({ at }) => svg("path", { class: "mark", d: `M${x(Date.parse(at))} 0V${HEIGHT}` }));
  const gaps = spans.filter((span) => !(measure in span)).map((span) => block(span, 0, 1, "gap"));
  const caption = h("figcaption", {}, heading ?? digest);

  function point({ offsetX, currentTarget }) {
    const at = (offsetX / currentTarget.clientWidth) * WIDTH;
    const span = spans.find((each) => at <= each.right) ?? spans.at(-1);
    const cause = commanded.findLast(
      (change) => span.left <= x(Date.parse(change.at)) && x(Date.parse(change.at)) <= span.right,
    );
    setText(
      caption,
      `${label(Date.parse(span.from))}: ${measure in span ? tell(span) : "Unknown"}${cause ? `, by ${who(cause.cause)}` : ""}`,
    );
  }

  const box = {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `${title(name)}: ${digest}`,
  };
  const listeners = {
    onpointermove: point,
    onpointerdown: point,
    onmouseleave: () => setText(caption, heading ?? digest),
  };
  const texts = (kind, parts) =>
    h(
      "div",
      { class: kind, "aria-hidden": "true" },
      parts.map((part) => h("span", {}, part)),
    );
  return h(
    "figure",
    { class: `chart ${measure}` },
    caption,
    texts("scale", scale),
    h("div", { class: "plot", ...listeners }, svg("svg", box, gaps, shapes, marks)),
    texts("axis", axis ?? [when(start), when((start + end) / 2), "Now"]),
    legend,
  );
}

function line(spans, word) {
  const [low, high] = [Math.min(...spans.map((span) => span.min)), Math.max(...spans.map((span) => span.max))];
  const steady = word(low) === word(high);
  const [floor, top] = steady ? [low - 1, high + 1] : [low, high];
  const y = (value) => HEIGHT * (0.95 - (0.9 * (value - floor)) / (top - floor));
  const piece = (span, index) =>
    `${spans[index - 1]?.right === span.left ? "L" : "M"}${span.left} ${y(span.mean)}H${span.right}`;
  const range = (span) => `M${span.left} ${y(span.max)}H${span.right}V${y(span.min)}H${span.left}z`;
  const under = (span) => `M${span.left} ${y(span.mean)}H${span.right}V${HEIGHT}H${span.left}z`;
  return {
    shapes: Object.entries({ under, range, line: piece }).map(([kind, path]) =>
      svg("path", { class: kind, d: spans.map(path).join("") }),
    ),
    scale: [word(top), word(floor)],
    digest: steady ? `Steady at ${word(low)}` : `From ${word(low)} to ${word(high)}`,
    tell: (span) => word(span.mean),
  };
}

function bars(spans) {
  const top = Math.max(...spans.map((span) => span.kwh)) || 1;
  const bar = ({ left, right, kwh, covered }) => {
    const margin = (right - left) / 10;
    return block(
      { left: left + margin, right: right - margin },
      0,
      Math.max(0, kwh / top),
      covered < 0.99 ? "part" : 0,
    );
  };
  return {
    shapes: spans.map(bar),
    scale: [sayEnergy(top), "0"],
    digest: `${sayEnergy(spans.reduce((sum, span) => sum + span.kwh, 0))} used`,
    tell: (span) => sayEnergy(span.kwh) + (span.covered < 0.99 ? ", known in part" : ""),
  };
}

function bands(spans, word) {
  const totals = new Map();
  for (const [state, seconds] of spans.flatMap((span) => Object.entries(span.seconds)))
    totals.set(state, seconds + (totals.get(state) ?? 0));
  const states = [...totals.keys()].sort((one, other) => totals.get(other) - totals.get(one));
  const shade = (state) => (state === "false" ? "off" : state === "true" ? 0 : states.indexOf(state) % SHADES);
  const named = (state) => word(["true", "false"].includes(state) ? state === "true" : state);
  const shapes = spans.map((span) => {
    const whole = Object.values(span.seconds).reduce((sum, seconds) => sum + seconds) || 1;
    let level = 0;
    return states
      .filter((state) => Object.hasOwn(span.seconds, state))
      .map((state) => {
        const from = level;
        level += span.seconds[state] / whole;
        return block(span, from, level, shade(state));
      });
  });
  const leading = states.slice(0, SHADES);
  return {
    shapes,
    legend: h(
      "div",
      { class: "legend", "aria-hidden": "true" },
      leading.map((state) => h("span", { class: `shade-${shade(state)}` }, named(state))),
    ),
    digest: leading.map((state) => `${named(state)} for ${duration(totals.get(state))}`).join(", "),
    tell: (span) => Object.keys(span.seconds).map(named).join(", "),
  };
}

const block = ({ left, right }, from, to, shade) =>
  svg("rect", {
    class: `shade-${shade}`,
    x: left,
    width: right - left,
    y: HEIGHT * (1 - to),
    height: HEIGHT * (to - from),
  });
