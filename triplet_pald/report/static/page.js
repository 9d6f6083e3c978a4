// Joins the map, the levels, the panel, the search and the buttons in the text.

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase().trim();

function start() {
  const [panel, search, levels] = [byId("panel"), byId("search"), byId("level")];
  const map = new NetworkMap(byId("map"), ({ item, group }) => {
    if (group) openGroup(group);
    else if (item === undefined) clear();
    else openItem(item);
  });
  const searched = names.map((name, item) => [folded(name), folded(data.ids[item] ?? "")].join("\n"));

  function open(parts, highlight, options) {
    // The button that had the focus is about to go, and the browser would send it back to the top of the page.
    const hadFocus = panel.contains(document.activeElement);
    refill(panel, ...parts);
    panel.scrollTop = 0;
    if (hadFocus) panel.focus({ preventScroll: true });
    map.show(highlight, options);
  }

  function clear() {
    search.value = "";
    open(introduction(), null);
  }

  function openItem(item, options) {
    const items = [item, ...tiesOf[item].map((tie) => otherEnd(tie, item))];
    open(aboutItem(item), { items, ties: tiesOf[item], chosen: [item] }, options);
  }

  function openTie(tie, from) {
    const items = [from, otherEnd(tie, from)];
    open(aboutTie(tie, from), { items, ties: [tie], chosen: items });
  }

  function openGroup(group) {
    const items = membersOf(group);
    const within = everyTie.filter((tie) => shown.groupOf[ties.a[tie]] === group && isWithinGroup(tie));
    // The strong ties come with each item's strongest first. All those of a dense group would bury its names.
    open(aboutGroup(group, items), { items, ties: within.slice(0, Math.max(200, 2 * items.length)), group }, { zoom: true });
  }

  // The items whose text or id holds what was typed. Those that it spells in full come first.
  function matches() {
    const wanted = folded(search.value);
    const [asName, asId] = [`${wanted}\n`, `\n${wanted}`];
    const isWhole = (item) => searched[item].startsWith(asName) || searched[item].endsWith(asId);
    const found = data.deepestFirst.filter((item) => searched[item].includes(wanted));
    return [...found.filter(isWhole), ...found.filter((item) => !isWhole(item))];
  }

  function openMatches() {
    const wanted = folded(search.value);
    if (!wanted) return open(introduction(), null);
    const groups = data.hasNames ? shown.byNumber.filter((group) => folded(`${group.name}\n${group.keywords ?? ""}`).includes(wanted)) : [];
    const items = matches();
    open(aboutMatches(groups, items), { items });
  }

  function goToLevel(level) {
    if (!data.levels[level]) return;
    showLevel(level);
    levels.value = level;
    // A button that is disabled outright would drop the focus.
    byId("coarser").setAttribute("aria-disabled", level === 0);
    byId("finer").setAttribute("aria-disabled", level === data.levels.length - 1);
    byId("other-level")?.toggleAttribute("hidden", level === data.main);
    fillGroups();
    openMatches();
  }

  search.addEventListener("input", openMatches);
  search.addEventListener("keydown", (event) => {
    const [first] = event.key === "Enter" && folded(search.value) ? matches() : [];
    if (first !== undefined) openItem(first, { zoom: true });
  });
  levels.addEventListener("change", () => goToLevel(Number(levels.value)));
  byId("coarser").addEventListener("click", () => goToLevel(shown.level - 1));
  byId("finer").addEventListener("click", () => goToLevel(shown.level + 1));
  document.addEventListener("keydown", (event) => event.key === "Escape" && clear());
  document.addEventListener("click", (event) => {
    const { item, tie, from, group } = event.target.closest("button")?.dataset ?? {};
    if (item) openItem(Number(item), { zoom: names.length > 150 });
    else if (tie) openTie(Number(tie), Number(from));
    else if (group) openGroup(shown.byNumber.find(({ number }) => number === Number(group)));
    else return;
    panel.focus({ preventScroll: true });
    byId("explorer").scrollIntoView({ block: "nearest" });
  });
  byId("zoom-in").addEventListener("click", () => map.move(0, 0, 1.6));
  byId("zoom-out").addEventListener("click", () => map.move(0, 0, 1 / 1.6));
  byId("zoom-fit").addEventListener("click", () => map.fit());
  byId("save-figure").addEventListener("click", saveFigure);
  byId("copy").addEventListener("click", (event) => {
    getSelection().selectAllChildren(byId("paragraph"));
    // The newer clipboard interface is refused in a sandboxed frame.
    event.target.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  });
  addEventListener("beforeprint", prepareForPrint);
  addEventListener("afterprint", () => fillGroups());

  if (byId("raters")) makeSortable(byId("raters"));
  goToLevel(data.main);
  for (const chip of document.querySelectorAll("#outliers button.item")) chip.prepend(picture(Number(chip.dataset.item)));
}

function saveFigure() {
  drawFigure(byId("figure"));
  byId("figure").toBlob((png) => {
    const link = Object.assign(element("a"), { href: URL.createObjectURL(png), download: "groups.png" });
    link.click();
  });
}

function prepareForPrint() {
  drawFigure(byId("figure"));
  fillGroups({ forPrint: true });
  for (const details of document.querySelectorAll("details")) details.open = true;
  for (const canvas of [...undrawn.keys()]) drawNow(canvas);
}

if (data.sheet) {
  sheet.addEventListener("load", start);
  // A frame's own policy may forbid the images, and the items are then dots.
  sheet.addEventListener("error", () => {
    cellOf.clear();
    start();
  });
  sheet.src = data.sheet;
} else {
  start();
}
