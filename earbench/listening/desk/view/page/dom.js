// Everything is built from nodes and never from markup, so users' text stays text.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Unchanged nodes stay, so that polling costs no click, focus or selection.
export function show(id, ...children) {
  const target = byId(id);
  const fresh = html("div", {}, ...children);
  if (fresh.innerHTML !== target.innerHTML) target.replaceChildren(...fresh.childNodes);
}

export const signed = (value, digits) => (Number(value.toFixed(digits)) || 0).toFixed(digits).replace("-", "−");

// What has not been stored yet survives a reload. The path tells one run from another.
export const recall = (name) => JSON.parse(sessionStorage.getItem(location.pathname + name));

export function remember(name, value) {
  sessionStorage.setItem(location.pathname + name, JSON.stringify(value));
  return value;
}
