// The words that wait for marks.
import { byId, html, recall, remember, show } from "./dom.js";

// After a key that marks nothing, someone may be typing a note outside its field, with an "a" or "n" in it.
const TYPING_MS = 1500;
const KEYS = "1234567890";
const IDLE = "No words are waiting. In an open-set test they appear here once they have been played.";

const NEUTRAL_KEYS = ["shift", "tab", "capslock", "numlock"];
const NOT_STORED = "Not stored. Enter works straight after a mark (N for none); or click Store marks.";

let request = null, marks = [], sent = null, typingUntil = 0;
// Enter stores only while the last thing done was to mark these words, so that no stray Enter does.
let justMarked = false;

function draw() {
  byId("marking").classList.toggle("waiting", Boolean(request));
  byId("mark-controls").disabled = !request;
  show("count", request ? `${marks.filter(Boolean).length} of ${marks.length} correct` : "");
  if (!request) return show("words", html("p", { class: "muted" }, IDLE));
  [...byId("words").children].forEach((button, index) => {
    button.setAttribute("aria-pressed", marks[index]);
    button.lastChild.textContent = [KEYS[index], marks[index] ? "✓ correct" : "wrong"].filter(Boolean).join(" · ");
  });
}

function mark(changed) {
  marks = marks.map(changed);
  remember("marks", { number: request.number, marks });
  justMarked = true;
  show("mark-hint");
  draw();
}

const toggle = (index) => mark((value, other) => (other === index ? !value : value));

export function showMarking(offered) {
  if (offered?.number === sent) offered = null;
  if (offered && offered.number !== request?.number) {
    justMarked = false;
    const kept = recall("marks");
    marks = kept?.number === offered.number ? kept.marks : offered.spoken.map(() => false);
    const buttons = offered.spoken.map((word) => html("button", {}, word, html("small")));
    buttons.forEach((button, index) => button.addEventListener("click", () => toggle(index)));
    byId("words").replaceChildren(...buttons);
  }
  if (!offered) show("mark-hint");
  request = offered;
  draw();
}

// `send` resolves to whether the session took the marks.
export function listenForMarks(send) {
  async function store(isMeant) {
    if (!request) return;
    if (!isMeant) return show("mark-hint", NOT_STORED);
    const answer = { number: request.number, marks: [...marks] };
    sent = request.number;
    showMarking(null);
    if (!(await send(answer))) sent = null;
  }
  function shortcut(key) {
    if (key === "enter") return () => store(justMarked);
    if (key === "a" || key === "n") return () => mark(() => key === "a");
    const index = [...KEYS].indexOf(key);
    return index >= 0 && index < marks.length ? () => toggle(index) : null;
  }
  byId("all").addEventListener("click", () => mark(() => true));
  byId("none").addEventListener("click", () => mark(() => false));
  // `detail` counts the mouse's clicks, and is 0 for a key.
  byId("store").addEventListener("click", (event) => event.detail < 2 && store(event.detail === 1 || justMarked));
  for (const type of ["pointerdown", "focusin"]) {
    document.addEventListener(type, (event) => event.target.closest?.("#marking") || (justMarked = false));
  }
  window.addEventListener("blur", () => (justMarked = false));
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const pressesButton = event.target.matches("button") && (key === " " || (key === "enter" && !event.target.closest("#words")));
    if (NEUTRAL_KEYS.includes(key) || pressesButton) return;
    const isElsewhere = event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, dialog");
    const act = !isElsewhere && shortcut(key);
    if (!isElsewhere && key.length === 1 && (!act || event.timeStamp < typingUntil)) typingUntil = event.timeStamp + TYPING_MS;
    if (!act || (key.length === 1 && event.timeStamp < typingUntil)) return void (justMarked = false);
    event.preventDefault();
    if (request && !event.repeat) act();
  });
}
