// What the side panel says of an item, a strong tie, a group or a search. Names only ever become text nodes.

const LISTED = 200;
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const levelName = (group) => `${data.level[0].toUpperCase()}${data.level.slice(1)} ${group}`;

function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children);
  return made;
}

// A long list would wait for hundreds of canvases, so each is drawn as it comes into sight.
const undrawn = new WeakMap();
const inSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    inSight.unobserve(target);
    undrawn.get(target)(target.getContext("2d"));
  }
});

function mark(item, { picture = cellOf.has(item), pixels = 64, later = false } = {}) {
  const canvas = element(picture ? "canvas.mark.picture" : "canvas.mark");
  canvas.width = canvas.height = pixels;
  const draw = (pen) => (picture ? drawPicture : drawDot)(pen, item, pixels / 2, pixels / 2, (picture ? 0.95 : 0.38) * pixels);
  undrawn.set(canvas, draw);
  if (later) inSight.observe(canvas);
  else draw(canvas.getContext("2d"));
  return canvas;
}

const nameOf = (item) => element("bdi", names[item]);

function button(kind, opens, ...children) {
  const made = element(`button.${kind}`, ...children);
  Object.assign(made.dataset, opens);
  return made;
}

const itemButton = (item) => button("item", { item }, mark(item, { later: true }), nameOf(item));

function table(titles, rows) {
  const row = (tag, cells) => element("tr", ...cells.map((cell, k) => element(k ? `${tag}.number` : tag, cell)));
  return element("table", element("thead", row("th", titles)), element("tbody", ...rows.map((cells) => row("td", cells))));
}

function itemList(items) {
  const rows = items.slice(0, LISTED).map((item) => [itemButton(item), groups[item] ? data.depths[item].toFixed(2) : "–"]);
  const rest = items.length > LISTED ? element("p.quiet", `And ${counted(items.length - LISTED, "more item")}.`) : "";
  return items.length ? [table(["Item", "Depth"], rows), rest] : [];
}

function introduction() {
  const behind = data.votes ? " Click one of those to see the answers behind it." : "";
  return [
    element("p", `Click an item to see its strong ties.${behind}`),
    element("p.quiet", "Drag to move, and scroll or pinch to zoom. Zooming in shows more names."),
    ...itemList(data.deepestFirst.slice(0, 12)),
  ];
}

function aboutItem(item) {
  const parts = [element("h3", mark(item, { pixels: 128 }), nameOf(item))];
  if (data.captions[item]) parts.push(element("p.quiet", element("bdi", data.captions[item])));
  if (!groups[item]) return [...parts, element("p", "The answers cannot tell where this item belongs.")];
  const group = isolated.has(item) ? "Isolated" : button("link", { group: groups[item] }, levelName(groups[item]));
  const interval = data.intervals ? ` (90% interval ${data.intervals[item].map((end) => end.toFixed(2)).join(" to ")})` : "";
  parts.push(element("p", group, ` · depth ${data.depths[item].toFixed(2)}${interval}`));
  const own = [...tiesOf[item]].sort((p, q) => ties.strength[q] - ties.strength[p]).slice(0, LISTED);
  const part = own.length < data.degrees[item] ? `, of which ${own.length} are listed` : "";
  parts.push(element("p", `${counted(data.degrees[item], "strong tie")}${part}.`));
  if (!own.length) return parts;
  const rows = own.map((tie) => {
    const other = otherEnd(tie, item);
    const cells = [button("item", { tie, from: item }, mark(other, { later: true }), nameOf(other)), `${ties.strength[tie].toFixed(2)}×`];
    return ties.confidence ? [...cells, percent(ties.confidence[tie])] : cells;
  });
  const titles = ["Tied to", "Strength", "Confidence"].slice(0, rows[0].length);
  return [...parts, table(titles, rows), element("p.quiet", "Strength is mutual cohesion over the threshold.")];
}

function aboutTie(tie, from) {
  const to = otherEnd(tie, from);
  const mutual = (ties.strength[tie] * data.threshold).toPrecision(2);
  const confidence = ties.confidence ? ` Confidence ${percent(ties.confidence[tie])}.` : "";
  const parts = [
    element("h3", "Strong tie"),
    element("p", itemButton(from), " and ", itemButton(to)),
    element("p", `Mutual cohesion ${mutual}, ${ties.strength[tie].toFixed(2)} times the threshold.${confidence}`),
  ];
  if (!data.votes) {
    const distance = ties.distance ? ` These two are ${ties.distance[tie]} apart.` : "";
    return [...parts, element("p", `No one was asked: the input's own values settle every question.${distance}`)];
  }
  const indirect = "A tie also rests on how both items compare with all the others, so few answers here need not mean a doubtful tie.";
  return [...parts, ...answers(tie, from, to), ...answers(tie, to, from), element("p.quiet", indirect)];
}

function answers(tie, anchor, option) {
  const side = 2 * tie + (anchor === ties.a[tie] ? 0 : 1);
  const [won, lost, tied] = data.votes.totals.slice(3 * side, 3 * side + 3);
  const title = element("h3", "Is ", nameOf(anchor), " closer to ", nameOf(option), " or to a rival?");
  if (!(won + lost + tied)) return [title, element("p", "This was never answered.")];
  const rows = data.votes.questions.filter((row) => row[0] === side);
  const listed = rows.reduce((sum, row) => sum + row[2] + row[3] + row[4], 0);
  const columns = tied ? 4 : 3;
  return [
    title,
    element("p", nameOf(option), ` was chosen in ${won.toLocaleString("en")} of ${counted(won + lost + tied, "answer")}.`),
    table(
      ["Rival", "Beat it", "Lost to it", "Tied"].slice(0, columns),
      rows.map(([, rival, ...votes]) => [itemButton(rival), ...votes].slice(0, columns)),
    ),
    listed < won + lost + tied ? element("p.quiet", `Listed are ${listed} of these answers, losses first.`) : "",
  ];
}

function aboutGroup(group, members) {
  const title = element("h3", mark(members[0], { picture: false }), levelName(group));
  return [title, element("p", `${counted(members.length, "item")}, deepest first.`), ...itemList(members)];
}

function aboutMatches(matches) {
  return [element("p", matches.length ? `${counted(matches.length, "item")} found.` : "No item matches."), ...itemList(matches)];
}
