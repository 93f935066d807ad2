// A view asks for data while it is drawn. What it asked for is kept fresh until it stops asking.

export const LIVE = 500;
export const IDLE = 2000;
export const ONCE = Infinity;

const REST = 4; // An answer is not asked for again until this many times its own time has passed.
const GONE = {
  message: "Studio is not answering, so this page may be out of date.",
  help: "Run `chit studio` and open the address that it prints.",
};

const slots = new Map();

/** Set while the server cannot be reached, or refuses the token. */
export let outage = null;

/** Draws the page again. */
export let redraw;

/** Move the token from the address to this origin's storage, so that links do not carry it. */
export function takeToken(goTo) {
  const found = location.hash.match(/^#token=([\w-]+)/);
  if (!found) return;
  localStorage.setItem("token", found[1]);
  history.replaceState(null, "", goTo);
  slots.clear();
}

/** `{data, error}`, both unset at first. Under one `name`, old data stands in for the new. */
export function load(path, query = {}, every = IDLE, name = path) {
  if (!slots.has(name)) slots.set(name, {});
  const url = `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
  const slot = Object.assign(slots.get(name), { url, every, wanted: true });
  refresh(slot);
  return slot;
}

/** Draw, and forget whatever the drawing did not ask for. */
export function collecting(draw) {
  for (const slot of slots.values()) slot.wanted = false;
  draw();
  for (const [name, slot] of slots) if (!slot.wanted) slots.delete(name);
}

export function watch(draw) {
  redraw = draw;
  setInterval(() => document.hidden || slots.forEach(refresh), LIVE / 4);
}

/** Resolves to `{data}` or `{error}`, or to neither if there was no answer. */
export async function post(path, body) {
  const { ok, text } = await request(path, { method: "POST", body: JSON.stringify(body) });
  return text ? { [ok ? "data" : "error"]: JSON.parse(text) } : {};
}

/** Resolves once all that can change has been asked for again. */
export function reload() {
  const changing = [...slots.values()].filter((slot) => slot.every !== ONCE);
  return Promise.all(changing.map((slot) => Promise.resolve(slot.busy).then(() => ask(slot))));
}

function refresh(slot) {
  const every = Math.max(slot.failed ? Math.min(slot.every, IDLE) : slot.every, slot.took * REST);
  if (slot.loaded !== slot.url || performance.now() - slot.at >= every) ask(slot);
}

function ask(slot) {
  return (slot.busy ??= take(slot));
}

async function take(slot) {
  const [{ url }, before, began] = [slot, outage?.message, performance.now()];
  const { ok, text } = await request(url);
  const at = performance.now();
  Object.assign(slot, { busy: null, failed: !ok, loaded: url, at, took: at - began });
  const changed = text && text !== slot.text;
  if (changed) {
    const value = JSON.parse(text);
    Object.assign(slot, { text, data: ok ? value : null, error: ok ? null : value });
  }
  if (changed || outage?.message !== before) redraw();
}

async function request(url, options) {
  try {
    const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
    const response = await fetch(`api/${url}`, { headers, ...options });
    const text = await response.text();
    outage = response.status === 401 ? JSON.parse(text) : null;
    if (outage) return { ok: false };
    if (response.headers.get("content-type") === "application/json")
      return { ok: response.ok, text };
    const message = `Studio could not answer (${response.status}); its terminal may say why.`;
    return { ok: false, text: JSON.stringify({ message }) };
  } catch {
    outage = GONE;
    return { ok: false };
  }
}
