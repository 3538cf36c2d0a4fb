// The listener hears every version of every item, as in MUSHRA's training.

import { button, element, filled, mark, paragraph } from "./elements.js";
import { freely } from "./playing.js";

const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export function familiarisation({ rows, has_reference }, stage) {
  const { texts, player } = stage;
  const sounds = freely(stage);
  const cells = rows.flatMap((count, row) => Array.from({ length: count }, (_, column) => ({ row, column })));
  let chosen = null;

  function play(index) {
    sounds.play(index, { restart: cells[index].row !== cells[chosen]?.row });
    chosen = index;
    buttons[index].scrollIntoView({ block: "nearest" });
  }

  // Numbers, so that nobody takes them for the letters of a trial.
  const buttons = cells.map(({ column }, index) => {
    const isReference = has_reference && !column;
    const label = isReference ? texts.reference : String(has_reference ? column : column + 1);
    return button(isReference ? "play reference" : "play", label, () => play(index));
  });
  const cards = rows.map((_, row) => element("div", "card versions", ...buttons.filter((_, index) => cells[index].row === row)));
  return {
    nodes: [paragraph("prompt", texts[has_reference ? "familiarisation" : "familiarisation_alone"]), ...cards],
    keyHelp: texts.familiarisation_keys,
    hasStop: true,
    values: () => ({}),
    missing() {
      const count = cells.filter((_, index) => !sounds.hasHeard(index)).length;
      return count ? filled(texts.familiarisation_unheard, { count }) : null;
    },
    draw() {
      buttons.forEach((node, index) => {
        mark(node, index === player.playing);
        node.classList.toggle("visited", sounds.hasHeard(index));
      });
    },
    press(key) {
      if (key !== " " && !(key in MOVES)) return false;
      if (key === " " && player.isBusy) player.stop();
      else if (key === " " || chosen === null) play(chosen ?? 0);
      else {
        const [row, column] = [cells[chosen].row + MOVES[key][0], cells[chosen].column + MOVES[key][1]];
        const index = cells.findIndex((cell) => cell.row === row && cell.column === column);
        if (index >= 0) play(index);
      }
      return true;
    },
  };
}
