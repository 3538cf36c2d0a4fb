// One of several options, a step of a scale, or a place on a line; with or without sounds to hear first.

import { button, clamp, element, filled, mark, paragraph, set, withStyle } from "./elements.js";
import { freely, inTurn } from "./playing.js";
import { slider } from "./slider.js";

const COLUMN_LENGTH = 7;
const MOST_WORDED_SOUNDS = 3; // More have room only for their names.

export function choosing(view, stage) {
  const { texts } = stage;
  const sounds = view.names.length ? (view.playing === "free" ? switched : played)(view, stage) : null;
  const isOpen = () => !sounds?.missing();
  const answer = view.slider ? line(view, isOpen) : options(view, isOpen);
  const step = (text, node) => element("section", "card step", element("h2", "", text), node);
  const parts = sounds ? [step(texts.pair_listen, sounds.node), step(texts.pair_choose, answer.node)] : [answer.node];
  return {
    nodes: [paragraph("question", view.question), element("div", sounds ? "steps" : "asked", ...parts)],
    keyHelp: sounds?.keyHelp ?? texts[view.slider ? "slider_keys" : "question_keys"],
    hasStop: Boolean(sounds) && view.playing === "free",
    start: sounds?.start,
    isCutShort: sounds?.isCutShort,
    values: () => ({ choice: answer.choice(), ...(sounds ? { plays: sounds.plays() } : {}) }),
    missing() {
      const unanswered = texts[view.slider ? "slider_unanswered" : "question_unanswered"];
      return sounds?.missing() ?? (answer.choice() === null ? unanswered : null);
    },
    draw() {
      sounds?.draw();
      answer.draw();
    },
    press: (key) => sounds?.press(key) || answer.press(key),
  };
}

// A sound's key is its name, where that is one letter or digit.
const keysOf = (names) => names.map((name, index) => (names.every((one) => /^[A-Z0-9]$/i.test(one)) ? name.toUpperCase() : String(index + 1)));

// Only then can a step be chosen by its number.
const areDigits = (steps) => steps?.every((step) => /^\d$/.test(step));

const row = (className, nodes, count = nodes.length) => withStyle(element("div", `row ${className}`, ...nodes), { count });

function switched({ names }, stage) {
  const { texts, player } = stage;
  const [sounds, keys] = [freely(stage), keysOf(names)];
  const buttons = names.map((_, index) => button("play", "", () => sounds.play(index)));
  return {
    node: row("sounds", buttons),
    keyHelp: filled(texts.pair_keys, { letters: keys.join(", ") }),
    plays: () => sounds.plays,
    missing() {
      const unheard = names.filter((_, index) => !sounds.hasHeard(index));
      if (!unheard.length) return null;
      return names.length === 1 ? texts.volume_unheard : filled(texts.pair_unheard, { letters: unheard.join(", ") });
    },
    draw() {
      buttons.forEach((node, index) => {
        const label = filled(index === player.playing ? texts.pair_playing : texts.pair_play, { letter: names[index] });
        set(node, { textContent: names.length > MOST_WORDED_SOUNDS ? names[index] : names.length > 1 ? label : texts.volume_play });
        mark(node, index === player.playing);
      });
    },
    press(key) {
      if (keys.includes(key.toUpperCase())) sounds.play(keys.indexOf(key.toUpperCase()));
      else if (key === " ") player.stop();
      else return false;
      return true;
    },
  };
}

function played({ names, playing, gap_s, steps, slider: isLine }, stage) {
  const { texts, player } = stage;
  const [sounds, isOnce, isAlone] = [inTurn(stage, gap_s), playing === "once", names.length === 1];
  const keys = isAlone ? [" "] : keysOf(names);
  const mayRepeat = () => !isOnce && sounds.hasEnded();
  const repeat = (index) => mayRepeat() && player.inTurn([index]);
  const buttons = names.map((_, index) => button("play lamp", "", () => repeat(index)));
  const help = isLine ? "slider_keys" : isOnce ? "once_keys" : areDigits(steps) ? "scale_keys" : "in_turn_keys";
  return {
    node: row("sounds", buttons),
    keyHelp: filled(texts[help], { letters: isAlone ? texts.space_key : keys.join(", ") }),
    start: sounds.start,
    isCutShort: () => isOnce && sounds.isCutShort(),
    plays: sounds.plays,
    missing: () => (sounds.hasEnded() ? null : texts.in_turn_listen),
    draw() {
      buttons.forEach((node, index) => {
        const [letter, isOn] = [names[index], index === player.playing];
        const alone = isOn ? texts.in_turn_playing : mayRepeat() ? texts.in_turn_again : texts.sentence_listen;
        const among = mayRepeat() && names.length <= MOST_WORDED_SOUNDS ? filled(isOn ? texts.pair_playing : texts.pair_play, { letter }) : letter;
        set(node, { textContent: isAlone ? alone : among });
        mark(node, isOn, mayRepeat());
      });
    },
    press(key) {
      if (isOnce || !keys.includes(key.toUpperCase())) return false;
      repeat(keys.indexOf(key.toUpperCase()));
      return true;
    },
  };
}

function options({ options: labels, names, steps }, isOpen) {
  let choice = null;
  const choose = (index) => isOpen() && (choice = index);
  const hasSigns = steps?.some((step) => step < 0);
  const numbers = steps?.map((step) => (hasSigns && step > 0 ? `+${step}` : String(step).replace("-", "−")));
  const buttons = labels.map((label, index) => {
    const node = button(label.length === 1 ? "option letter" : "option", paragraph("", label), () => choose(index));
    if (numbers && numbers[index] !== label) node.prepend(element("b", "", numbers[index]));
    return node;
  });
  const areSounds = labels.every((label) => names.includes(label));
  // Where every option is a sound, each lies under its own.
  if (areSounds) buttons.forEach((node, index) => (node.style.gridColumn = names.indexOf(labels[index]) + 1));
  const isShort = labels.length <= 3 && labels.every((label) => label.length <= 18);
  const rows = labels.length <= COLUMN_LENGTH ? labels.length : Math.ceil(labels.length / 2);
  const shape = steps ? "scale" : areSounds || isShort ? "" : "long";
  const keys = areDigits(steps) ? steps.map(String) : labels.map((label) => keysOf(names)[names.indexOf(label)]);
  return {
    node:
      names.length || steps
        ? row(shape, buttons, areSounds ? names.length : labels.length)
        : withStyle(element("div", "list", ...buttons), { rows }),
    choice: () => choice,
    draw: () => buttons.forEach((node, index) => mark(node, index === choice, isOpen())),
    press(key) {
      const [last, isList] = [labels.length - 1, !names.length && !steps];
      const step = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: steps ? -1 : 1, ArrowUp: steps ? 1 : -1 }[key];
      // In a row, the first press chooses the side that it points to, so that neither side is the easier one.
      if (step) choose(choice === null ? (step > 0 !== isList ? last : 0) : clamp(choice + step, 0, last));
      else if (keys.includes(key.toUpperCase())) choose(keys.indexOf(key.toUpperCase()));
      else return false;
      buttons[choice]?.scrollIntoView({ block: "nearest" });
      return true;
    },
  };
}

// A visual analogue scale, which shows no number.
function line({ options: [low, high], question, names }, isOpen) {
  const own = slider({ label: question, mayMove: isOpen });
  const ends = element("div", "ends", paragraph("", low), paragraph("", high));
  const node = element("div", names.length ? "line" : "line card", own.node, ends);
  return { node, choice: () => own.value, draw: () => node.classList.toggle("shut", !isOpen()), press: own.press };
}
