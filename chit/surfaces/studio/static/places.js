// Where the panes are scrolled to: the same after a reload, and else with the chosen entry in view.

const PANES = ["main", ".entries", ".step .body"];

const saved = JSON.parse(sessionStorage.getItem("places")) ?? {};
const owed = new Map(saved.tops?.filter(([, top]) => top > 0));
let revealed = null;

export function savePlaces() {
  const tops = PANES.map((pane) => [pane, document.querySelector(pane)?.scrollTop]);
  sessionStorage.setItem("places", JSON.stringify({ hash: location.hash, tops }));
}

/** A pane gets its place back as soon as enough of it has been loaded. */
export function keepPlaces() {
  const entry = document.querySelector(".entry[aria-current]");
  if (entry !== revealed) entry?.scrollIntoView({ block: "nearest" });
  revealed = entry;
  if (saved.hash !== location.hash) owed.clear();
  for (const [name, top] of owed) {
    const pane = document.querySelector(name);
    if (!pane || pane.scrollHeight - pane.clientHeight < top - 1) continue;
    pane.scrollTop = top;
    owed.delete(name);
  }
}
