// All that decides what is shown is in the address: `#/runs/ID?tab=patch&config=open`.

const KINDS = ["waiting", "runs", "plans", "batches", "routines", "stats"];
const OF_THE_LIST = ["q", "status", "routine", "days", "older"];

let parsed = { hash: null };

export function route() {
  if (parsed.hash !== location.hash) {
    const [path, query] = location.hash.split("?");
    const [, kind, id] = path.split("/");
    parsed = {
      hash: location.hash,
      kind: KINDS.includes(kind) ? kind : "runs",
      id: id?.match(/^[\w.-]+$/)?.[0],
      query: Object.fromEntries(new URLSearchParams(query)),
    };
  }
  return parsed;
}

export function link(kind, id, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return `#/${kind}${id ? `/${id}` : ""}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** This address with some of its query changed. Null removes a key. */
export function here(changes) {
  const { kind, id, query } = route();
  return link(kind, id, { ...query, ...changes });
}

/** Another entry of this list, or the list alone, with the same filters and page. */
export function inList(id) {
  const { kind, query } = route();
  return link(kind, id, Object.fromEntries(OF_THE_LIST.map((name) => [name, query[name]])));
}
