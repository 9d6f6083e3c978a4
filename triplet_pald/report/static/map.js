// The network on a canvas. While it moves, the last full drawing is only stretched, which costs the same
// for any number of items. It is drawn afresh when it comes to rest.

class NetworkMap {
  static TIES_DRAWN = 10000;
  static NAMES_DRAWN = 250;

  constructor(canvas, onPick) {
    this.canvas = canvas;
    this.onPick = onPick;
    this.still = document.createElement("canvas");
    this.backdrop = document.createElement("canvas");
    this.highlight = null;
    this.pointers = new Map();
    new ResizeObserver(() => this.resize()).observe(canvas);
    this.listen();
  }

  resize() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !height) return;
    Object.assign(this, { width, height });
    for (const canvas of [this.canvas, this.still, this.backdrop]) {
      canvas.width = width * devicePixelRatio;
      canvas.height = height * devicePixelRatio;
    }
    this.view = this.viewOf(data.deepestFirst);
    this.widest = this.view.scale / 2;
    this.draw();
  }

  // The layout puts neighbours about 1 apart, so the scale is also the room that each has, in pixels.
  viewOf(items, closest = 110) {
    const [x, y] = [data.x, data.y].map((along) => items.map((item) => along[item]).sort((p, q) => p - q));
    const room = [(this.width - 130) / (x.at(-1) - x[0] + 0.1), (this.height - 80) / (y.at(-1) - y[0] + 0.1)];
    return { x: (x[0] + x.at(-1)) / 2, y: (y[0] + y.at(-1)) / 2, scale: Math.max(0.5, Math.min(...room, closest)) };
  }

  spot(item) {
    const { x, y, scale } = this.view;
    return [(data.x[item] - x) * scale + this.width / 2, (data.y[item] - y) * scale + this.height / 2];
  }

  inSight([x, y]) {
    return x > 0 && y > 0 && x < this.width && y < this.height;
  }

  // Brings some items and ties forward, the first item foremost, and fades the rest.
  show(highlight, { zoom = false } = {}) {
    this.highlight = highlight;
    if (!this.view) return;
    const items = highlight?.items ?? [];
    if (items.length && (zoom || !items.every((item) => this.inSight(this.spot(item))))) {
      this.view = this.viewOf(items, Math.max(60, this.view.scale));
    }
    this.draw();
  }

  fit() {
    this.view = this.viewOf(data.deepestFirst);
    this.draw();
  }

  move(dx, dy, factor = 1, [x, y] = [this.width / 2, this.height / 2]) {
    const { view } = this;
    const scale = Math.min(Math.max(view.scale * factor, this.widest), 400);
    const shrink = 1 / view.scale - 1 / scale;
    this.view = {
      x: view.x + (x - this.width / 2) * shrink - dx / scale,
      y: view.y + (y - this.height / 2) * shrink - dy / scale,
      scale,
    };
    this.paint();
    clearTimeout(this.resting);
    this.resting = setTimeout(() => this.draw(), 120);
  }

  paint() {
    const [pen, { view, drawn }] = [this.cleared(this.canvas), this];
    const [width, height] = [this.width, this.height].map((length) => (length * view.scale) / drawn.scale);
    const left = (drawn.x - view.x) * view.scale + (this.width - width) / 2;
    const top = (drawn.y - view.y) * view.scale + (this.height - height) / 2;
    pen.drawImage(this.still, left, top, width, height);
  }

  // All items and ties. Picking or searching only fades them, unless it moves the view.
  drawBackdrop() {
    const pen = this.cleared(this.backdrop);
    this.spots = names.map((_, item) => this.spot(item));
    this.seen = this.spots.map((spot) => this.inSight(spot));
    this.radius = Math.min(Math.max(0.2 * this.view.scale, 1.6), 6.5);
    this.side = this.view.scale >= 11 ? Math.min(0.8 * this.view.scale, 96) : 0;
    this.line = Math.min(this.radius / 3.5, names.length > 500 ? 1 / devicePixelRatio : 2);
    this.drawTies(pen, data.weak, data.weak.a.keys(), 0.25, this.line / 2, () => "#aaaaaa");
    this.drawStrongTies(pen, ties.a.keys(), ties.a.length > 3000 ? 0.45 : 0.7, this.line);
    this.drawItems(pen, data.deepestFirst.filter((item) => this.seen[item]));
  }

  cleared(canvas) {
    const pen = canvas.getContext("2d");
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, this.width, this.height);
    return pen;
  }

  draw() {
    if (this.drawn !== this.view) this.drawBackdrop();
    const [pen, { highlight }] = [this.cleared(this.still), this];
    pen.globalAlpha = highlight ? 0.25 : 1;
    pen.drawImage(this.backdrop, 0, 0, this.width, this.height);
    const named = (highlight?.items ?? data.deepestFirst).filter((item) => this.seen[item]);
    if (highlight) {
      this.drawStrongTies(pen, highlight.ties ?? [], 0.9, Math.max(this.line, 1.2));
      this.drawItems(pen, named);
    }
    if (highlight || this.view.scale >= 22 || names.length <= 150) this.drawNames(pen, named);
    this.drawn = this.view;
    this.canvas.dataset.scale = this.view.scale;
    this.paint();
  }

  drawStrongTies(pen, rows, opacity, width) {
    const colour = (tie) => (groups[ties.a[tie]] === groups[ties.b[tie]] ? colourOf(ties.a[tie]) : GREY);
    this.drawTies(pen, ties, rows, opacity, width, colour, isSure);
  }

  drawTies(pen, { a, b }, rows, opacity, width, colour, solid = () => true) {
    let drawn = 0;
    Object.assign(pen, { globalAlpha: opacity, lineWidth: width });
    for (const row of rows) {
      if (!this.seen[a[row]] && !this.seen[b[row]]) continue;
      if (++drawn > NetworkMap.TIES_DRAWN) break;
      pen.strokeStyle = colour(row);
      pen.setLineDash(solid(row) ? [] : [4, 4]);
      pen.beginPath();
      pen.moveTo(...this.spots[a[row]]);
      pen.lineTo(...this.spots[b[row]]);
      pen.stroke();
    }
    pen.setLineDash([]);
  }

  hasPicture(item) {
    return this.side > 0 && cellOf.has(item);
  }

  reach(item) {
    return this.hasPicture(item) ? this.side / 2 : this.radius;
  }

  drawItems(pen, items) {
    pen.globalAlpha = 1;
    for (const item of [...items].reverse()) {
      if (this.hasPicture(item)) drawPicture(pen, item, ...this.spots[item], this.side);
      else drawDot(pen, item, ...this.spots[item], this.radius);
    }
  }

  // Each name takes the first free place around its item, and is left out where there is none.
  drawNames(pen, items) {
    const around = (item) => [...this.spots[item], this.reach(item), this.reach(item)];
    const taken = items.length <= 600 ? items.map(around) : [];
    const free = ([x, y, w, h]) => taken.every((box) => Math.abs(box[0] - x) >= box[2] + w || Math.abs(box[1] - y) >= box[3] + h);
    Object.assign(pen, { globalAlpha: 1, textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    Object.assign(pen, { fillStyle: INK, strokeStyle: "white", lineWidth: 3 });
    const { fontFamily } = getComputedStyle(document.body);
    for (const item of items.slice(0, NetworkMap.NAMES_DRAWN)) {
      const chosen = this.highlight?.chosen?.includes(item);
      if (this.hasPicture(item) && !chosen) continue;
      pen.font = `${chosen ? "bold 13px" : "11px"} ${fontFamily}`;
      const letters = [...names[item]];
      const name = letters.length > 32 ? `${letters.slice(0, 31).join("")}…` : names[item];
      const [[x, y], half] = [this.spots[item], pen.measureText(name).width / 2 + 1];
      const [dx, dy] = [half + this.reach(item) + 2, this.reach(item) + 7];
      const steps = [[1, 0], [-1, 0], [0, -1], [0, 1], [0.8, -1], [-0.8, -1], [0.8, 1], [-0.8, 1]];
      const places = steps.map(([right, down]) => [x + right * dx, y + down * dy, half, 6]);
      const place = places.find((box) => box[0] > half && box[0] < this.width - half && free(box)) ?? (chosen && places[2]);
      if (!place) continue;
      taken.push(place);
      pen.strokeText(name, place[0], place[1]);
      pen.fillText(name, place[0], place[1]);
    }
  }

  itemAt([x, y]) {
    let [found, least] = [null, Infinity];
    for (let item = 0; item < names.length; item++) {
      const spot = this.spot(item);
      const distance = Math.max(Math.abs(spot[0] - x), Math.abs(spot[1] - y));
      if (distance < least && distance < this.reach(item) + 5) [found, least] = [item, distance];
    }
    return found;
  }

  listen() {
    const { canvas, pointers } = this;
    const at = (event) => [event.offsetX, event.offsetY];
    const apart = (p, q) => Math.hypot(p[0] - q[0], p[1] - q[1]);
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.move(0, 0, Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), at(event));
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, at(event));
      this.travelled = pointers.size > 1 ? Infinity : 0;
    });
    canvas.addEventListener("pointermove", (event) => {
      const [before, now] = [pointers.get(event.pointerId), at(event)];
      if (!before) {
        const item = this.itemAt(now);
        canvas.classList.toggle("over-item", item !== null);
        canvas.title = names[item] ?? "";
        return;
      }
      const finger = [...pointers.values()].find((other) => other !== before);
      pointers.set(event.pointerId, now);
      this.travelled += apart(before, now);
      if (finger) this.move(0, 0, (apart(now, finger) + 1) / (apart(before, finger) + 1), finger);
      else this.move(now[0] - before[0], now[1] - before[1]);
    });
    canvas.addEventListener("pointerup", (event) => {
      if (pointers.delete(event.pointerId) && this.travelled < 5) this.onPick(this.itemAt(at(event)));
    });
    canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
    const keys = {
      ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60],
      "+": [0, 0, 1.5], "=": [0, 0, 1.5], "-": [0, 0, 1 / 1.5],
    };
    canvas.addEventListener("keydown", (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.move(...keys[event.key]);
    });
  }
}
