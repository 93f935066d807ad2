// Figures in words.

export const number = (value) => value.toLocaleString("en-US");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const moment = (at) => MOMENT.format(at);

/** A date such as `2030-01-31`, which has no time zone. */
export const day = (date) => DAY.format(new Date(`${date}T12:00`));

export function when(at) {
  const today = new Date(at).toDateString() === new Date().toDateString();
  return (today ? TIME : DAY).format(at);
}

export const short = (hash) => hash.replace(/^((?:sha256:)?\w{12})\w+$/, "$1");
