// What is on the screen. Items and labels are set as text; only the server's rendered Markdown is HTML.

const DOUBLE_CLICK_MS = 500;

const view = document.getElementById("view");
const notices = new Map();
let shownAt = 0;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function button(label, action, className = "") {
  // The second click of a double click lands on whatever came next.
  const onclick = (event) => (event.detail > 1 && event.timeStamp - shownAt < DOUBLE_CLICK_MS) || action();
  return element("button", { type: "button", className, onclick }, label);
}

export const filled = (text, values) => text.replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);

export function show(step, content, focus) {
  document.body.dataset.step = step;
  view.replaceChildren(content);
  showNotice("playing", "");
  showNotice("picking", "");
  shownAt = performance.now();
  scrollTo(0, 0);
  focus?.focus({ preventScroll: true });
}

export function showProgress(label, done, total) {
  const box = document.getElementById("progress");
  box.hidden = !label;
  if (!label) return;
  Object.assign(box.querySelector("progress"), { max: total, value: done });
  document.getElementById("count").textContent = label;
}

// Each topic has at most one notice, which no text takes away.
export function showNotice(topic, text) {
  notices.set(topic, text);
  const all = [...notices.values()].filter(Boolean).join(" ");
  const notice = document.getElementById("notice");
  if (notice.textContent !== all) notice.textContent = all;
}

export function showUnplayed(players, text) {
  for (const player of players) player.parentNode.classList.add("unplayed");
  showNotice("playing", text);
}

export function showPlayed(player) {
  player.parentNode.classList.remove("unplayed");
  if (!view.querySelector(".unplayed")) showNotice("playing", "");
}

export function showWaiting(text) {
  const message = element("p", { className: "waiting", tabIndex: -1 }, text);
  show("waiting", message, message);
}

export function showSheet(step, html, actions, extra) {
  const prose = element("div", { className: "prose", innerHTML: html, tabIndex: -1 });
  for (const link of prose.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  const row = actions.length > 0 && element("div", { className: "actions" }, ...actions);
  showProgress(null);
  show(step, element("section", { className: "sheet" }, prose, extra, row), prose);
}

export function showEnding({ outcome, text = outcome, code, redirect }, texts) {
  const box = element("p", { className: "code" }, texts.code, element("strong", { id: "code", dir: "ltr" }, code));
  const link = redirect && element("a", { className: "button primary", href: redirect }, texts.leave);
  showSheet("ending", texts[text], link ? [link] : [], box);
}
