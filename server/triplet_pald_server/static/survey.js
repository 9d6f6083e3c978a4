// The participant's way through the survey. The server knows where they stand; the page runs a few
// questions ahead of it, so that nobody waits.

import { Outbox, pause, post, recall, remember } from "./link.js";
import { hasPlayed, lacksPicture, load, probe } from "./media.js";
import { itemsOf, showQuestion } from "./question.js";
import { button, filled, showEnding, showNotice, showPlayed, showProgress, showSheet, showUnplayed, showWaiting } from "./views.js";

const setup = JSON.parse(document.getElementById("setup").textContent);
const REDIRECT_AFTER_MS = 3000;
// Nobody takes in three items this quickly, so an earlier press or tap was meant for the question before.
const GLANCE_MS = 250;
// A phone stalls on many players. This is four questions of three clips; the next question is always fetched.
const PLAYERS_AHEAD = 12;

const externalId = identify();
const loads = new Map();
let wording = setup.wording;
let onKey = null;

const report = (trouble) => showNotice("connection", wording.texts[trouble]);
const call = (route, body, token) => post(`${setup.api}/${route}`, body, token, report);
const keep = (state) => history.replaceState({ ...history.state, ...state }, "");

// A parameter of the link. A placeholder that the platform did not fill in would make everyone the same.
function fromLink(names) {
  const wanted = names.map((name) => name.toLowerCase());
  const [, given = ""] = [...new URLSearchParams(location.search)].find(([key]) => wanted.includes(key.toLowerCase())) ?? [];
  return /^[{%$[]/.test(given.trim()) ? "" : given.trim();
}

// The id in the link, or else one that this browser makes up and keeps.
function identify() {
  const given = fromLink(setup.parameters);
  if (given && !setup.preview) return given;
  if (setup.needsId) return "";
  const random = [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("");
  const id = history.state?.id ?? (setup.preview ? null : recall(`id ${setup.api}`)) ?? `anonymous-${random}`;
  history.replaceState({ ...history.state, id }, "");
  if (!setup.preview) remember(`id ${setup.api}`, id);
  return id;
}

function reword(newer = wording) {
  wording = newer;
  Object.assign(document.documentElement, { lang: wording.language, dir: wording.direction });
  document.title = document.querySelector("h1").textContent = wording.title;
}

// Shows a text, and resolves with the position of the button pressed.
function sheet(step, ...labels) {
  return new Promise((resolve) => {
    const buttons = labels.map((label, index) => button(label, () => resolve(index), index ? "" : "primary"));
    showSheet(step, wording.texts[step], buttons);
  });
}

function fetchAhead(questions) {
  for (const id of loads.keys()) if (!questions.some((question) => question.id === id)) loads.delete(id);
  let players = 0;
  for (const [place, question] of questions.entries()) {
    const items = itemsOf(question);
    players += items.filter(({ type }) => type === "audio" || type === "video").length;
    if (place > 1 && players > PLAYERS_AHEAD) break;
    if (!loads.has(question.id)) loads.set(question.id, Promise.all(items.map((item) => load(item, report))));
  }
}

// Resolves with the answer, with the positions of broken items, or with nothing if it must be asked afresh.
async function ask(step, question, done, total, isCurrent = () => true) {
  const label = filled(wording.texts[step === "practice" ? "practice" : "progress"], { number: done + 1, total });
  onKey = null;
  const slow = setTimeout(() => isCurrent() && showWaiting(wording.texts.loading), 150);
  const contents = await loads.get(question.id);
  clearTimeout(slow);
  const positions = [...contents.keys()].filter((position) => !contents[position]);
  if (positions.length) return { positions };
  await new Promise(requestAnimationFrame);
  if (!isCurrent()) return {};

  return new Promise((resolve) => {
    const players = contents.filter((content) => content instanceof HTMLMediaElement);
    const unplayed = () => players.filter((player) => !hasPlayed(player, wording.play_seconds));
    let paintedAt = Infinity;
    const choose = (choice) => {
      if (unplayed().length && choice !== "skip") return showUnplayed(unplayed(), wording.texts.play_first);
      resolve({ choice, response_ms: Math.round(performance.now() - paintedAt) });
    };
    for (const player of players) {
      player.onplaying = () => {
        if (lacksPicture(player)) return resolve({ positions: [contents.indexOf(player)] });
        for (const other of players) if (other !== player) other.pause();
      };
      // A player's own buttons swallow every key, so the focus does not stay on them.
      player.onplay = player.onpause = () => document.activeElement === player && player.parentNode.focus({ preventScroll: true });
      player.ontimeupdate = () => hasPlayed(player, wording.play_seconds) && showPlayed(player);
      player.onerror = async () => {
        loads.delete(question.id);
        resolve((await probe(player.src))?.status ? { positions: [contents.indexOf(player)] } : {});
      };
    }
    showProgress(label, done, total);
    const shown = showQuestion(step, question, contents, wording, label, choose);
    onKey = shown.onKey;
    requestAnimationFrame(async () => {
      paintedAt = performance.now();
      await pause(GLANCE_MS);
      shown.enable();
    });
  });
}

async function enter() {
  const arrival = { external_id: externalId, condition: fromLink(["condition"]) };
  let reply = await call("resume", arrival);
  while (!reply.token && !reply.ending) {
    if (reply.error === "bad_request") return { ending: { outcome: "no_id", code: "NO-ID" } };
    reword(reply.wording);
    const consent = (await sheet("consent", wording.texts.agree, wording.texts.decline)) === 0;
    showWaiting(wording.texts.loading);
    keep({ isBriefed: false });
    reply = await call("participants", { ...arrival, consent, version: wording.version });
  }
  reword(reply.wording);
  return reply;
}

async function brief({ practice, question }) {
  const questions = [...practice, question];
  fetchAhead(questions.slice(0, 2));
  await sheet("instructions", wording.texts.proceed);
  for (const [done, trial] of practice.entries()) {
    fetchAhead(questions.slice(done, done + 3));
    await ask("practice", trial, done, practice.length);
  }
  onKey = null;
  if (practice.length) await sheet("practice_done", wording.texts.proceed);
  keep({ isBriefed: true });
}

// Resolves with the ending, once the server has confirmed every answer.
async function answerAll(welcome, outboxKey) {
  let state = welcome;
  let onChange = () => {};
  const send = async ({ route, body }) => {
    const reply = await call(route, body, welcome.token);
    if ("question" in reply) return reply;
    // The page and the server disagree on what is open, as after a backup was restored.
    return { ...(await call("resume", { external_id: externalId })), error: reply.error };
  };
  const outbox = new Outbox(outboxKey, send, (reply) => {
    if (reply.error === "unknown_token") location.reload();
    showNotice("refusal", reply.error && wording.texts.not_saved);
    if ("question" in reply) state = reply;
    onChange();
  });
  const openOnServer = () => [state.question, ...state.upcoming].filter(Boolean);
  const open = () => openOnServer().filter((question) => !outbox.holds(question));
  outbox.flush();

  while (!state.ending || outbox.entries.length) {
    const [question] = open();
    fetchAhead(open());
    const isCurrent = () => open()[0]?.id === question?.id;
    const overtaken = new Promise((resolve) => {
      onChange = () => (question && isCurrent() ? fetchAhead(open()) : resolve({}));
    });
    if (!question) {
      onKey = null;
      showWaiting(wording.texts.saving);
      await overtaken;
      continue;
    }
    // An answer whose confirmation was lost is still in the outbox, though the server has counted it.
    const uncounted = openOnServer().filter((question) => outbox.holds(question, "answers")).length;
    const done = Math.min(state.answered + uncounted, state.total - 1);
    const given = await Promise.race([ask("question", question, done, state.total, isCurrent), overtaken]);
    if (Object.keys(given).length) outbox.add(given.positions ? "faults" : "answers", { question: question.id, ...given });
  }
  onKey = null;
  return state.ending;
}

// Keys are caught on their way down, or a player that has the focus would take the arrows for seeking.
function takeKey(event) {
  if (!onKey || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.repeat ? event.key === "Enter" : onKey(event.key)) {
    event.preventDefault();
    event.stopPropagation();
  }
}
addEventListener("keydown", takeKey, { capture: true });

async function main() {
  showWaiting(wording.texts.loading);
  const welcome = await enter();
  const outboxKey = `outbox ${welcome.session}`;
  // Answers that an earlier visit could not send may still change how the session ends.
  if (welcome.ending && !recall(outboxKey)) return showEnding(welcome.ending, wording.texts);
  if (!welcome.answered && !history.state?.isBriefed && !recall(outboxKey)) await brief(welcome);
  const ending = await answerAll(welcome, outboxKey);
  showEnding(ending, wording.texts);
  if (ending.redirect) {
    await pause(REDIRECT_AFTER_MS);
    location.assign(ending.redirect);
  }
}

main();
