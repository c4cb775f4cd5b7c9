/** @type {(n: number) => string} */
export const whole = (n) => Math.round(n).toLocaleString("en");

/** @type {(n: number) => string} */
export const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {(n: number, noun: string) => string} */
export const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {(n: number) => string} */
export function size(n) {
  const step = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${(n / 1024 ** step).toFixed(step ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

/** @type {[string, number][]} */
const units = [["d", 864e5], ["h", 36e5], ["min", 6e4]];

/** @type {(ms: number) => string} */
export function duration(ms) {
  const [unit, length] = units.find(([, n]) => ms >= 2 * n) ?? ["s", 1e3];
  return `${Math.floor(ms / length)} ${unit}`;
}

/**
 * Swedish dates are ISO 8601's.
 * @type {(moment: number | string) => string}
 */
export const localTime = (moment) => new Date(moment).toLocaleString("sv");
