// A slider from 0 to 100 that starts unset. The style sheet decides whether it stands or lies.

import { clamp, element, onDrag, set, withStyle } from "./elements.js";

const STEPS = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1, PageUp: 10, PageDown: -10, Home: 100, End: -100 };
const UNSET_STARTS_AT = 50;

export function slider({ label, showsNumber = false, mayMove = () => true }) {
  const knob = Object.assign(element("span", "knob"), { hidden: true });
  const track = element("span", "track", knob);
  const node = Object.assign(element("div", "slider", track), { tabIndex: 0 });
  const attributes = { role: "slider", "aria-label": label, "aria-valuemin": 0, "aria-valuemax": 100 };
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  const self = {
    node,
    value: null,
    // Without a number, Home is the left end.
    press(key) {
      if (!(key in STEPS)) return false;
      const isTurned = !showsNumber && ["Home", "End"].includes(key);
      if (mayMove()) moveTo((self.value ?? UNSET_STARTS_AT) + (isTurned ? -1 : 1) * STEPS[key]);
      return true;
    },
  };

  function moveTo(value) {
    self.value = clamp(Math.round(value), 0, 100);
    set(withStyle(knob, { at: `${self.value}%` }), { hidden: false, textContent: showsNumber ? String(self.value) : "" });
    node.setAttribute("aria-valuenow", self.value);
  }

  onDrag(node, mayMove, ({ clientX, clientY }) => {
    const box = track.getBoundingClientRect();
    const share = box.width > box.height ? (clientX - box.left) / box.width : (box.bottom - clientY) / box.height;
    if (mayMove()) moveTo(100 * share);
  });
  return self;
}
