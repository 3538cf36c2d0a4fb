// Draw the supervisor's snapshot.
import { html, show, signed } from "./dom.js";
import { showTrack } from "./track.js";

const RECENT_TRIALS = 200;
const blockKey = (trial) => JSON.stringify([trial.test, trial.block]);
const blockName = (trial) => `${trial.test} · ${trial.block}`;
const cell = (...children) => html("td", {}, ...children);
const localTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const flag = (text) => html("span", { class: "flag" }, text);

function meter(name, text, share, kind) {
  const fill = html("div");
  fill.style.width = `${Math.min(100, 100 * share)}%`;
  const line = html("p", {}, html("span", {}, name), html("span", {}, text));
  return html("div", { class: `meter ${kind}` }, line, html("div", { class: "bar" }, fill));
}

function voidButton(action, name, target, about = "") {
  const data = { "data-action": action, "data-name": name, "data-about": about, "data-target": JSON.stringify(target) };
  return html("button", { ...data, "aria-label": `Void ${name}` }, "Void…");
}

function trialRow(trial) {
  const name = `${trial.number ? `number ${trial.number}` : "this answer"} of ${blockName(trial)}`;
  const about = [`Played: ${trial.heard}`, trial.answer && `Answer: ${trial.answer}`].filter(Boolean).join("\n");
  return html(
    "tr",
    { class: trial.void ? "void" : "" },
    cell(blockName(trial), html("p", { class: "muted" }, trial.condition)),
    html("td", { class: "number" }, trial.number ?? ""),
    html("td", { class: "number" }, trial.snr_db === null ? "" : signed(trial.snr_db, 1)),
    cell(trial.heard),
    cell(trial.answer, trial.underruns ? flag(" (sound dropped out)") : ""),
    cell(trial.void ? flag(`Voided: ${trial.void}`) : voidButton("void-trial", name, { id: trial.id }, about)),
  );
}

function resultLines({ test, block, condition, result, warning }) {
  const name = html("p", { class: "muted" }, [test, block, condition].filter(Boolean).join(" · "));
  return html("div", { class: "result" }, name, html("p", {}, result), warning && html("p", { class: "warning" }, warning));
}

function blockRow(trials) {
  const { test, block } = trials[0];
  const kept = trials.filter((trial) => !trial.void).length;
  const conditions = new Set(trials.map((trial) => trial.condition));
  const details = [conditions.size === 1 && trials[0].condition, `${kept} ${kept === 1 ? "trial" : "trials"}`];
  const name = blockName(trials[0]);
  return html(
    "tr",
    {},
    cell(name, html("p", { class: "muted" }, details.filter(Boolean).join(", "))),
    cell(kept ? voidButton("void-block", `block ${name}`, { test, block }) : flag("Voided")),
  );
}

export function showSession(session) {
  const { current, trials, dose_percent: dose } = session;
  const blocks = new Map();
  for (const trial of trials) {
    if (!blocks.has(blockKey(trial))) blocks.set(blockKey(trial), []);
    blocks.get(blockKey(trial)).push(trial);
  }
  const about = [session.study, `visit ${session.visit}`, session.group && `group ${session.group}`];
  const now = current ? [blockName(current), current.condition, current.training && "training"] : ["No block is running"];
  const none = () => html("tr", {}, html("th", { colspan: 6, class: "muted" }, "None yet."));

  show("listener", `Listener ${session.listener}`);
  show("label", session.label);
  show("study", about.filter(Boolean).join(" · "));
  show("notices", ...session.notices.map((text) => html("p", {}, text)));
  show("level", session.level);
  show(
    "dose",
    dose === null
      ? html("p", {}, "The sound dose is not known.")
      : meter("Sound dose", `${dose.toFixed(1)} % of the weekly limit`, dose / 100, dose >= 80 ? "high" : ""),
  );
  show(
    "tests",
    ...session.tests.map(({ name, done, total, current }) =>
      meter(name, `${done} of ${total}`, total ? done / total : 0, current ? "current" : ""),
    ),
  );
  show("current", now.filter(Boolean).join(" · "));
  const results = session.tests.flatMap((test) => test.results.map((result) => ({ test: test.name, ...result })));
  const running = results.filter(({ test, block }) => test === current?.test && [current.block, ""].includes(block));
  show("running", ...running.map(resultLines));
  show("results", ...(results.length ? results.reverse().map(resultLines) : [html("p", { class: "muted" }, "None yet.")]));
  showTrack((current && blocks.get(blockKey(current))) ?? []);
  show("trials", ...(trials.length ? trials.slice(-RECENT_TRIALS).reverse().map(trialRow) : [none()]));
  show("blocks", ...(trials.length ? [...blocks.values()].reverse().map(blockRow) : [none()]));
  show(
    "notes",
    ...session.notes.map(({ time, text }) => html("p", {}, html("span", { class: "muted" }, localTime(time)), " ", text)).reverse(),
  );
}
