// The page: a bar, a list, what is chosen in the list, and the config drawer.

import { collecting, outage, takeToken, watch } from "./api.js";
import { configButton, configDrawer } from "./config.js";
import { h, update } from "./dom.js";
import { followRunning } from "./graph.js";
import { jobList, jobView } from "./jobs.js";
import { keepingFocus, onKey } from "./keys.js";
import { notice } from "./parts.js";
import { link, route } from "./route.js";
import { runView } from "./run.js";
import { runList } from "./runs.js";
import { stepPanel } from "./step.js";

const KINDS = { runs: "Runs", plans: "Plans", batches: "Batches" };

function page() {
  const { kind, id, query } = route();
  const { list, first, project, nothing } = kind === "runs" ? runList() : jobList(kind);
  if (!id && first && matchMedia("(min-width: 801px)").matches) {
    history.replaceState(null, "", link(kind, first, query));
    return page();
  }
  const step = kind === "runs" && id && query.step;
  const name = project?.split("/").pop();
  document.title = [id, name, "chit studio"].filter(Boolean).join(" · ");
  const skip = () => document.querySelector("main").focus();
  const shown = step ? "step" : id || nothing ? "main" : "list";
  return [
    h("button.skip", { onclick: skip }, "Skip the list"),
    bar(kind, name, project),
    h("div.outage", { role: "alert" }, outage && notice(outage)),
    h(
      "div.panes",
      { class: `at-${shown}`, hidden: outage && !project && "" },
      !nothing && h("nav.sidebar", { "aria-label": KINDS[kind], tabindex: -1 }, list),
      h(
        "main",
        { key: `${kind}/${id}`, tabindex: -1 },
        id && h("a.back", { href: link(kind) }, `← ${KINDS[kind]}`),
        id ? (kind === "runs" ? runView(id, draw) : jobView(kind, id)) : nothing,
      ),
      step && stepPanel(id, step),
    ),
    configDrawer(),
  ];
}

function bar(kind, name, project) {
  const tab = ([each, title]) =>
    h("a", { key: each, href: link(each), "aria-current": each === kind && "page" }, title);
  return h(
    "header.bar",
    null,
    h("img", { src: "icon.svg", alt: "", width: 18, height: 18 }),
    h("strong", null, "chit"),
    h("span.project", { title: project }, name),
    h("nav.kinds", { "aria-label": "Sections" }, Object.entries(KINDS).map(tab)),
    configButton(),
  );
}

function draw() {
  keepingFocus(() => {
    collecting(() => update(document.getElementById("app"), page()));
    const drawer = document.querySelector("dialog");
    if (route().query.config && !drawer.open) drawer.showModal();
    if (!route().query.config && drawer.open) drawer.close();
  });
  followRunning();
}

function navigate() {
  takeToken();
  draw();
}

addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
watch(draw);
navigate();
