// Talk to the session, and wire up the controls.
import { byId, recall, remember, show } from "./dom.js";
import { listenForMarks, showMarking } from "./marking.js";
import { showSession } from "./session.js";

const DESK_EVERY_MS = 150, SESSION_EVERY_MS = 700, PATIENCE_MS = 4000;
const VOIDING = {
  "void-trial": "It stays in the file with your reason, but leaves the results. The listener gets a new trial, if unheard material is left.",
  "void-block": "Its trials stay in the file with your reason, but leave the results. The block is run again, if unheard material is left.",
};

let paused = false, confirmed = null, device = null, outcome = null;

async function ask(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw Object.assign(new Error("The session did not answer, so this may not have reached it."), { unanswered: true });
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// `desk` is null when the session has gone.
function showDesk(desk) {
  if (outcome) desk = null;
  paused = Boolean(desk?.paused);
  document.body.className = outcome?.normal ? "over" : !desk ? "gone" : paused ? "paused" : "";
  byId("gone").hidden = Boolean(desk || outcome);
  for (const button of document.querySelectorAll(".live")) button.disabled = !desk;
  show("status", outcome?.normal ? "Over" : !desk ? "No session" : desk.ending ? "Ending" : paused ? "Paused" : "Running");
  byId("screen").hidden = !desk?.showing;
  show("showing", desk?.showing ?? "");
  byId("pause").firstChild.data = paused ? "Resume" : "Pause ";
  byId("pause").lastChild.hidden = paused;
  showMarking(desk?.marking ?? null);
  device = desk?.device ?? null;
  byId("device").hidden = !device;
  show("instruction", device?.instruction ?? "");
}

async function act(path, body, messageId = "problem") {
  try {
    showDesk(await ask(path, body));
    show(messageId);
    return true;
  } catch (error) {
    show(messageId, error.message);
    return false;
  }
}

async function poll(path, everyMs, draw, onFailure) {
  await ask(path).then(draw).catch(onFailure);
  if (!outcome) setTimeout(poll, everyMs, path, everyMs, draw, onFailure);
}

function confirmFirst({ question, about = "", consequence, button, needsReason }, action) {
  show("about", about);
  show("question", question);
  show("consequence", consequence);
  show("confirm", button);
  show("refusal");
  byId("reason-label").hidden = !needsReason;
  byId("reason").value = "";
  confirmed = action;
  byId("dialog").showModal();
}

// A form is sent once, however often Enter is pressed while it is under way.
function onSubmit(id, submit) {
  let busy = false;
  byId(id).addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    await submit();
    busy = false;
  });
}

onSubmit("dialog-form", async () => (await confirmed(byId("reason").value)) && byId("dialog").close());
onSubmit("note-form", async () => {
  // The key changes only once a note is known to be stored, so one that is sent again is recognised.
  const text = byId("note").value, key = recall("note key") ?? remember("note key", crypto.randomUUID());
  if (!text.trim() || !(await act("note", { text, key }))) return;
  remember("note key", null);
  byId("note").value = remember("note", byId("note").value.replace(text, ""));
  document.activeElement.blur();
});
byId("note").value = recall("note") ?? "";
byId("note").addEventListener("input", (event) => remember("note", event.target.value));
byId("cancel").addEventListener("click", () => byId("dialog").close());
// A double click must not pause and at once resume.
byId("pause").addEventListener("click", (event) => event.detail < 2 && act("pause", { paused: !paused }));
byId("device-ready").addEventListener("click", (event) => event.detail < 2 && act("device", { number: device.number }));
byId("end").addEventListener("click", () => {
  const consequence = "The sound stops. Every answered trial is kept, and the next run goes on from here.";
  confirmFirst({ question: "End this session?", consequence, button: "End session" }, () => act("end", {}, "refusal"));
});
document.addEventListener("keydown", (event) => event.key === "Escape" && act("pause", { paused: true }));
// Buttons take no focus from the mouse: Enter would press them again, when it should store the marks.
document.addEventListener("mousedown", (event) => {
  if (!event.target.closest("main button, header button")) return;
  event.preventDefault();
  document.activeElement.blur();
});
document.addEventListener("click", (event) => {
  const { action, name, about, target } = event.target.dataset;
  if (!action) return;
  confirmFirst({ question: `Void ${name}?`, about, consequence: VOIDING[action], button: "Void", needsReason: true }, (reason) =>
    act(action, { ...JSON.parse(target), reason }, "refusal"),
  );
});

listenForMarks((answer) => act("marks", answer));
poll("desk", DESK_EVERY_MS, showDesk, () => showDesk(null));
poll("session", SESSION_EVERY_MS, (session) => showSession(outcome?.session ?? session), (error) => {
  if (!error.unanswered) show("problem", `This page is not up to date: ${error.message}`);
});
// This request waits until the session is over, so the answer also reaches a tab whose timers are slowed.
fetch("outcome").then(async (response) => {
  if (!response.ok) return;
  outcome = await response.json();
  show("outcome", outcome.text);
  showSession(outcome.session);
  showDesk(null);
}, () => {});
