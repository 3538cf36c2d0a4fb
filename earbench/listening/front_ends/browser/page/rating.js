// A slider for each sound. With a reference, it is a MUSHRA trial after ITU-R BS.1534-3.

import { button, element, filled, mark, paragraph, set, withStyle } from "./elements.js";
import { loopEditor } from "./loop_editor.js";
import { freely } from "./playing.js";
import { slider } from "./slider.js";

export function rating(view, stage) {
  const { texts, player } = stage;
  const sounds = freely(stage);
  const letters = view.has_reference ? view.names.slice(0, -1) : view.names;
  const isAlone = view.names.length === 1;
  // That of a rated sound would tell on it, so only a reference's waveform is shown.
  const editor = view.has_reference ? loopEditor(player.buffers.at(-1), followLoop) : null;
  let notice = null;

  function play(index) {
    notice = null;
    sounds.play(index, editor ? { span: editor.span } : {});
  }

  function followLoop() {
    if (player.playing !== null) player.loop(player.playing, { span: editor.span });
  }

  function loopWhole() {
    editor.mark(0, player.buffers.at(-1).length);
    followLoop();
  }

  const sliders = letters.map((letter, index) => {
    const mayMove = () => {
      const refusal = isAlone ? texts.volume_unheard : filled(texts.mushra_not_playing, { letter });
      notice = player.playing === index ? null : refusal;
      return !notice;
    };
    return slider({ label: letter, showsNumber: true, mayMove });
  });
  const buttons = view.names.map((name, index) => {
    const label = isAlone ? texts.volume_play : (letters[index] ?? texts.reference);
    return button(index < letters.length ? "play" : "reference", label, () => play(index));
  });
  const columns = sliders.map(({ node }, index) => element("div", "column", buttons[index], node));
  const bands = view.labels.map((label, index) => {
    const band = element("div", "band", paragraph("", label));
    band.dataset.from = Math.round((100 * index) / view.labels.length);
    return band;
  });
  const isWordy = view.labels.some((label) => label.length * bands.length > 45);
  const whole = editor && button("whole", texts.mushra_whole, loopWhole);
  const board = element(
    "div",
    `board${editor ? " with-reference" : ""}${isAlone ? " alone" : ""}`,
    ...(editor ? [element("div", "tools", buttons.at(-1), whole), editor.node] : []),
    element("div", isWordy ? "bands wordy" : "bands", ...bands),
    element("div", "columns", ...columns),
  );

  const lettersWhere = (test) => letters.filter((_, index) => test(index)).join(", ");
  return {
    nodes: [paragraph(editor ? "prompt" : "question", view.question), withStyle(board, { bands: bands.length })],
    keyHelp: filled(texts[editor ? "mushra_keys" : "rating_keys"], { letters: letters.join(", ") }),
    hasStop: true,
    notice: () => notice,
    values: () => ({ ratings: sliders.map(({ value }) => value), plays: sounds.plays.slice(0, letters.length) }),
    missing() {
      const unheard = lettersWhere((index) => !sounds.hasHeard(index));
      const unrated = lettersWhere((index) => sounds.hasHeard(index) && sliders[index].value === null);
      if (isAlone && (unheard || unrated)) return unheard ? texts.volume_unheard : texts.slider_unanswered;
      const parts = [
        unrated && filled(texts.mushra_unrated, { letters: unrated }),
        unheard && filled(texts.mushra_unheard, { letters: unheard }),
      ];
      const lacksTop = view.needs_top && sliders.every(({ value }) => value !== 100);
      return parts.filter(Boolean).join("   ·   ") || (lacksTop ? texts.mushra_no_top : null);
    },
    draw() {
      const playing = player.playing;
      buttons.forEach((node, index) => mark(node, index === playing));
      columns.forEach((node, index) => node.classList.toggle("active", index === playing));
      editor?.draw(player.position);
      if (whole) set(whole, { disabled: editor.isWhole() });
    },
    press(key) {
      const [count, playing, position] = [view.names.length, player.playing, player.position];
      const named = [...letters, ...(editor ? ["R"] : [])].indexOf(key.toUpperCase());
      if (named >= 0) play(named);
      else if (key === " ") player.stop();
      else if (key === "ArrowRight") play(((playing ?? count - 1) + 1) % count);
      else if (key === "ArrowLeft") play(((playing ?? count - 1) + count - 1) % count);
      else if (editor && key === "0") loopWhole();
      else if (editor && position !== null && ["1", "2"].includes(key)) {
        editor.mark(editor.span[key === "1" ? 1 : 0], position);
        followLoop();
      } else return sliders[playing]?.press(key);
      return true;
    },
  };
}
