// Days, weeks, months and years, as dates on a wall calendar. The hub reads them in its own time zone.

const format = (options) => new Intl.DateTimeFormat(undefined, { ...options, timeZone: "UTC" });
const date = (...parts) => new Date(Date.UTC(...parts));
const DAY = { day: "numeric", month: "short" };

/** `start` is the first day of the period that lies `shift` periods after that of a date. */
export const PERIODS = {
  day: {
    by: "hour",
    start: (year, month, day, _, shift) => date(year, month, day + shift),
    name: (start) => format({ weekday: "long", ...DAY }).format(start),
    label: format({ timeStyle: "short" }).format,
  },
  week: {
    by: "day",
    start: (year, month, day, weekday, shift) => date(year, month, day - ((weekday + 6) % 7) + 7 * shift),
    name: (start, end) => format(DAY).formatRange(start, end - 1),
    label: format({ weekday: "short", day: "numeric" }).format,
  },
  month: {
    by: "day",
    start: (year, month, _day, _weekday, shift) => date(year, month + shift),
    name: (start) => format({ month: "long", year: "numeric" }).format(start),
    label: format(DAY).format,
  },
  year: {
    by: "month",
    start: (year, _month, _day, _weekday, shift) => date(year + shift, 0),
    name: (start) => format({ year: "numeric" }).format(start),
    label: format({ month: "short" }).format,
  },
};

/** Return what the hub's wall clock showed at one of its time stamps. */
export const wallClock = (stamp) => new Date(`${stamp.slice(0, 19)}Z`);

/** Return the start and end of the period that lies `back` periods before that of `today`. */
export const bounds = ({ start }, today, back) =>
  [-back, 1 - back].map((shift) =>
    start(today.getUTCFullYear(), today.getUTCMonth(), today.getUTCDate(), today.getUTCDay(), shift),
  );
