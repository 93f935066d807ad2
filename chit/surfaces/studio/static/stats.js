// The totals of `chit stats`, and a chart of them by day and model.

import { IDLE, load } from "./api.js";
import { h } from "./dom.js";
import { count, day, number } from "./format.js";
import { PERIODS, choice, line, loaded, section, tabStops } from "./parts.js";
import { here, route } from "./route.js";

const COLOURS = 6;
const FEWEST_DAYS = 14;
const MOST_DAYS = 90;
const MEASURES = [
  ["", "Cost"],
  ["calls", "Calls"],
  ["tokens", "Tokens"],
];
const COLUMNS = ["price", "runs", "successes", "iterations", "calls", "time"];
const HEADINGS = ["Cost", "Runs", "Succeeded", "Iterations", "Calls", "Time"];

export function statsView() {
  const slot = load("stats", { days: route().query.days }, IDLE * 2);
  const choices = [choice("Measure", "measure", MEASURES), choice("Period", "days", PERIODS)];
  return [
    h("header.name", null, h("h1", null, "Stats"), h("div.buttons", null, choices)),
    loaded(slot, (stats) => [
      totals(stats),
      stats.total.runs > 0 && [
        section("By day", null, chart(stats)),
        section("By model", null, table("Model", stats.byModel)),
        section("By routine", null, table("Routine", stats.byRoutine)),
      ],
    ]),
  ];
}

const totals = ({ total, rehearsals }) =>
  line(
    count(total.runs, "run"),
    `${number(total.successes)} succeeded`,
    total.cost,
    rehearsals && `${count(rehearsals, "rehearsal")} left out`,
  );

/** Each day up to today, with those on which nothing ran, as `2030-01-31`. */
function daysOf({ byDay, today }) {
  const back = (days) => new Date(Date.parse(today) - days * 864e5).toISOString().slice(0, 10);
  const since = (Date.parse(today) - Date.parse(Object.keys(byDay)[0])) / 864e5 + 1;
  const length = Math.min(Number(route().query.days) || Math.max(since, FEWEST_DAYS), MOST_DAYS);
  return Array.from({ length }, (_, index) => back(length - 1 - index));
}

function chart(stats) {
  const { byDay, byModel } = stats;
  const measure = MEASURES.find(([name]) => name === route().query.measure)?.[0] || "cost";
  const say = (value) => (measure === "cost" ? `$${value.toFixed(2)}` : number(value));
  const days = daysOf(stats);
  const colours = new Map(byModel.map(({ name }, index) => [name, Math.min(index, COLOURS)]));
  const colour = (model) => `series-${colours.get(model) ?? COLOURS}`;
  const rank = ([model]) => colours.get(model) ?? COLOURS;
  const models = (at) => Object.entries(byDay[at] ?? {}).sort((a, b) => rank(a) - rank(b));
  const sum = (at) => models(at).reduce((total, [, spend]) => total + spend[measure], 0);
  const top = Math.max(...days.map(sum));
  const chosen = days.find((at) => at === route().query.day) ?? days.findLast((at) => byDay[at]);
  const stops = tabStops(days, chosen);
  const words = (spend) => (measure === "cost" ? spend.price : say(spend[measure]));
  const bar = (at) =>
    h(
      "a",
      {
        key: at,
        href: here({ day: at }),
        "aria-label": `${day(at)}: ${say(sum(at))}`,
        ...stops(at),
      },
      models(at).map(([model, spend]) =>
        h("span", {
          key: model,
          class: colour(model),
          title: `${day(at)}, ${model}: ${words(spend)}`,
          style: `height:${(100 * spend[measure]) / (top || 1)}%`,
        }),
      ),
    );
  const key = ({ name }) =>
    h(
      "span",
      { key: name },
      h("i", { class: colour(name) }),
      name,
      byDay[chosen]?.[name] && h("strong", null, words(byDay[chosen][name])),
    );
  return h(
    "div.card.chart",
    null,
    h("p.quiet", null, say(top)),
    h("div.bars", { "data-list": "", role: "group", "aria-label": "Days" }, days.map(bar)),
    h("p.axis", null, h("span", null, day(days[0])), h("span", null, day(days.at(-1)))),
    h("p.legend", null, chosen && h("strong", null, day(chosen)), byModel.map(key)),
  );
}

function table(noun, rows) {
  const cell = (value) => h("td", null, typeof value === "number" ? number(value) : value || "–");
  const row = (each) =>
    h(
      "tr",
      { key: each.name },
      h("th", { scope: "row" }, each.name),
      COLUMNS.map((name) => cell(each[name])),
    );
  const headings = [noun, ...HEADINGS].map((title) => h("th", { scope: "col" }, title));
  return h(
    "div.card.totals",
    { tabindex: 0 },
    h("table", null, h("thead", null, h("tr", null, headings)), h("tbody", null, rows.map(row))),
  );
}
