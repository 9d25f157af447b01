// Elements are made here and nowhere else. Strings become text nodes, so nothing that people wrote is ever parsed.

export const byId = (id) => document.getElementById(id);

const present = (child) => child !== undefined && child !== null && child !== false;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (!present(value)) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value === true ? "" : value);
  }
  return put(node, ...children);
}

export function put(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(present));
  return node;
}

export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A name, which keeps its own direction. */
export const bold = (name) => el("b", {}, el("bdi", {}, name));

/** A double click acts once: by its second half, the opposite action or another row's may be under the pointer. */
export const button = (label, act, kind) =>
  el("button", { type: "button", class: kind, onclick: (event) => event.detail < 2 && act(event) }, label);

export const closeButton = (label, act) => Object.assign(button("×", act, "round"), { ariaLabel: label });

/** A link that opens in a new tab, or nothing if `url` is not http(s). */
export function link(url, label) {
  if (!/^https?:\/\//i.test(url ?? "") || !URL.canParse(url)) return null;
  return el("a", { href: url, target: "_blank", rel: "noopener noreferrer", title: url }, label);
}

/** Returns a function that fills `node` only when `key` has changed, so that focus and clicks survive redraws. */
export function redrawer(node) {
  let drawn;
  return (key, children) => {
    const wanted = JSON.stringify(key);
    if (wanted === drawn) return;
    drawn = wanted;
    const controls = () => [...node.querySelectorAll("button, a, select, summary")];
    const focused = controls().indexOf(document.activeElement);
    put(node, children());
    controls()[focused]?.focus({ preventScroll: true });
  };
}
