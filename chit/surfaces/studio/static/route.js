// All that decides what is shown is in the address: `#/runs/ID?tab=patch&config=open`.

let parsed = { hash: null };

export function route() {
  if (parsed.hash !== location.hash) {
    const [path, query] = location.hash.split("?");
    const [, kind, id] = path.split("/");
    parsed = {
      hash: location.hash,
      kind: ["plans", "batches"].includes(kind) ? kind : "runs",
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
