// Figures in words.

export const number = (value) => value.toLocaleString("en-US");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function duration(ms) {
  if (ms < 59950) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const pad = (part) => String(part % 60).padStart(2, "0");
  return minutes < 60
    ? `${minutes}m${pad(seconds)}s`
    : `${Math.floor(minutes / 60)}h${pad(minutes)}m`;
}

/** An unknown cost is said to be unknown, never shown as zero. */
export function cost(usage) {
  if (!usage?.calls) return "";
  if (usage.costUsd != null) return dollars(usage.costUsd);
  return usage.callsOfUnknownCost < usage.calls ? `${dollars(usage.knownCostUsd)} + ?` : "unknown";
}

const dollars = (amount) => `$${amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2)}`;

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const moment = (at) => MOMENT.format(at);

export function when(at) {
  const today = new Date(at).toDateString() === new Date().toDateString();
  return (today ? TIME : DAY).format(at);
}

export const short = (hash) => hash.replace(/^((?:sha256:)?\w{12})\w+$/, "$1");
