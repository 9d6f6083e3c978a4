// One view of the network, drawn on a canvas: for the map on the screen, and for the figure to save or print.

class Drawing {
  static DOTS_DRAWN = 5000;
  static TIES_DRAWN = 10000;
  static NAMES_DRAWN = 250;
  static GROUPS_LABELLED = 400;
  static GROUPS_NAMED = 50;
  static SQUARE = 20;
  static AROUND = [[1, 0], [-1, 0], [0, -1], [0, 1], [0.8, -1], [-0.8, -1], [0.8, 1], [-0.8, 1]];

  // The layout puts neighbours about 1 apart, so the scale is also the room that each has, in pixels.
  static viewOf(items, width, height, closest = 110) {
    const [x, y] = [data.x, data.y].map((along) => {
      let [low, high] = [Infinity, -Infinity];
      for (const item of items) {
        low = Math.min(low, along[item]);
        high = Math.max(high, along[item]);
      }
      return { middle: (low + high) / 2, length: high - low + 0.1 };
    });
    const margin = Math.min(130, 0.15 * width);
    return { x: x.middle, y: y.middle, scale: Math.min((width - margin) / x.length, (height - 0.6 * margin) / y.length, closest) };
  }

  // `ratio` is the canvas's pixels for each unit of `width` and `height`.
  constructor(view, width, height, ratio) {
    Object.assign(this, { view, width, height, ratio, level: shown.level });
    [this.x, this.y] = [new Float32Array(names.length), new Float32Array(names.length)];
    for (let item = 0; item < names.length; item++) {
      this.x[item] = (data.x[item] - view.x) * view.scale + width / 2;
      this.y[item] = (data.y[item] - view.y) * view.scale + height / 2;
    }
    this.items = data.deepestFirst.filter((item) => this.sees(item));
    this.isCrowded = this.items.length > Drawing.DOTS_DRAWN;
    this.radius = Math.min(Math.max((data.discs ? 0.33 : 0.22) * view.scale, 1.6), 6.5);
    this.side = view.scale >= 11 ? Math.min(0.8 * view.scale, 96) : 0;
    this.line = Math.min(this.radius / 3.5, names.length > 500 ? 1 / ratio : 2);
    this.namesItems = view.scale >= 30 || names.length <= 150;
  }

  sees(item) {
    return this.x[item] > 0 && this.y[item] > 0 && this.x[item] < this.width && this.y[item] < this.height;
  }

  hasPicture(item) {
    return this.side > 0 && cellOf.has(item);
  }

  reach(item) {
    return this.hasPicture(item) ? this.side / 2 : this.radius;
  }

  drawNetwork(pen) {
    if (!this.isCrowded) {
      this.drawTies(pen, data.weak, data.weak.a.keys(), 0.25, this.line / 2, () => "#aaaaaa");
      // Between discs, the ties would cross the whole map.
      const rows = data.discs ? everyTie.filter(isWithinGroup) : everyTie;
      this.drawStrongTies(pen, rows, ties.a.length > 3000 ? 0.35 : 0.7, this.line);
    }
    this.drawItems(pen, this.items);
  }

  drawHighlight(pen, { items, ties: rows = [] }) {
    const seen = items.filter((item) => this.sees(item));
    const [opacity, width] = rows.length > 100 ? [0.3, this.line] : [0.9, Math.max(this.line, 1.2)];
    if (seen.length <= Drawing.DOTS_DRAWN) this.drawStrongTies(pen, rows, opacity, width);
    this.drawItems(pen, seen);
  }

  drawStrongTies(pen, rows, opacity, width) {
    const colour = (tie) => (isWithinGroup(tie) ? colourOf(ties.a[tie]) : GREY);
    this.drawTies(pen, ties, rows, opacity, width, colour, isSure);
  }

  drawTies(pen, { a, b }, rows, opacity, width, colour, solid = () => true) {
    let drawn = 0;
    Object.assign(pen, { globalAlpha: opacity, lineWidth: width });
    for (const row of rows) {
      if (!this.sees(a[row]) && !this.sees(b[row])) continue;
      if (++drawn > Drawing.TIES_DRAWN) break;
      pen.strokeStyle = colour(row);
      pen.setLineDash(solid(row) ? [] : [4, 4]);
      pen.beginPath();
      pen.moveTo(this.x[a[row]], this.y[a[row]]);
      pen.lineTo(this.x[b[row]], this.y[b[row]]);
      pen.stroke();
    }
    pen.setLineDash([]);
  }

  drawItems(pen, items) {
    pen.globalAlpha = 1;
    if (items.length > Drawing.DOTS_DRAWN) return this.drawCrowd(pen, items);
    for (const item of [...items].reverse()) {
      if (this.hasPicture(item)) drawPicture(pen, item, this.x[item], this.y[item], this.side);
      else drawDot(pen, item, this.x[item], this.y[item], this.radius);
    }
  }

  // A crowd is written straight into pixels, which is many times quicker than a path for each item.
  // From afar the squares are wide enough to merge, so that a group shows as one patch.
  drawCrowd(pen, items) {
    const room = this.view.scale * data.spacing;
    const ratio = Math.min(this.ratio, 2);
    const side = Math.ceil(ratio * Math.min(1.5 * room, Math.max(4, room / 2)));
    const image = new ImageData(Math.ceil(this.width * ratio) + side, Math.ceil(this.height * ratio) + side);
    const pixels = new Uint32Array(image.data.buffer);
    const asPixel = (colour) => new Uint32Array(Uint8Array.from(`${colour}ff`.match(/\w\w/g), (hex) => parseInt(hex, 16)).buffer)[0];
    const inks = new Map([...data.colours, GREY].map((colour) => [colour, asPixel(colour)]));
    const { width } = image;
    for (const item of items) {
      const ink = inks.get(colourOf(item));
      const corner = Math.floor(this.y[item] * ratio) * width + Math.floor(this.x[item] * ratio);
      for (let row = corner; row < corner + side * width; row += width) {
        for (let pixel = row; pixel < row + side; pixel++) pixels[pixel] = ink;
      }
    }
    const layer = Object.assign(document.createElement("canvas"), { width, height: image.height });
    layer.getContext("2d").putImageData(image, 0, 0);
    pen.drawImage(layer, -side / 2 / ratio, -side / 2 / ratio, width / ratio, image.height / ratio);
  }

  // Each label takes the first free place that it is offered, and is left out where there is none.
  drawLabels(pen, highlight) {
    const items = highlight ? highlight.items.filter((item) => this.sees(item)) : this.items;
    const namesItems = this.namesItems || (highlight && items.length <= 60);
    const isSparse = (namesItems || (this.side && cellOf.size)) && items.length <= 600;
    this.taken = isSparse ? items.map((item) => [this.x[item], this.y[item], this.reach(item), this.reach(item)]) : [];
    Object.assign(pen, { globalAlpha: 1, textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    Object.assign(pen, { fillStyle: INK, strokeStyle: "white", lineWidth: 3 });
    this.font = getComputedStyle(document.body).fontFamily;
    if (!highlight) this.labelGroups(pen, isSparse);
    if (namesItems) this.nameItems(pen, items, highlight?.chosen ?? []);
  }

  // Writes the text in the first free one of `places(half its width)`, and returns that place.
  label(pen, text, places, { anyway = false, backed = false } = {}) {
    const half = pen.measureText(text).width / 2 + 1;
    const boxes = places(half).map(([x, y]) => [x, y, half, 6]);
    const isFree = ([x, y, w, h]) =>
      x > w && x < this.width - w && this.taken.every((box) => Math.abs(box[0] - x) >= box[2] + w || Math.abs(box[1] - y) >= box[3] + h);
    const box = boxes.find(isFree) ?? (anyway && boxes[2]);
    if (!box) return null;
    this.taken.push(box);
    if (backed) {
      pen.fillStyle = "#ffffffd8";
      pen.fillRect(box[0] - half, box[1] - 7, 2 * half, 13);
      pen.fillStyle = INK;
    } else {
      pen.strokeText(text, box[0], box[1]);
    }
    pen.fillText(text, box[0], box[1]);
    return box;
  }

  placesAround(item, half) {
    const [dx, dy] = [half + this.reach(item) + 2, this.reach(item) + 7];
    return Drawing.AROUND.map(([right, down]) => [this.x[item] + right * dx, this.y[item] + down * dy]);
  }

  nameItems(pen, items, chosen) {
    for (const item of items.slice(0, Drawing.NAMES_DRAWN)) {
      const anyway = chosen.includes(item);
      if (this.hasPicture(item) && !anyway) continue;
      pen.font = `${anyway ? "bold 13px" : "11px"} ${this.font}`;
      this.label(pen, shortened(names[item], 32), (half) => this.placesAround(item, half), { anyway });
    }
  }

  // The members that are in sight, from the middle of them outwards.
  fromTheMiddle(group, most) {
    const members = [];
    const step = Math.ceil((group.end - group.start) / most);
    for (let item = group.start; item < group.end; item += step) if (this.sees(item)) members.push(item);
    const [x, y] = [this.x, this.y].map((along) => members.reduce((sum, item) => sum + along[item], 0) / members.length);
    const away = (item) => (this.x[item] - x) ** 2 + (this.y[item] - y) ** 2;
    return members.sort((p, q) => away(p) - away(q));
  }

  // The middle of a scattered group may lie within another. So the members come first that have only their
  // own group in their square of the map, which is about as large as a number.
  amongTheirOwn(members, owners) {
    const isAmongOwn = (item) => owners.get(this.squareOf(item)) === shown.groupOf[item];
    return [...members.filter(isAmongOwn), ...members.filter((item) => !isAmongOwn(item))];
  }

  squareOf(item) {
    return Math.floor(this.x[item] / Drawing.SQUARE) + this.width * Math.floor(this.y[item] / Drawing.SQUARE);
  }

  // The one group in each square that has any items, or null where there are several.
  ownersOfSquares() {
    const owners = new Map();
    for (const item of this.items) {
      const [square, group] = [this.squareOf(item), shown.groupOf[item]];
      owners.set(square, owners.has(square) && owners.get(square) !== group ? null : group);
    }
    return owners;
  }

  // Every group gets its number before any gets its name, so that none is told by colour alone.
  labelGroups(pen, besideItems) {
    const numbered = [];
    const backed = { backed: true };
    const owners = this.ownersOfSquares();
    pen.font = `bold ${shown.largestFirst.length > Drawing.GROUPS_NAMED ? 10 : 12}px ${this.font}`;
    for (const group of shown.largestFirst) {
      if (numbered.length >= Drawing.GROUPS_LABELLED) break;
      const members = this.amongTheirOwn(this.fromTheMiddle(group, 150), owners);
      if (!members.length) continue;
      const box = besideItems
        ? this.label(pen, `Group ${group.number}`, (half) => members.flatMap((item) => this.placesAround(item, half)))
        : this.label(pen, `${group.number}`, () => [[this.x[members[0]], this.y[members[0]]]], backed);
      if (box) numbered.push([group, box]);
    }
    // Among many groups a name would lie across its neighbours, and be taken for theirs.
    if (besideItems || !data.hasNames || numbered.length > Drawing.GROUPS_NAMED) return;
    pen.font = `11px ${this.font}`;
    for (const [group, [x, y]] of numbered) this.label(pen, shortened(group.name, 24), () => [[x, y + 13]], backed);
  }
}

// The whole network at the present level, above a key, at 300 dots an inch of a journal's page.
function drawFigure(canvas) {
  const [width, height, ratio, columns, lineHeight] = [720, 640, 3, data.hasNames ? 3 : 6, 17];
  const listed = shown.largestFirst.slice(0, 24).sort((p, q) => p.number - q.number);
  canvas.width = width * ratio;
  canvas.height = (height + lineHeight * (2 + Math.ceil(listed.length / columns))) * ratio;
  const pen = canvas.getContext("2d");
  pen.fillStyle = "white";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(ratio, ratio);
  const drawing = new Drawing(Drawing.viewOf(data.deepestFirst, width, height), width, height, ratio);
  drawing.drawNetwork(pen);
  drawing.drawLabels(pen, null);
  if (!listed.length) return;

  const all = shown.largestFirst.length;
  pen.font = `11px ${drawing.font}`;
  const title = listed.length < all ? `The ${listed.length} largest of ${counted(all, "group")}` : counted(all, "group");
  pen.fillText(`${title} (number of items)`, width / 2, height + lineHeight / 2);
  pen.textAlign = "left";
  listed.forEach((group, k) => {
    const [x, y] = [20 + ((k % columns) * (width - 20)) / columns, height + lineHeight * (1.5 + Math.floor(k / columns))];
    drawMarker(pen, group, x, y, 4.5);
    pen.fillStyle = INK;
    const title = data.hasNames ? `${group.number}. ${shortened(group.name, 28)}` : group.number;
    pen.fillText(`${title} (${inFull(group.size)})`, x + 11, y, width / columns - 28);
  });
}
