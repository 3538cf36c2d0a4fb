// Everything is built from nodes and never from markup, so a study's text stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null));
  return node;
}

export const paragraph = (className, text) => Object.assign(element("p", className, text), { dir: "auto" });

export const paragraphs = (text) => text.split(/\n\s*\n/).map((part) => paragraph("", part));

export function button(className, label, action) {
  const node = element("button", className, label);
  node.addEventListener("click", action);
  return node;
}

// Screens are drawn anew many times a second. Writing only what changed keeps screen readers quiet.
export function set(node, properties) {
  for (const [name, value] of Object.entries(properties)) if (node[name] !== value) node[name] = value;
}

export function mark(node, isPressed, isOpen = true) {
  if (node.getAttribute("aria-pressed") !== String(isPressed)) node.setAttribute("aria-pressed", isPressed);
  set(node, { disabled: !isOpen });
}

export function withStyle(node, variables) {
  for (const [name, value] of Object.entries(variables)) node.style.setProperty(`--${name}`, value);
  return node;
}

export const clamp = (value, lowest, highest) => Math.min(Math.max(value, lowest), highest);

export const filled = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);

// `begin` says whether to follow this press.
export function onDrag(node, begin, move, end = () => {}) {
  let held = null;
  node.addEventListener("pointerdown", (event) => {
    if (event.button || held !== null || !begin(event)) return;
    held = event.pointerId;
    node.setPointerCapture(held);
    move(event);
  });
  node.addEventListener("pointermove", (event) => event.pointerId === held && move(event));
  for (const type of ["pointerup", "pointercancel"]) {
    node.addEventListener(type, (event) => {
      if (event.pointerId !== held) return;
      held = null;
      end();
    });
  }
}
