// Views describe elements with `h`, and `update` makes the page match. Elements that are still
// wanted stay where they are, and so keep their focus, scroll position and selected text.
// A string becomes a text node: nothing here, or anywhere else, parses markup.

const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();

/** `h("a.row", {href}, ...children)`. Children are elements or strings; falsy ones are left out. */
export function h(name, props, ...children) {
  const [tag, ...classes] = name.split(".");
  const className = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: className || null }, children };
}

export function update(parent, children) {
  const wanted = children.flat(Infinity).filter(Boolean);
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const name = identity(described.get(node));
    if (!spare.has(name)) spare.set(name, []);
    spare.get(name).push(node);
  }
  const nodes = wanted.map((child) => spare.get(identity(child))?.pop() ?? create(child, parent));
  for (const unwanted of spare.values()) unwanted.forEach((node) => node.remove());
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    // Moving an element drops its focus, so what stands before that one moves instead.
    while (node !== next && node.contains(document.activeElement)) {
      next = next.nextSibling;
      next.previousSibling.remove();
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    fill(node, wanted[index]);
  });
}

function identity(child) {
  return child?.tag ? `${child.tag} ${child.props.key ?? child.props.class?.split(" ")[0]}` : "";
}

function create(child, parent) {
  if (!child.tag) return document.createTextNode("");
  const drawn = child.tag === "svg" || parent.namespaceURI === SVG;
  return drawn ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function fill(node, child) {
  const before = described.get(node);
  if (before === child) return;
  described.set(node, child);
  if (!child.tag) {
    node.data = child;
    return;
  }
  for (const name in { ...before?.props, ...child.props }) {
    const value = child.props[name];
    if (name === "key" || name === "value" || value === before?.props[name]) continue;
    if (name.startsWith("on")) node[name] = (event) => void value?.(event);
    else if (name === "style")
      node.style.cssText = value ?? ""; // The CSP bars the attribute.
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  update(node, child.children);
  // Last, since a list needs its options. What a person has typed stays until the view's changes.
  const { value } = child.props;
  if (value !== before?.props.value) node.value = value ?? "";
}
