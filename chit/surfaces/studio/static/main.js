// The page: a bar, a list, what is chosen in the list, and the dialogs.

import { collecting, outage, takeToken, watch } from "./api.js";
import { configButton, configDrawer } from "./config.js";
import { decisionDialog, forgetDecisions, ignoreSecondClick } from "./deciding.js";
import { h, update } from "./dom.js";
import { number } from "./format.js";
import { followRunning, measureRoom } from "./graph.js";
import { jobList, jobView } from "./jobs.js";
import { keepingFocus, onKey } from "./keys.js";
import { notice } from "./parts.js";
import { keepPlaces, savePlaces } from "./places.js";
import { inList, link, route } from "./route.js";
import { routineList, routineView } from "./routines.js";
import { runView } from "./run.js";
import { runList } from "./runs.js";
import { statsView } from "./stats.js";
import { stepPanel } from "./step.js";
import { waiting, waitingList } from "./waiting.js";

const isRun = (id) => id.startsWith("run-") || route().kind === "runs";

/** Each has a `list`, which gives that, its `first` entry, and a page to show if there is `nothing`. */
const SECTIONS = {
  waiting: {
    title: "Waiting",
    list: waitingList,
    view: (id) => (isRun(id) ? runView(id) : jobView(id)),
  },
  runs: { title: "Runs", list: runList, view: runView },
  plans: { title: "Plans", list: jobList, view: jobView },
  batches: { title: "Batches", list: jobList, view: jobView },
  routines: { title: "Routines", list: routineList, view: routineView },
  stats: { title: "Stats", list: () => ({ nothing: statsView() }) },
};

function page() {
  const { kind, id, query } = route();
  const { title, list: listOf, view } = SECTIONS[kind];
  const { list, first, nothing } = listOf();
  if (!id && first && matchMedia("(min-width: 801px)").matches) {
    history.replaceState(null, "", link(kind, first, query));
    return page();
  }
  const { project, total } = waiting().data ?? {};
  const step = id && isRun(id) && query.step;
  const name = project?.split("/").pop();
  const named = [id, name, "chit studio"].filter(Boolean).join(" · ");
  document.title = total ? `(${number(total)}) ${named}` : named;
  const skip = () => document.querySelector("main").focus();
  const shown = step ? "step" : id || nothing ? "main" : "list";
  return [
    h("button.skip", { onclick: skip }, "Skip the list"),
    bar(kind, name, project, total),
    h("div.outage", { role: "alert" }, outage && notice(outage)),
    h(
      "div.panes",
      { class: `at-${shown}`, hidden: outage && !project && "" },
      list && (id || !nothing) && h("nav.sidebar", { "aria-label": title, tabindex: -1 }, list),
      h(
        "main",
        { key: `${kind}/${id}`, tabindex: -1 },
        id && view ? [h("a.back", { href: inList() }, `← ${title}`), view(id)] : nothing,
      ),
      step && stepPanel(id, step),
    ),
    configDrawer(),
    decisionDialog(),
  ];
}

function bar(kind, name, project, total) {
  const tab = ([each, { title }]) =>
    h(
      "a",
      { key: each, href: link(each), "aria-current": each === kind && "page" },
      title,
      each === "waiting" && total > 0 && h("span.size.due", null, number(total)),
    );
  return h(
    "header.bar",
    null,
    h("img", { src: "icon.svg", alt: "", width: 18, height: 18 }),
    h("strong", null, "chit"),
    h("span.project", { title: project }, name),
    h("nav.kinds", { "aria-label": "Sections" }, Object.entries(SECTIONS).map(tab)),
    configButton(),
  );
}

function draw() {
  const drawOnce = () => collecting(() => update(document.getElementById("app"), page()));
  keepingFocus(() => {
    drawOnce();
    if (measureRoom()) drawOnce();
    for (const dialog of document.querySelectorAll("dialog")) {
      const isWanted = dialog.hasAttribute("data-wanted");
      if (isWanted && !dialog.open) dialog.showModal();
      if (!isWanted && dialog.open) dialog.close();
    }
  });
  keepPlaces();
  followRunning();
}

/** A new token, after a restart, leaves the page where it was. */
function navigate(event) {
  takeToken(event?.oldURL.match(/#\/.*/)?.[0] ?? "#/runs");
  forgetDecisions();
  draw();
}

addEventListener("hashchange", navigate);
addEventListener("click", ignoreSecondClick, { capture: true });
addEventListener("keydown", onKey);
addEventListener("resize", draw);
addEventListener("pagehide", savePlaces);
watch(draw);
navigate();
