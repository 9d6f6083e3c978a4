// What the side panel says of an item, a strong tie, a group or a search.
// The numbers arrive rounded as they are shown, and shares as whole percentages.

const PANEL_ROWS = 50;

function itemList(items) {
  if (!items.length) return "";
  const cellsOf = (item) => [itemButton(item), unplaced.has(item) ? "–" : data.depths[item].toFixed(2)];
  return table([["Item"], ["Depth", "number"]], items, cellsOf, names.length > 3000 ? PANEL_ROWS : LISTED);
}

function groupButton(group) {
  return button("item", { group: group.number }, groupMark(group), element("bdi", data.hasNames ? `${group.number}. ${group.name}` : groupTitle(group)));
}

function introduction() {
  const behind = data.votes ? ", and one of those to see the answers behind it" : "";
  const groups = shown.byNumber;
  return [
    element("p", `Click a group to see its items. Click an item to see its strong ties${behind}.`),
    element("p.quiet", "Drag to move. To zoom, pinch, or scroll with Ctrl or ⌘ held down."),
    groups.length ? table([["Group"], ["Items", "number"]], groups, (group) => [groupButton(group), inFull(group.size)], PANEL_ROWS) : "",
    groups.length > 20 ? "" : itemList(data.deepestFirst.slice(0, 12)),
  ];
}

function aboutItem(item) {
  const parts = [element(names[item].length > 100 ? "h3.long" : "h3", mark(item, 128), element("bdi", names[item]))];
  if (data.ids[item]) parts.push(element("p.quiet", "Id: ", element("bdi", data.ids[item])));
  if (unplaced.has(item)) return [...parts, element("p", "The answers cannot tell where this item belongs.")];
  const group = shown.groupOf[item];
  parts.push(element("p", group ? button("link", { group: group.number }, element("bdi", groupTitle(group))) : "Isolated"));
  const interval = data.intervals ? ` (90% interval ${data.intervals[item].map((end) => end.toFixed(2)).join(" to ")})` : "";
  parts.push(element("p", `Depth ${data.depths[item].toFixed(2)}${interval}.`));
  if (data.firmness) parts.push(element("p", `Firmness ${data.firmness[item]}%: the share of refits that keep it in its main group.`));

  const own = [...tiesOf[item]].sort((p, q) => ties.strength[q] - ties.strength[p]);
  const part = own.length < data.degrees[item] ? `, of which this page holds ${inFull(own.length)}` : "";
  parts.push(element("p", `${counted(data.degrees[item], "strong tie")}${part}.`));
  if (!own.length) return parts;
  const columns = [["Tied to"], ["Strength", "number"], ...(ties.confidence ? [["Confidence", "number"]] : [])];
  function cellsOf(tie) {
    const other = otherEnd(tie, item);
    const cells = [button("item", { tie, from: item }, mark(other), nameOf(other)), `${ties.strength[tie].toFixed(2)}×`];
    return ties.confidence ? [...cells, `${ties.confidence[tie]}%`] : cells;
  }
  return [...parts, table(columns, own, cellsOf), element("p.quiet", "Strength is mutual cohesion over the threshold.")];
}

function aboutTie(tie, from) {
  const to = otherEnd(tie, from);
  const confidence = ties.confidence ? ` Confidence ${ties.confidence[tie]}%.` : "";
  const parts = [
    element("h3", "Strong tie"),
    element("p", itemButton(from), " and ", itemButton(to)),
    element("p", `Mutual cohesion ${ties.mutual[tie].toPrecision(2)}, ${ties.strength[tie].toFixed(2)} times the threshold.${confidence}`),
  ];
  if (!data.votes) {
    const distance = ties.distance ? ` These two are ${ties.distance[tie]} apart.` : "";
    return [...parts, element("p", `No one was asked: the input's own values settle every question.${distance}`)];
  }
  const indirect = "A strong tie also rests on how both items compare with all the others, so few answers here need not make it doubtful.";
  return [...parts, ...answers(tie, from, to), ...answers(tie, to, from), element("p.quiet", indirect)];
}

function answers(tie, anchor, option) {
  const side = 2 * tie + (anchor === ties.a[tie] ? 0 : 1);
  const [won, lost, tied] = data.votes.totals.slice(3 * side, 3 * side + 3);
  const title = element("h3", "Is ", nameOf(anchor), " closer to ", nameOf(option), " or to a rival?");
  if (!(won + lost + tied)) return [title, element("p", "This was never answered.")];
  const rows = data.votes.questions.filter((row) => row[0] === side);
  const listed = rows.reduce((sum, row) => sum + row[2] + row[3] + row[4], 0);
  // Nobody was asked this where the task was an odd one out or a ranking.
  const unit = data.votes.areImplied ? "implied comparison" : "answer";
  const choseOption = ["Chose ", element("bdi", shortened(names[option], 16))];
  const columns = [["Rival"], [choseOption, "number"], ["Chose the rival", "number"], ["Equally close", "number"]].slice(0, tied ? 4 : 3);
  return [
    title,
    element("p", nameOf(option), ` was chosen in ${inFull(won)} of ${counted(won + lost + tied, unit)}.`),
    table(columns, rows, ([, rival, ...votes]) => [itemButton(rival), ...votes].slice(0, columns.length)),
    listed < won + lost + tied ? element("p.quiet", `Listed are ${listed} of these ${unit}s, those for a rival first.`) : "",
  ];
}

function aboutGroup(group, members) {
  const held = members.length < group.size ? `, of which this page holds ${inFull(members.length)}` : "";
  return [
    element("h3", groupMark(group), element("bdi", groupTitle(group))),
    group.keywords ? element("p", "Keywords: ", element("bdi", group.keywords)) : "",
    group.firmness ? element("p", `Firmness ${group.firmness}.`) : "",
    group.distinct ? element("p", `Distinct: ${group.distinct}.`) : "",
    element("p", `${counted(group.size, "item")}${held}, deepest first.`),
    itemList(members),
  ];
}

function aboutMatches(groups, items) {
  if (!groups.length && !items.length) return [element("p", "No item matches.")];
  return [
    groups.length ? table([["Group"], ["Items", "number"]], groups, (group) => [groupButton(group), inFull(group.size)], 5) : "",
    element("p", `${counted(items.length, "item")} found.`),
    itemList(items),
  ];
}
