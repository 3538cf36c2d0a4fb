// The screens without sound or options: a text, the consent, a written answer and the last page.

import { button, element, filled, mark, paragraph, paragraphs, withStyle } from "./elements.js";

const card = (text, ...more) => element("div", "card text", ...paragraphs(text), ...more);

export function read({ body, wait_s }, { texts }) {
  const overMs = performance.now() + 1000 * wait_s;
  return {
    nodes: [card(body)],
    missing() {
      const seconds = Math.ceil((overMs - performance.now()) / 1000);
      const time = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
      return seconds > 0 ? filled(texts.break_remaining, { time }) : null;
    },
  };
}

export function consent({ body }, { texts }) {
  let agrees = null;
  const yes = button("option", texts.consent_agree, () => (agrees = true));
  const no = button("option", texts.consent_decline, () => (agrees = false));
  return {
    nodes: [card(body, withStyle(element("div", "row", yes, no), { count: 2 }))],
    keyHelp: texts.question_keys,
    values: () => ({ consent: agrees }),
    missing: () => (agrees === null ? texts.question_unanswered : null),
    draw() {
      mark(yes, agrees === true);
      mark(no, agrees === false);
    },
    press(key) {
      const node = { ArrowLeft: yes, ArrowRight: no }[key];
      node?.click();
      node?.scrollIntoView({ block: "center" });
      return Boolean(node);
    },
  };
}

export function write({ question, hint, limits, decimals, optional, longest }, { texts }) {
  const field = limits ? element("input", "number") : element("textarea");
  Object.assign(field, { maxLength: longest, autocomplete: "off", spellcheck: false, dir: "auto" });
  // A phone's keypad for numbers may lack the minus sign.
  if (limits?.[0] >= 0) field.inputMode = decimals ? "decimal" : "numeric";
  field.setAttribute("aria-label", question);

  function isAccepted(text) {
    if (!text || !limits) return Boolean(text) || optional;
    const [found, value] = [text.match(/^-?[0-9]+(?:[.,]([0-9]+))?$/), Number(text.replace(",", "."))];
    return Boolean(found) && (found[1] ?? "").length <= decimals && limits[0] <= value && value <= limits[1];
  }

  const typed = () => field.value.replace(/[\0\x1c-\x1f\x85\p{Surrogate}]/gu, "").trim();
  return {
    nodes: [paragraph("question", question), element("div", "card centred", field, paragraph("hint", hint))],
    keyHelp: limits ? "" : texts.browser_write_keys,
    start: () => field.focus(),
    values: () => ({ typed: typed() }),
    missing: () => (isAccepted(typed()) ? null : typed() ? hint : ""),
  };
}

export function lastPage({ body, code, address }, texts) {
  if (!code) return [card(body)];
  const back = Object.assign(element("a", "button strong", texts.to_prolific), { href: address });
  return [card(body, element("p", "", `${texts.completion_code}: `, element("code", "", code)), back)];
}
