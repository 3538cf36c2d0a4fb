// What every page has: its heading, Pause, Stop and Next, the keyboard, and the timed events.
//
// A screen is an object with `nodes`, and any of `keyHelp`, `hasStop`, `missing()`, `notice()`, `values()`, `draw()`,
// `press(key, isHeld)` (true if it took the key), `start()` (also after a pause), `isCutShort()` and `isDone()`.

import { byId, element, paragraphs, set, withStyle } from "./elements.js";
import { Player } from "./player.js";
import { sleep } from "./requests.js";

const DOUBLE_CLICK_MS = 300;
const PATIENCE_MS = 600;
const FRAME_MS = 40;
const ids = ["heading", "screen", "paused", "pause", "resume", "stop", "status", "next", "keys"];
const ui = Object.fromEntries(ids.map((id) => [id, byId(id)]));

export class Stage {
  #page = null;
  #leftMs = -Infinity;
  #resumedMs = -Infinity;
  #waiting;

  constructor({ texts, language, rate_hz, is_pilot, heard_after_s }) {
    Object.assign(this, { texts, heardAfterS: heard_after_s });
    // Without this, an iPhone that is set to silent plays nothing.
    if (navigator.audioSession) navigator.audioSession.type = "playback";
    this.player = new Player(new AudioContext({ sampleRate: rate_hz }));
    document.documentElement.lang = language;
    set(byId("pilot"), { textContent: texts.pilot_label, hidden: !is_pilot });
    byId("offline").textContent = texts.reconnecting;
    ui.paused.append(...paragraphs(texts.paused));
    for (const name of ["pause", "resume"]) {
      ui[name].append(element("span", "with-keys", texts[name]), element("span", "by-touch", texts[`touch_${name}`]));
    }
    ui.next.textContent = texts.next;
    ui.stop.textContent = texts.stop;
    this.#listen();
  }

  // Gives { values, duration_s, events }, with times as performance.now(). A page that was cut short has no values.
  async present(view, makeScreen, buffers = []) {
    await sleep(this.#leftMs + DOUBLE_CLICK_MS - performance.now());
    this.player.load(buffers);
    const screen = makeScreen(view, this);
    this.#frame(view, screen.nodes);
    ui.keys.textContent = screen.keyHelp ?? "";
    return new Promise((resolve) => {
      const now = performance.now();
      this.#page = { view, screen, resolve, events: [["page_shown", now, ""]], responses: [], spentMs: 0, sinceMs: now };
      this.#page.answer = answerOn(screen);
      if (view.names.length && (document.hidden || this.player.context.state !== "running")) this.#pause();
      else screen.start?.();
      this.#draw();
    });
  }

  // A last page, which has no buttons of ours.
  close(view, nodes) {
    this.#page = null;
    this.player.stop();
    this.#frame(view, nodes);
    ui.keys.textContent = ui.status.textContent = "";
    for (const name of ["pause", "resume", "stop", "next", "paused"]) ui[name].hidden = true;
    ui.screen.hidden = false;
  }

  #frame(view, nodes) {
    clearTimeout(this.#waiting);
    document.title = ui.heading.textContent = view.heading;
    document.body.dataset.kind = view.kind;
    if ("progress" in view) withStyle(byId("progress"), { done: view.progress });
    ui.screen.replaceChildren(...nodes);
    ui.screen.inert = false;
    ui.heading.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  #listen() {
    const { context } = this.player;
    ui.next.addEventListener("click", () => this.#goOn());
    ui.stop.addEventListener("click", () => this.player.stop());
    ui.pause.addEventListener("click", () => this.#pause());
    ui.resume.addEventListener("click", () => this.#resume());
    // A clicked button does not take the focus, so that Enter still means Next.
    document.addEventListener("mousedown", (event) => {
      if (!event.target.closest?.("button, [role=slider]")) return;
      event.preventDefault();
      if (document.activeElement?.matches("button, [role=slider]")) document.activeElement.blur();
    });
    document.addEventListener("keydown", (event) => this.#key(event));
    // Sound can only be switched on within a gesture.
    for (const type of ["click", "keydown"]) document.addEventListener(type, () => context.resume(), true);
    for (const type of ["click", "keydown", "input", "pointerdown", "pointermove", "pointerup"]) {
      document.addEventListener(type, (event) => this.#noteInput(event));
    }
    const pauseSound = () => this.#page?.view.names.length && this.#pause();
    document.addEventListener("visibilitychange", () => document.hidden && pauseSound());
    context.addEventListener("statechange", () => context.state !== "running" && pauseSound());
    setInterval(() => this.#draw(), FRAME_MS);
  }

  #key(event) {
    const page = this.#page;
    if (!page || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const isOwn = event.target.matches?.("button:enabled, a") && ["Enter", " "].includes(event.key);
    const isTyping = event.target.matches?.(event.key === "Enter" ? "textarea" : "input, textarea");
    if (event.key === "Escape") this.#pause();
    else if (event.key === "Enter" && event.repeat) event.preventDefault();
    else if (isOwn || isTyping) return;
    else if (event.key === "Enter") page.isPaused ? this.#resume() : this.#goOn();
    else if (page.isPaused || !page.screen.press?.(event.key, event.repeat)) return;
    event.preventDefault();
  }

  #noteInput(event) {
    const page = this.#page;
    if (!page) return;
    const answer = answerOn(page.screen);
    if (answer !== page.answer) page.responses = [page.responses[0] ?? event.timeStamp, event.timeStamp];
    page.answer = answer;
    this.#draw();
  }

  #draw() {
    if (!this.#page) return;
    const { screen, isPaused = false } = this.#page;
    screen.draw?.();
    if (screen.isDone?.()) return this.#leave(screen.values());
    const missing = screen.missing?.() ?? null;
    const remark = screen.notice?.() ?? missing;
    const status = isPaused ? "" : (remark ?? (screen.values && !screen.isDone ? this.texts.ready : ""));
    set(ui.status, { textContent: status, className: remark ? "notice" : "" });
    set(ui.next, { hidden: isPaused || Boolean(screen.isDone), disabled: missing !== null });
    set(ui.stop, { hidden: isPaused || !screen.hasStop, disabled: !this.player.isBusy });
    for (const name of ["pause", "screen", "keys"]) set(ui[name], { hidden: isPaused });
    for (const name of ["resume", "paused"]) set(ui[name], { hidden: !isPaused });
  }

  #goOn() {
    const screen = this.#page?.screen;
    // Next lies where the button of the pause was.
    if (performance.now() - this.#resumedMs < DOUBLE_CLICK_MS) return;
    if (screen && !screen.isDone && (screen.missing?.() ?? null) === null) this.#leave(screen.values?.() ?? {});
  }

  #pause() {
    const page = this.#page;
    if (!page || page.isPaused) return;
    this.player.stop();
    page.isPaused = true;
    page.spentMs += performance.now() - page.sinceMs;
    page.events.push(["paused", performance.now(), ""]);
    ui.heading.textContent = this.texts.paused_title;
    this.#draw();
  }

  async #resume() {
    const page = this.#page;
    await this.player.context.resume();
    if (!page?.isPaused) return;
    page.isPaused = false;
    page.sinceMs = this.#resumedMs = performance.now();
    page.events.push(["resumed", page.sinceMs, ""]);
    ui.heading.textContent = page.view.heading;
    ui.heading.focus({ preventScroll: true });
    if (page.screen.isCutShort?.()) return this.#leave(null);
    this.#draw();
    page.screen.start?.();
  }

  #leave(values) {
    const { view, resolve, events, responses, spentMs, sinceMs } = this.#page;
    const now = (this.#leftMs = performance.now());
    this.#page = null;
    this.player.stop();
    ui.screen.inert = ui.next.disabled = ui.stop.disabled = true;
    this.#waiting = setTimeout(() => set(ui.status, { textContent: this.texts.waiting, className: "" }), PATIENCE_MS);
    const [first = now, last = now] = responses;
    const answered = values ? [["response_begun", first, ""], ["response", last, ""]] : [];
    const all = [...events, ...this.player.events(view.names), ...answered, ["page_left", now, ""]];
    resolve({ values, duration_s: (spentMs + now - sinceMs) / 1000, events: all.sort((a, b) => a[1] - b[1]) });
  }
}

const answerOn = (screen) => JSON.stringify({ ...screen.values?.(), plays: null });
