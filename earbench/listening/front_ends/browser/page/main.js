// A listener's way through a sitting. The server decides every page; this keeps only what a reload would lose.

import { choosing } from "./choosing.js";
import { familiarisation } from "./familiarisation.js";
import { grid, keypad, loudness, typed } from "./heard_once.js";
import { decode } from "./player.js";
import { rating } from "./rating.js";
import { consent, lastPage, read, write } from "./reading.js";
import { ask, once, Refused } from "./requests.js";
import { Stage } from "./stage.js";
import { volume } from "./volume.js";

const SCREENS = { read, consent, write, volume, listen: familiarisation, rate: rating, choose: choosing, grid, keypad, typed, loudness };
const SAME_VOLUME_FOR_MS = 30 * 60 * 1000;

class Ended extends Error {
  constructor(view) {
    super(view.heading);
    this.view = view;
  }
}

const link = location.pathname.split("/").pop();
const query = new URLSearchParams(location.search);
const prolific = Object.fromEntries(
  ["PROLIFIC_PID", "STUDY_ID", "SESSION_ID"].map((name) => [name, query.get(name) ?? ""]).filter(([, id]) => /^[A-Za-z0-9]{1,64}$/.test(id)),
);

// The browser keeps the ticket, and the tab its sitting.
const ticket = remembered("localStorage");
const tab = remembered("sessionStorage");

// A browser may forbid storage. Then a reload starts afresh.
function remembered(storage) {
  const key = `earbench ${link} ${prolific.PROLIFIC_PID ?? ""}`;
  const self = {
    value: null,
    keep(value) {
      self.value = value;
      try {
        window[storage].setItem(key, JSON.stringify(value));
      } catch {}
    },
  };
  try {
    self.value = JSON.parse(window[storage].getItem(key));
  } catch {}
  return self;
}

async function request(to, action, message) {
  const result = await ask(to, action, message);
  if (result.end) throw new Ended(result.end);
  return result;
}

const inSitting = (action, message) => request(tab.value.link, action, { sitting: tab.value.sitting, ...message });

const note = (changes) => tab.keep({ ...tab.value, ...changes, seenMs: Date.now() });

const message = (texts, name) => ({ kind: "read", heading: texts[`${name}_title`], body: texts[name], wait_s: 0, names: [] });

async function send(reply) {
  note({ unsent: reply });
  try {
    await inSitting("answer", reply);
  } finally {
    note({ unsent: null });
  }
}

async function open(stage, { pages, resumable, declined }, arrival) {
  const isOurs = resumable && tab.value?.link === resumable.link && tab.value.sitting === resumable.sitting;
  const isRecent = isOurs && Date.now() - tab.value.seenMs < SAME_VOLUME_FOR_MS;
  if (isOurs && tab.value.unsent) await send(tab.value.unsent);
  // After a visit, a reload shows its last page again, and only the link begins the next.
  if (isOurs && tab.value.lastPage && performance.getEntriesByType("navigation")[0]?.type !== "navigate") {
    throw new Ended(tab.value.lastPage);
  }
  if (isRecent && !tab.value.lastPage) {
    await stage.present(message(stage.texts, "welcome_back"), read);
    return resumable.gain_db;
  }
  const sample = pages.at(-1).kind === "volume" ? request(link, "sounds", { sounds: "sample" }) : null;
  const opening = { ...arrival };
  for (const view of pages) {
    const buffers = view.kind === "volume" ? decode(await sample, stage.player.rate) : [];
    Object.assign(opening, (await stage.present(view, SCREENS[view.kind], buffers)).values);
    if (opening.consent === false) throw new Ended(declined);
  }
  const { gain_db, ...sitting } = await request(link, "begin", opening);
  tab.keep({ ...sitting, zeroMs: performance.timeOrigin + performance.now(), seenMs: Date.now() });
  return gain_db;
}

async function sit(stage, gainDb, mostEvents) {
  let ahead = {};
  for (;;) {
    const view = await inSitting("page");
    // A reload may have come after its sound began, and a second hearing would be an easier one.
    if (view.is_used_up && tab.value.begun === view.id) {
      await send({ page: view.id });
      continue;
    }
    const buffers = await soundsOf(view, ahead, stage.player.rate);
    if (!buffers) continue;
    const wanted = { sitting: tab.value.sitting, sounds: view.ahead };
    ahead = { code: view.ahead, parcel: view.ahead && once(tab.value.link, "sounds", wanted).catch(() => null) };
    const withVolume = (...given) => {
      stage.player.setGain(gainDb);
      note({ begun: view.id });
      return SCREENS[view.kind](...given);
    };
    const { values, duration_s, events } = await stage.present(view, withVolume, buffers);
    const offsetMs = performance.timeOrigin - tab.value.zeroMs;
    const timed = events.map(([what, ms, sound]) => [what, Math.round(1000 * (ms + offsetMs)) / 1e6, sound]);
    timed.splice(mostEvents / 2, Math.max(timed.length - mostEvents, 0));
    await send({ page: view.id, values, duration_s, events: timed });
    if (!values) await stage.present(message(stage.texts, "cut_short"), read);
  }
}

// Null if the page is no longer the one that waits.
async function soundsOf(view, ahead, rate) {
  if (!view.names.length) return [];
  const early = ahead.code === view.sounds ? await ahead.parcel : null;
  try {
    return decode(early instanceof ArrayBuffer ? early : await inSitting("sounds", { sounds: view.sounds }), rate);
  } catch (error) {
    if (error instanceof Refused && error.status === 410) return null;
    throw error;
  }
}

const random = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

ticket.keep(ticket.value ?? random());
const arrival = { ticket: ticket.value, prolific };
const welcome = await ask(link, "enter", arrival);
const stage = new Stage(welcome);
try {
  if (welcome.end) throw new Ended(welcome.end);
  await sit(stage, await open(stage, welcome, arrival), welcome.most_events);
} catch (error) {
  const view = error.view ?? { ...message(stage.texts, error.status === 404 ? "unknown_link" : "fault"), kind: "end" };
  if (view.ends_a_visit) note({ lastPage: view });
  stage.close(view, lastPage(view, stage.texts));
  // Whoever tries a study out wants to go through it again.
  if (welcome.is_pilot && view.is_final) ticket.keep(null);
  if (!error.view) throw error;
}
