// A sound that plays once, by itself, and the ways to answer it.

import { button, clamp, element, filled, mark, paragraph, set, withStyle } from "./elements.js";
import { inTurn } from "./playing.js";

const KEYPAD = [..."123456789", null, "0"];

// `build` gets the sound and the prompt's node, and gives the rest of the screen.
function heardOnce(question, stage, build) {
  const sound = inTurn(stage);
  const prompt = paragraph("cue", "");
  const own = build(sound, prompt);
  return {
    start: sound.start,
    isCutShort: sound.isCutShort,
    ...own,
    values: () => ({ ...own.values(), plays: sound.plays()[0] }),
    missing: () => (sound.hasEnded() ? (own.missing?.() ?? null) : ""),
    draw() {
      set(prompt, { textContent: sound.hasEnded() ? question : stage.texts.sentence_listen });
      prompt.classList.toggle("listening", !sound.hasEnded());
      own.draw();
    },
  };
}

function widthInEm(word) {
  const pen = element("canvas").getContext("2d");
  pen.font = `700 100px ${getComputedStyle(document.body).fontFamily}`;
  return pen.measureText(word).width / 100;
}

export function grid({ grid: columns }, stage) {
  const { texts } = stage;
  return heardOnce(texts.grid_prompt, stage, (sound, prompt) => {
    const rows = columns.map(() => null);
    let [current, isByKeys] = [0, false];
    const choose = (column, row) => ([rows[column], current, isByKeys] = [row, column, false]);
    const buttons = columns.map((words, column) => words.map((word, row) => button("word", word, () => choose(column, row))));
    const nodes = buttons.map((own) => element("div", "words", ...own));
    const longest = Math.max(...columns.flat().map(widthInEm));
    const board = Object.assign(element("div", "grid", ...nodes), { dir: "auto" });
    return {
      nodes: [prompt, withStyle(board, { longest, rows: Math.max(...columns.map((words) => words.length)) })],
      keyHelp: texts.grid_keys,
      values: () => ({ words: rows.map((row, column) => columns[column][row] ?? null) }),
      missing: () => (rows.includes(null) ? texts.grid_unanswered : null),
      draw() {
        const isOpen = sound.hasEnded();
        buttons.forEach((own, column) => own.forEach((node, row) => mark(node, rows[column] === row, isOpen)));
        nodes.forEach((node, column) => node.classList.toggle("current", isByKeys && column === current));
      },
      press(key) {
        const sideways = { ArrowLeft: -1, ArrowRight: 1 }[key] * (getComputedStyle(board).direction === "rtl" ? -1 : 1);
        const [down, count] = [{ ArrowUp: -1, ArrowDown: 1 }[key], columns[current].length];
        if (!sound.hasEnded() || !(sideways || down)) return false;
        if (sideways) current = clamp(current + sideways, 0, columns.length - 1);
        else rows[current] = ((rows[current] ?? (down > 0 ? -1 : 0)) + down + count) % count;
        return (isByKeys = true);
      },
    };
  });
}

export function keypad({ grid: columns }, stage) {
  const { texts } = stage;
  return heardOnce(texts.keypad_prompt, stage, (sound, prompt) => {
    const digits = [];
    const takes = (digit) => sound.hasEnded() && Boolean(columns[digits.length]?.includes(digit));
    const enter = (digit) => takes(digit) && digits.push(digit);
    const slots = columns.map(() => element("span", "slot"));
    const keys = KEYPAD.map((digit) => (columns[0].includes(digit) ? button("digit", digit, () => enter(digit)) : element("span")));
    const erase = button("erase", texts.keypad_delete, () => digits.pop());
    const pad = [element("div", "slots", ...slots), element("div", "keypad", ...keys, erase)];
    return {
      nodes: [element("div", "card centred", prompt, ...pad)],
      keyHelp: texts.keypad_keys,
      values: () => ({ words: digits }),
      missing: () => (digits.length < columns.length ? filled(texts.keypad_unanswered, { count: columns.length }) : null),
      draw() {
        slots.forEach((node, index) => {
          set(node, { textContent: digits[index] ?? "" });
          node.classList.toggle("current", sound.hasEnded() && index === digits.length);
        });
        for (const node of keys) set(node, { disabled: !sound.hasEnded() });
        set(erase, { disabled: !digits.length });
      },
      press(key) {
        if (key === "Backspace") digits.pop();
        else if (/^\d$/.test(key)) enter(key);
        else return false;
        return true;
      },
    };
  });
}

export function typed({ longest }, stage) {
  const { texts } = stage;
  return heardOnce(texts.typed_prompt, stage, (sound, prompt) => {
    // No help from the browser, which would suggest words and remember them.
    const field = Object.assign(element("input", "typed"), { maxLength: longest, autocomplete: "off", spellcheck: false, dir: "auto" });
    const attributes = { autocorrect: "off", autocapitalize: "off", enterkeyhint: "next", "aria-label": texts.typed_prompt };
    for (const [name, value] of Object.entries(attributes)) field.setAttribute(name, value);
    return {
      nodes: [element("div", "card centred", prompt, field, paragraph("hint", texts.typed_empty))],
      keyHelp: texts.typed_keys,
      start() {
        sound.start();
        field.focus();
      },
      values: () => ({ typed: field.value.normalize("NFC").trim().slice(0, longest) }),
      draw() {},
    };
  });
}

// "Too loud" works from the sound's start and stops it. The sound comes again after a pause.
export function loudness({ question }, stage) {
  const { texts } = stage;
  return heardOnce(question, stage, (sound, prompt) => {
    let isTooLoud = null;
    const fine = button("option", texts.tone_fine, () => (isTooLoud = false));
    const loud = button("option", texts.tone_too_loud, () => (isTooLoud = true));
    return {
      nodes: [element("div", "card centred", prompt, withStyle(element("div", "row", fine, loud), { count: 2 }))],
      keyHelp: texts.tone_keys,
      isCutShort: () => false,
      isDone: () => isTooLoud !== null,
      values: () => ({ too_loud: isTooLoud }),
      draw() {
        set(fine, { disabled: !sound.hasEnded() });
        set(loud, { disabled: !sound.isSounding() });
      },
      press: (key) => ({ ArrowLeft: fine, ArrowRight: loud })[key]?.click(),
    };
  });
}
