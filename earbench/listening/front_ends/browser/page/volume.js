// The level moves one step a press, so that it cannot jump.

import { button, element, paragraph, set, withStyle } from "./elements.js";

export function volume({ gains_db, start }, { texts, player }) {
  const last = gains_db.length - 1;
  let step = start;
  // Never louder unheard: the next Play would come as a shock.
  const mayMove = (change) => (change < 0 ? step > 0 : step < last && player.isBusy);

  function move(change) {
    if (mayMove(change)) player.setGain(gains_db[(step += change)], true);
  }

  function toggle() {
    if (player.isBusy) return player.stop();
    player.setGain(gains_db[step]);
    player.loop(0);
  }

  const bars = gains_db.map((_, index) => withStyle(element("span"), { height: 0.15 + (0.85 * index) / last }));
  const quieter = button("quieter", texts.volume_quieter, () => move(-1));
  const louder = button("louder", texts.volume_louder, () => move(1));
  const play = button("play", "", toggle);
  const parts = [element("div", "meter", ...bars), element("div", "volume", quieter, play, louder)];
  const isHeard = () => player.voices.length > 0;
  return {
    nodes: [element("div", "card centred", paragraph("instruction", texts.volume), ...parts)],
    keyHelp: texts.volume_keys,
    values: () => ({ volume_step: step }),
    missing: () => (isHeard() ? null : texts.volume_unheard),
    notice: () => (isHeard() && step === last ? texts.volume_highest : null),
    draw() {
      bars.forEach((bar, index) => bar.classList.toggle("on", index <= step));
      set(play, { textContent: player.isBusy ? texts.stop : texts.volume_play, className: player.isBusy ? "play" : "play strong" });
      set(quieter, { disabled: !mayMove(-1) });
      set(louder, { disabled: !mayMove(1) });
    },
    press(key, isHeld) {
      const change = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1 }[key];
      if (change && !(isHeld && change > 0)) move(change);
      else if (key === " " && !isHeld) toggle();
      return Boolean(change) || key === " ";
    },
  };
}
