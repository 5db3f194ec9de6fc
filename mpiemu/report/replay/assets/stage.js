// Draws the network in one frame. Links and processors are painted once a frame, messages at every tick.

const COLOURS = ["paper", "card", "shade", "ink", "muted", "wire", "outline", "bus", "blue", "blue-wash",
  "green", "green-wash", "red", "red-wash", "amber", "pink", "sky", "mono"];
const LINE_COLOURS = ["pink", "sky", "green", "amber"]; // of the virtual lines, by dimension
const LEAST_FONT_PIXELS = 6, MOST_FITTED_SCALE = 105, MOST_BOLD = 30, MOST_TAILS = 400;

function theme() {
  const style = getComputedStyle(document.documentElement);
  return Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
}

// Gives a canvas as many pixels as the screen has for it, which clears it.
function sharpen(canvas, { clientWidth, clientHeight }) {
  canvas.width = Math.max(1, Math.round(clientWidth * devicePixelRatio));
  canvas.height = Math.max(1, Math.round(clientHeight * devicePixelRatio));
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

class Stage {
  constructor(canvas, story, wires) {
    Object.assign(this, { canvas, story, wires, drawing: story.drawing });
    this.below = document.createElement("canvas");
    this.above = document.createElement("canvas");
    this.links = [...wires.values()].filter((wire) => wire.from < wire.to);
    this.fit();
  }

  fit() {
    const [left, top, right, bottom] = this.drawing.bounds;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const fitting = Math.min((width - 70) / (right - left), (height - 16) / (bottom - top));
    this.scale = this.fittedScale = Math.max(0.1, Math.min(fitting, MOST_FITTED_SCALE));
    this.x = (width - 30 - this.scale * (left + right)) / 2;
    this.y = (height - this.scale * (top + bottom)) / 2;
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const scale = Math.min(300, Math.max(this.fittedScale / 2, this.scale * factor));
    this.x = x - (x - this.x) * scale / this.scale;
    this.y = y - (y - this.y) * scale / this.scale;
    this.scale = scale;
  }

  onScreen(address) {
    const [x, y] = this.drawing.places[address];
    return { x: this.x + x * this.scale, y: this.y + y * this.scale };
  }

  // The processor under a point of the canvas, or null.
  processorAt(x, y) {
    const [width, height] = this.drawing.nodeSize.map((size) => Math.max(7, size * this.scale * 0.6));
    let nearest = null, least = 1;
    for (let address = 0; address < this.story.names.length; address++) {
      const place = this.onScreen(address);
      const distance = Math.max(Math.abs(place.x - x) / width, Math.abs(place.y - y) / height);
      if (distance < least) [nearest, least] = [address, distance];
    }
    return nearest;
  }

  show(view) {
    const { story } = this, frame = story.frames[view.frame];
    Object.assign(this, story.progress(view.frame, view.packet), { view, colours: theme() });
    this.dead = story.faultsAt(view.frame);
    this.subarray = story.attemptOf(view.frame).subarray;
    this.busy = new Set(frame.events.filter((row) => belongs(row, view.packet)).map(([at]) => at));
    this.flying = new Map();
    for (const row of frame.leaving.filter((row) => belongs(row, view.packet))) {
      const wire = this.wires.get(story.arc(row[0], row[1]));
      this.flying.set(wire, (this.flying.get(wire) ?? 0) + 1);
    }
    this.start(this.below);
    this.paintGroups();
    this.paintImpairedLinks();
    this.paintLinks();
    this.paintTrails();
    this.paintDeadLinks();
    this.paintBuses();
    this.start(this.above);
    this.paintProcessors();
  }

  // Puts the messages a share of the way along their links.
  animate(share) {
    const pen = sharpen(this.canvas, this.canvas), size = [this.canvas.clientWidth, this.canvas.clientHeight];
    pen.drawImage(this.below, 0, 0, ...size);
    pen.save();
    this.use(pen);
    const tail = this.flying.size <= MOST_BOLD ? this.width(0.05, 1.5) : this.width(0.025, 1);
    const isSwarm = this.flying.size > MOST_TAILS;
    if (!isSwarm) this.stroke(this.flying.keys(), "blue", tail, { share });
    const radius = this.width(0.085, isSwarm ? 0.8 : 2.4), hasCounts = this.scale > 45;
    for (const [wire, count] of this.flying) {
      const { x, y, angle } = wire.at(share);
      // Two that meet on a link pass each other on the right.
      const aside = this.flying.has(this.wires.get(this.story.arc(wire.to, wire.backPort))) ? radius : 0;
      const centre = [x - aside * Math.sin(angle), y + aside * Math.cos(angle)];
      pen.beginPath();
      pen.arc(...centre, radius * (count > 1 ? 1.45 : 1.1), 0, 2 * Math.PI);
      this.finish("blue", !isSwarm && "paper", radius / 4);
      if (count > 1 && hasCounts) this.write(count, ...centre, 0.14, "card");
    }
    pen.restore();
    pen.drawImage(this.above, 0, 0, ...size);
  }

  paintGroups() {
    for (const [left, top, right, bottom, label] of this.drawing.groups) {
      this.box(left, top, right - left, bottom - top, 0.22);
      this.finish("shade");
      this.write(label, left + 0.2, top + 0.27, Math.min(0.26, this.width(0.15, 9)), "muted", "left");
    }
  }

  // A band under each. Where both directions are impaired, it is darker.
  paintImpairedLinks() {
    for (const [arc, { loss, delay }] of this.story.impairedAt(this.view.frame)) {
      if (delay) this.stroke([this.wires.get(arc)], "pink", this.width(0.28, 8), { alpha: 0.3 });
      if (loss) this.stroke([this.wires.get(arc)], "red", this.width(0.18, 5), { alpha: 0.25 });
    }
  }

  paintLinks() {
    const crowding = Math.min(1, Math.max(0.12, 16 / Math.sqrt(this.links.length)));
    const faint = this.links.filter((wire) => wire.isFaint);
    this.stroke(faint, "wire", this.width(0.012, 0.7), { alpha: 0.8 * crowding });
    this.stroke(this.links.filter((wire) => !wire.isFaint), "wire", this.width(0.022, 0.9));
    for (const dimension of this.subarray?.sides.keys() ?? []) {
      const line = this.subarray.lines.filter((step) => step[2] === dimension);
      const wires = line.map(([address, port]) => this.wires.get(this.story.arc(address, port)));
      this.stroke(wires, LINE_COLOURS[dimension % LINE_COLOURS.length], 0.17, { alpha: 0.45 });
    }
    if (this.view.selected !== null) {
      this.stroke(portsOf(this.story, this.wires, this.view.selected), "outline", this.width(0.028, 1.2));
    }
  }

  paintTrails() {
    const { story, crossings, view } = this;
    const used = [...crossings.keys()].map((arc) => this.wires.get(arc));
    const isOneStory = view.packet || (story.source !== null && story.phaseOf(view.frame).name === "run");
    if (isOneStory) {
      const isBold = used.length <= MOST_BOLD;
      this.stroke(used, "blue", isBold ? this.width(0.05, 1.8) : this.width(0.025, 1), { alpha: isBold ? 1 : 0.45 });
      if (isBold) used.forEach((wire) => this.arrow(wire, "blue"));
    } else if (!this.subarray) {
      const most = [...crossings.values()].reduce((a, b) => Math.max(a, b), 4), byLoad = new Map();
      for (const [arc, count] of crossings) pushTo(byLoad, Math.ceil(5 * count / most), this.wires.get(arc));
      const alpha = used.length > 10 * MOST_TAILS ? 0.04 : 0.18;
      for (const [load, wires] of byLoad) this.stroke(wires, "blue", 0.022 * load, { alpha });
    }
    const cycle = story.cycle.map(([a, b]) => portsOf(story, this.wires, a).find((wire) => wire.to === b));
    this.stroke(cycle, "amber", this.width(0.1, 3), { alpha: 0.85 });
    cycle.forEach((wire) => this.arrow(wire, "amber", 1.5, 0.32));
  }

  paintDeadLinks() {
    const width = this.width(0.036, 1.4);
    for (const arc of this.dead.arcs) {
      const wire = this.wires.get(arc);
      if (!this.dead.arcs.has(this.story.arc(wire.to, wire.backPort))) {
        this.stroke([wire], "red", width, { dashes: [0, 2.4 * width] });
        this.arrow(wire, "red");
      } else if (wire.from < wire.to) {
        if (!this.drawing.buses.length) this.stroke([wire], "paper", 1.3 * width);
        this.stroke([wire], "red", width, { dashes: [2.2 * width, 2.6 * width] });
      }
    }
  }

  paintBuses() {
    for (const [left, top, right, bottom, label] of this.drawing.buses) {
      this.box(left, top, right - left, bottom - top, 0.05);
      this.finish("bus");
      this.write(label, (left + right) / 2, (top + bottom) / 2, 0.16, "card");
    }
  }

  paintProcessors() {
    const { drawing, pen } = this, hosts = new Set(this.subarray?.hosts);
    const hasLabels = drawing.font * this.scale >= LEAST_FONT_PIXELS;
    const [width, height] = hasLabels ? drawing.nodeSize : [0.46, 0.46];
    drawing.places.forEach(([x, y], address) => {
      const isDead = this.dead.nodes.has(address), corner = address >= drawing.firstSwitch ? 0.06 : height / 2;
      const [wash, edge, usualInk] = this.look(address, hosts);
      const [fill, ink] = (!isDead && this.stateLook(address)) || [wash, usualInk];
      const line = this.width(edge === "outline" ? 0.016 : 0.028, 1);
      if (address === this.view.selected) {
        const gap = this.width(0.07, 4);
        this.box(x - width / 2 - gap, y - height / 2 - gap, width + 2 * gap, height + 2 * gap, corner + gap);
        this.finish("paper", "ink", this.width(0.025, 2));
      }
      pen.setLineDash(isDead && hasLabels ? [2.2 * line, 2.2 * line] : []);
      this.box(x - width / 2, y - height / 2, width, height, corner);
      this.finish(isDead && !hasLabels ? "red" : fill, edge, line);
      pen.setLineDash([]);
      this.write(drawing.labels[address], x, y, drawing.font, ink);
    });
  }

  // A processor's fill, edge and text colours.
  look(address, hosts) {
    const { source, dest } = this.view.packet ?? this.story, isBusy = this.busy.has(address);
    if (this.dead.nodes.has(address)) return ["red-wash", "red", "red"];
    if (this.delivered.has(address)) return isBusy ? ["green", "green", "card"] : ["green-wash", "green", "ink"];
    if (isBusy && this.busy.size <= 8) return ["blue", this.lost.has(address) ? "red" : "blue", "card"];
    if (this.lost.has(address)) return [isBusy ? "blue-wash" : "card", "red", "ink"];
    if (isBusy || address === source) return ["blue-wash", "blue", "ink"];
    if (address === dest) return ["card", "green", "green"];
    if (hosts.has(address)) return ["card", "ink", "ink"];
    return ["card", "outline", hosts.size ? "muted" : "ink"];
  }

  // With --color, the fill and text colours follow the state, and only the edge tells of the rest.
  stateLook(address) {
    return this.story.colouring && this.story.looks.get(this.story.colouredValue(this.view.frame, address));
  }

  start(layer) {
    this.use(sharpen(layer, this.canvas));
  }

  use(pen) {
    this.pen = pen;
    pen.translate(this.x, this.y);
    pen.scale(this.scale, this.scale);
    pen.lineCap = pen.lineJoin = "round";
  }

  // A width in the drawing's units, but no less than some pixels.
  width(units, pixels) {
    return Math.max(units, pixels / this.scale);
  }

  stroke(wires, colour, width, { alpha = 1, dashes = [], share = 1 } = {}) {
    const { pen } = this;
    pen.save();
    Object.assign(pen, { strokeStyle: this.colours[colour], lineWidth: width, globalAlpha: alpha });
    pen.setLineDash(dashes);
    for (const wire of wires) { // one by one: browsers are slow with a path that crosses itself often
      pen.beginPath();
      wire.addTo(pen, share);
      pen.stroke();
    }
    pen.restore();
  }

  arrow(wire, colour, larger = 1, share = this.drawing.buses.length ? 0.75 : 0.55) {
    const { pen } = this, size = larger * this.width(0.095, 4);
    const { x, y, angle } = wire.at(wire.wraps ? 0.45 : share);
    pen.beginPath();
    for (const turn of [0, 2.35, -2.35]) {
      pen.lineTo(x + 1.25 * size * Math.cos(angle + turn), y + 1.25 * size * Math.sin(angle + turn));
    }
    this.finish(colour);
  }

  box(...outline) {
    this.pen.beginPath();
    this.pen.roundRect(...outline);
  }

  finish(fill, edge, width) {
    const { pen, colours } = this;
    pen.fillStyle = colours[fill] ?? fill;
    pen.fill();
    if (!edge) return;
    Object.assign(pen, { strokeStyle: colours[edge], lineWidth: width });
    pen.stroke();
  }

  write(text, x, y, size, colour, textAlign = "center") {
    const { pen, scale } = this;
    if (size * scale < LEAST_FONT_PIXELS) return;
    pen.save();
    pen.scale(1 / scale, 1 / scale); // browsers round tiny font sizes, so text is set in pixels
    Object.assign(pen, { textAlign, textBaseline: "middle", fillStyle: this.colours[colour] ?? colour });
    pen.font = `${size * scale}px ${this.colours.mono}`;
    pen.fillText(text, x * scale, (y + size * 0.07) * scale);
    pen.restore();
  }
}
