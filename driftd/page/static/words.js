// Numbers and times as words. A position is a time where records carry times, and else a record's number.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const STATES = { drifting: "Drifting", stale: "Stale", warming_up: "Warming up", ok: "OK" }; // worst first
const stream = { timed: false, zone: undefined, prefix: "" }; // the prefix names the topic, among several;

const count = (value) => Math.round(value).toLocaleString("en");
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
// A sentence that begins "name: " keeps the name as it is spelt.
const sentence = (text) => (/^\S+: /.test(text) ? text[0] : text[0].toUpperCase()) + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
const effectText = (value) => (value == null ? "–" : value.toFixed(value < 10 ? 2 : 1));
const interval = (ends) => (ends ? `${effectText(ends[0])} to ${effectText(ends[1])}` : "");
const shiftText = (shift) => (shift == null ? "–" : shift >= 3 ? "gross faults only" : `${shift.toFixed(2)} sd`);

function number(value, digits = 3) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return Number(value.toPrecision(digits)).toExponential();
  return value.toLocaleString("en", { maximumSignificantDigits: digits, notation: size < 1e5 ? "standard" : "compact" });
}

const percent = (share) => `${number(100 * share, share < 0.1 ? 2 : 3)}%`;

function duration(milliseconds) {
  const units = [[DAY, "days"], [HOUR, "h"], [MINUTE, "min"]];
  const [size, unit] = units.find(([size]) => milliseconds >= 2 * size) ?? [SECOND, "s"];
  return `${count(Math.max(0, milliseconds) / size)} ${unit}`;
}

const DATE = { day: "numeric", month: "short" }, CLOCK = { hour: "2-digit", minute: "2-digit" };
const formats = new Map(); // making one is slow

function calendar(time, parts) {
  const options = { timeZone: stream.zone, hourCycle: "h23", ...parts }, key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat("en-GB", options));
  return formats.get(key).format(time);
}

function moment(time) {
  const recent = Math.abs(Date.now() - time) < 12 * HOUR;
  const parts = recent ? { second: "2-digit" } : { ...DATE, year: "numeric" };
  return calendar(time, { ...parts, ...CLOCK, timeZoneName: "short" });
}

const position = (at) => (stream.timed ? moment(at) : `record ${count(at)}`);
const distance = (length) => (stream.timed ? duration(length) : counted(length, "record"));

/** Users' text, kept from reordering the words around it. */
const named = (text) => h("bdi", text);
const topicLink = (topic) => `#?${new URLSearchParams({ topic })}`;
const home = () => (stream.prefix ? topicLink(stream.prefix.slice(0, -1)) : "#");
const monitorLink = (name, segment) =>
  `#/monitor/${encodeURIComponent(stream.prefix + name.toWellFormed())}${segment == null ? "" : `?${new URLSearchParams({ segment })}`}`;
