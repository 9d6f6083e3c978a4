// One question on the screen. Among three items a choice is the answer. In a grid, picks are gathered and then sent.

import { button, element, filled, show, showNotice } from "./views.js";

const NUMBER_KEYS = 9;

const unseen = (text) => element("span", { className: "unseen" }, `${text} `);
const isPlayer = (content) => content instanceof HTMLMediaElement;
const markDisabled = (control, isDisabled) =>
  isDisabled ? control.setAttribute("aria-disabled", "true") : control.removeAttribute("aria-disabled");

// A question's items in the order shown, with any anchor first.
export const itemsOf = ({ items, anchor, options, left, right }) => items ?? [anchor, ...(options ?? [left, right])];

// A player has controls of its own, so its card holds a button. Any other card is the button.
function optionCard(content, name, texts, action) {
  const chooser = button(unseen(name), action, isPlayer(content) ? "" : "card");
  chooser.append(isPlayer(content) ? texts.choose : content);
  if (!isPlayer(content)) return { card: chooser, chooser };
  content.setAttribute("aria-label", name);
  return { card: element("div", { className: "card", tabIndex: -1 }, content, chooser), chooser };
}

function anchorCard(content, texts) {
  if (isPlayer(content)) content.setAttribute("aria-label", texts.anchor);
  return element("div", { className: "card anchor", id: "anchor", tabIndex: -1 }, unseen(texts.anchor), content);
}

// `singleChoice` and `grid` each return the options' box, any controls below it, and a function that says whether it took a key.
function singleChoice(question, contents, texts, choose) {
  const choices = question.anchor ? ["left", "right"] : [0, 1, 2];
  const keys = question.anchor ? { ArrowLeft: "left", ArrowRight: "right", 1: "left", 2: "right" } : { 1: 0, 2: 1, 3: 2 };
  const cards = choices.map((choice, position) => {
    const { card, chooser } = optionCard(contents[position], filled(texts.option, { number: position + 1 }), texts, () => choose(choice));
    chooser.dataset.choice = choice;
    return card;
  });
  return {
    box: element("div", { className: question.anchor ? "options" : "options three" }, ...cards),
    onKey: (key) => Object.hasOwn(keys, key) && (choose(keys[key]), true),
  };
}

function grid(question, contents, texts, choose, isSeen) {
  const picks = [];
  const isRanked = question.ordered && question.picks > 1;
  const isFull = () => picks.length === question.picks;
  const options = contents.map((content, position) => {
    const name = filled(texts.option, { number: position + 1 });
    const { card, chooser } = optionCard(content, name, texts, () => toggle(position));
    const rank = unseen("");
    const mark = element("span", { className: "mark" });
    mark.setAttribute("aria-hidden", "true");
    chooser.append(rank);
    chooser.dataset.choice = position;
    card.append(mark);
    return { card, chooser, rank, mark, name };
  });
  const tally = element("p", { className: "tally" });
  tally.setAttribute("aria-live", "polite");
  tally.setAttribute("aria-atomic", "true");
  const undo = button(texts.undo, () => picks.length && toggle(picks.at(-1)));
  const send = button(texts.send, () => (isFull() ? choose([...picks]) : hint(texts.too_few)), "primary");
  const hint = (text) => isSeen() && showNotice("picking", filled(text, { total: question.picks }));

  function draw(news) {
    for (const [position, { card, chooser, rank, mark }] of options.entries()) {
      const number = picks.indexOf(position) + 1;
      card.classList.toggle("picked", number > 0);
      chooser.setAttribute("aria-pressed", number > 0);
      rank.textContent = isRanked && number ? ` ${filled(texts.rank, { number })}` : "";
      if (number) mark.textContent = isRanked ? number : "✓";
      else mark.textContent = options.length <= NUMBER_KEYS ? position + 1 : "";
    }
    tally.replaceChildren(unseen(news), filled(texts.tally, { number: picks.length, total: question.picks }));
    markDisabled(undo, !picks.length);
    markDisabled(send, !isFull());
    showNotice("picking", "");
  }

  function toggle(position) {
    if (!isSeen()) return;
    const wasPicked = picks.includes(position);
    if (wasPicked) picks.splice(picks.indexOf(position), 1);
    else if (question.picks === 1) picks[0] = position;
    else if (isFull()) return hint(texts.too_many);
    else picks.push(position);
    const item = [options[position].name, question.options[position].text].filter(Boolean).join(", ");
    draw(filled(wasPicked ? texts.unpicked : texts.picked, { item }));
  }

  // Up and Down scroll as usual until an option has the focus, and again at the grid's edge.
  function moveFocus(key) {
    const from = options.findIndex(({ card }) => card.contains(document.activeElement));
    const columns = options.filter(({ card }) => card.offsetTop === options[0].card.offsetTop).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key];
    const target = from < 0 ? key === "ArrowRight" && options[0] : options[from + step];
    if (target) target.chooser.focus();
    return Boolean(target);
  }

  function onKey(key) {
    if (key === "Backspace") undo.click();
    else if (options.length <= NUMBER_KEYS && /^\d$/.test(key) && options[key - 1]) {
      toggle(key - 1);
      if (isFull()) send.focus({ preventScroll: true });
    } else return moveFocus(key);
    return true;
  }

  draw("");
  const box = element("div", { className: "options grid" }, ...options.map(({ card }) => card));
  box.dataset.options = options.length;
  return { box, controls: element("div", { className: "picking" }, tally, undo, send), onKey };
}

// `contents` are the elements of `itemsOf(question)`. Nothing is taken until `enable` is called.
export function showQuestion(step, question, contents, wording, label, choose) {
  const { texts } = wording;
  let isSeen = false;
  const chooseIfSeen = (choice) => isSeen && choose(choice);
  const layout = question.options ? grid : singleChoice;
  const { box, controls, onKey } = layout(question, contents.slice(question.anchor ? 1 : 0), texts, chooseIfSeen, () => isSeen);
  const anchor = question.anchor && anchorCard(contents[0], texts);
  const prompt = question.check ? texts.check_prompt : texts.prompt;
  const heading = element("h2", { id: "prompt", tabIndex: -1 }, unseen(`${label}.`), prompt);
  if (anchor) heading.setAttribute("aria-describedby", "anchor");
  box.setAttribute("role", "group");
  box.setAttribute("aria-labelledby", "prompt");
  // Either would fail an attention check, so a check offers neither.
  const others = ["tie", "skip"]
    .filter((choice) => wording[`allow_${choice}`] && !question.check)
    .map((choice) => button(texts[choice], () => chooseIfSeen(choice)));
  const section = element(
    "section",
    { className: "question" },
    heading,
    controls ? element("div", { className: "pinned" }, anchor) : anchor,
    box,
    controls,
    others.length > 0 && element("div", { className: "actions" }, ...others),
    element("p", { className: "keys quiet" }, texts.keys),
  );
  section.dataset.question = question.id;
  const waiting = [...box.querySelectorAll("button"), ...others];
  for (const control of waiting) markDisabled(control, true);
  show(step, section, heading);
  const enable = () => {
    isSeen = true;
    for (const control of waiting) markDisabled(control, false);
  };
  return { onKey, enable };
}
