// Makes an item's element, and says when it can be shown and when it has been played.

import { backOff, pause } from "./link.js";

const STALL_MS = 6000;
// Players stop a little short of the duration that they state.
const WHOLE_CLIP = 0.9;

// Downloads share a few connections, so one is stalled only if none of them moves.
let lastByteAt = 0;

// A browser that cannot decode a video's picture reports no error, and plays its sound alone.
export function lacksPicture(player) {
  return player instanceof HTMLVideoElement && player.readyState >= player.HAVE_CURRENT_DATA && !player.videoWidth;
}

// What was skipped over does not count. A stream may not know its duration until it has ended.
export function hasPlayed({ played, duration }, enoughSeconds) {
  let seconds = 0;
  for (let range = 0; range < played.length; range++) seconds += played.end(range) - played.start(range);
  return seconds >= Math.min(enoughSeconds, WHOLE_CLIP * (duration || Infinity));
}

async function stall() {
  do await pause(STALL_MS);
  while (performance.now() - lastByteAt < STALL_MS);
}

// Resolves with the response once all of it has come, with "stalled", or with null if the server is not reached.
async function download(url, options) {
  const abort = new AbortController();
  stall().then(() => abort.abort());
  try {
    const response = await fetch(url, { ...options, signal: abort.signal });
    const body = response.body.getReader();
    while (!(await body.read()).done) lastByteAt = performance.now();
    return response.status < 500 && response.status !== 429 ? response : null;
  } catch {
    return abort.signal.aborted ? "stalled" : null;
  }
}

export const probe = (url) => download(url, { headers: { Range: "bytes=0-0" }, cache: "no-store" });

function loadImage(item) {
  const image = Object.assign(new Image(), { src: item.url, alt: item.text ?? "", draggable: false });
  return [image, image.decode().then(() => true, () => false)];
}

async function loadPlayer(item) {
  // Sound that was stored as video is served as audio.
  const servedAs = item.type === "video" && (await probe(item.url))?.headers?.get("Content-Type");
  const isAudio = item.type === "audio" || (servedAs && servedAs.startsWith("audio/"));
  const player = document.createElement(isAudio ? "audio" : "video");
  player.setAttribute("playsinline", "");
  player.setAttribute("controlslist", "nodownload noplaybackrate");
  Object.assign(player, { controls: true, preload: "auto", src: item.url });
  const isLoaded = new Promise((resolve) => {
    const settle = () => resolve(!player.error && !lacksPicture(player));
    player.onloadeddata = player.onerror = settle;
    // A phone may load nothing until the participant presses play.
    player.onsuspend = () => setTimeout(settle, 1000);
    player.onprogress = () => (lastByteAt = performance.now());
  });
  return [player, isLoaded];
}

async function attempt(item) {
  const [element, isLoaded] = await (item.type === "image" ? loadImage(item) : loadPlayer(item));
  if (await Promise.race([isLoaded, stall()])) return element;
  // This lets go of the connection.
  element.removeAttribute("src");
  element.load?.();
  return null;
}

function words(text) {
  const element = Object.assign(document.createElement("span"), { className: "words", dir: "auto", textContent: text });
  // Half of a phone's screen holds about twelve letters a line.
  element.classList.toggle("wide", text.length > 24 || /\S{13}/.test(text));
  element.classList.toggle("long", text.length > 80);
  element.classList.toggle("page", text.length > 240);
  return element;
}

// Resolves with null if the item is broken. A lost connection is waited out.
export async function load(item, report) {
  if (item.type === "text") return words(item.text);
  for (let failures = 0, strikes = 0; strikes < 2; failures++) {
    const element = await attempt(item);
    if (element) return element;
    // An image element does not tell slow from stalled. A download does, and leaves the image in the cache.
    const outcome = await (item.type === "image" ? download(item.url) : probe(item.url));
    const isOnline = outcome === "stalled" ? (await probe(import.meta.url))?.ok : Boolean(outcome);
    report(isOnline ? null : "offline");
    if (!isOnline) await backOff(failures);
    else if (outcome === "stalled") break;
    else strikes++;
  }
  return null;
}
