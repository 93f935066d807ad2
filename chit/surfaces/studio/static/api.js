// A view asks for data while it is drawn. What it asked for is kept fresh until it stops asking.

export const LIVE = 500;
export const IDLE = 2000;
export const ONCE = Infinity;

const GONE = {
  message: "Studio is not answering, so this page may be out of date.",
  help: "Run `chit studio` and open the address that it prints.",
};

const slots = new Map();
let onChange;

/** Set while the server cannot be reached, or refuses the token. */
export let outage = null;

/** Move the token from the address to this origin's storage, so that links do not carry it. */
export function takeToken() {
  const found = location.hash.match(/^#token=([\w-]+)/);
  if (!found) return;
  localStorage.setItem("token", found[1]);
  history.replaceState(null, "", "#/runs");
  slots.clear();
}

/** `{data, error}`, both unset at first. When only the query changes, the old data stands in. */
export function load(path, query = {}, every = IDLE) {
  if (!slots.has(path)) slots.set(path, {});
  const url = `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
  const slot = Object.assign(slots.get(path), { url, every, wanted: true });
  refresh(slot);
  return slot;
}

/** Draw, and forget whatever the drawing did not ask for. */
export function collecting(draw) {
  for (const slot of slots.values()) slot.wanted = false;
  draw();
  for (const [path, slot] of slots) if (!slot.wanted) slots.delete(path);
}

export function watch(listener) {
  onChange = listener;
  setInterval(() => document.hidden || slots.forEach(refresh), LIVE / 4);
}

/** Resolves to the server's complaint, if it has one. */
export async function post(path) {
  const { ok, text } = await request(path, "POST");
  return ok ? null : text ? JSON.parse(text) : GONE;
}

async function refresh(slot) {
  const { url } = slot;
  const every = slot.failed ? Math.min(slot.every, IDLE) : slot.every;
  if (slot.busy || (slot.loaded === url && performance.now() - slot.at < every)) return;
  slot.busy = true;
  const before = outage?.message;
  const { ok, text } = await request(url, "GET");
  Object.assign(slot, { busy: false, failed: !ok, loaded: url, at: performance.now() });
  const changed = text && text !== slot.text;
  if (changed) {
    const value = JSON.parse(text);
    Object.assign(slot, { text, data: ok ? value : null, error: ok ? null : value });
  }
  if (changed || outage?.message !== before) onChange();
}

async function request(url, method) {
  try {
    const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
    const response = await fetch(`api/${url}`, { method, headers });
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
