// The side panel: the run as a whole, or all that one processor knew. Text only ever enters as text nodes.

const PORT_TAGS = [["up", "good"], ["neighbour dead", "bad"], ["link dead", "bad"]];
const CARDS_AT_FIRST = 30;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

const tag = (text, kind = "") => element("span", { className: `tag ${kind}` }, text);
const value = (text, kind = "") => element("span", { className: `value ${kind}` }, text);
const remark = (...parts) => element("p", {}, ...parts);
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

// Browsers would break a line inside A->B.
function words(text) {
  return text.split(" ").flatMap((word) => [element("span", { className: "word" }, word), " "]);
}

function row(label, ...cells) {
  const made = cells.map((cell) => element("td", {}, ...[cell].flat()));
  return element("tr", {}, element("th", {}, label), ...made);
}

function section(id, title, ...parts) {
  return parts.length ? element("section", { id }, element("h3", {}, title), ...parts) : null;
}

function table(rows) {
  return rows.length ? [element("table", {}, ...rows)] : [];
}

class Panel {
  // `change` is called with what a click changes in the view.
  constructor(container, story, wires, change) {
    Object.assign(this, { container, story, wires, change });
  }

  show(view) {
    this.view = view;
    const parts = view.selected === null ? this.overview() : this.processor(view.selected);
    const stop = { className: "wide", id: "unfollow", onclick: () => this.change({ packet: null }) };
    if (view.packet) parts.splice(1, 0, element("button", stop, `Stop following ${this.packetName(view.packet)}`));
    this.container.replaceChildren(...parts.filter(Boolean));
  }

  overview() {
    const { story } = this, frame = story.frames[this.view.frame];
    const lost = frame.endings.filter(([, reason]) => reason !== DELIVERED).length;
    const counts = {
      "Events handled": frame.events.length,
      "Messages leaving": frame.leaving.length,
      "Delivered": frame.endings.length - lost,
      "Lost": lost,
    };
    const keys = [[["Space"], "play or pause"], [["←", "→"], "step; with Shift, by ten"],
      [["Home", "End"], "first and last round"], [["+", "−", "0"], "zoom, as the wheel does"], [["Esc"], "select nothing"]];
    const keyRows = keys.map(([names, does]) =>
      row(element("span", {}, ...names.flatMap((name) => [element("kbd", {}, name), " "])), does));
    return [
      element("h2", {}, "The run"),
      remark("Click a processor to see exactly what it knew."),
      section("facts", "Result", ...table(story.facts.map(([label, text]) => row(label, words(text))))),
      section("now", "In this round", ...table(Object.entries(counts).map(([label, count]) => row(label, count)))),
      section("keys", "Keys", ...table(keyRows)),
    ];
  }

  processor(address) {
    const { story } = this, number = this.view.frame, frame = story.frames[number];
    const isDead = story.faultsAt(number).nodes.has(address), place = story.virtualPlace(number, address);
    const close = { className: "close", ariaLabel: "Close", onclick: () => this.change({ selected: null }) };
    const heading = element("div", { className: "heading" },
      element("h2", { className: "name" }, story.names[address]),
      isDead && tag("dead", "bad"),
      address === story.source && tag("source", "info"),
      address === story.dest && tag("destination", "good"),
      place && tag(`hosts ${place}`, "info"),
      element("button", close, "×"));
    const own = (rows) => rows.filter(([at]) => at === address).map(unpack);
    const ended = section("ended", "Ended here", ...this.cards(own(frame.endings), this.ending));
    if (isDead) return [heading, remark("It runs nothing, and what is sent to it is lost."), ended];
    return [
      heading,
      remark(`Address ${address}. All that it knew in round ${frame.round}.`),
      section("ports", "Ports, as it saw them", ...table(this.ports(address))),
      this.fartherView(address),
      section("state", "State, after the round", ...table(this.state(address))),
      section("handled", "Handled", ...this.cards(own(frame.events), this.event, "Nothing in this round.")),
      section("leaving", "Leaving", ...this.cards(own(frame.leaving), this.departure)),
      ended,
      section("advice", "Advice", ...table(this.advice(address))),
    ];
  }

  ports(address) {
    const [status, queued] = [PORTS, QUEUES].map((item) =>
      JSON.parse(this.story.known(this.view.frame, address, item).now ?? "[]"));
    return portsOf(this.story, this.wires, address).map(({ port, to }) => row(`port ${port}`, this.link(to),
      [queued[port] > 0 && tag(`${queued[port]} waiting`), " ", tag(...PORT_TAGS[status[port] ?? 0])]));
  }

  // With --radius, node.status also tells of processors further off.
  fartherView(address) {
    const { story } = this, { radius, detectAfter } = story.attemptOf(this.view.frame);
    if (radius < 2) return null;
    const hops = new Map([[address, 0]]);
    for (const [here, far] of hops) {
      for (const { to } of far < radius ? portsOf(story, this.wires, here) : []) {
        if (!hops.has(to)) hops.set(to, far + 1);
      }
    }
    const dead = [...story.faultsAt(this.view.frame, detectAfter).nodes].filter((other) => hops.get(other) > 0);
    const names = dead.length ? dead.flatMap((other) => [this.link(other), " "]) : ["None."];
    return section("view", `Seen dead within ${radius} hops`, remark(...names));
  }

  state(address) {
    return this.story.attemptOf(this.view.frame).stateFields.map((name, item) => {
      const { now, was } = this.story.known(this.view.frame, address, item);
      const made = row(name, [value(now), was !== undefined && value(`was ${was}`, "was")]);
      made.classList.toggle("changed", was !== undefined);
      return made;
    });
  }

  advice(address) {
    const { adviceFields, advice } = this.story.attemptOf(this.view.frame);
    return adviceFields.map((name, item) => row(name, value(this.story.texts[advice[address][item]])));
  }

  cards(messages, describe, ifNone) {
    if (!messages.length) return ifNone ? [remark(ifNone)] : [];
    const card = (message) => element("div", { className: "card" }, ...describe.call(this, message));
    const rest = messages.slice(CARDS_AT_FIRST);
    const more = element("button", { className: "wide", onclick: () => more.replaceWith(...rest.map(card)) },
      `Show ${rest.length} more`);
    return [...messages.slice(0, CARDS_AT_FIRST).map(card), rest.length > 0 && more].filter(Boolean);
  }

  event(message) {
    if (message.port === START) return ["It starts."];
    if (message.port === PORT_CHANGE) return [`Port ${message.index} has changed.`];
    if (message.port === PACKET) return ["A new packet", ...this.contents(message)];
    if (message.port === TIMER) return ["A timer", ...this.contents(message)];
    return ["From ", this.neighbour(message), ` on port ${message.port}`, ...this.contents(message)];
  }

  departure(message) {
    return ["To ", this.neighbour(message), ` on port ${message.port}`, ...this.contents(message)];
  }

  ending(message) {
    const reason = message.port;
    const fate = reason === DELIVERED ? tag("delivered", "good") : tag(`lost: ${this.story.texts[reason]}`, "bad");
    return [fate, ...this.contents(message)];
  }

  contents(message) {
    const { story } = this, { source, dest, index, hops, header } = message;
    const follow = { className: "link follow", title: "Follow this packet alone",
      onclick: () => this.change({ packet: { source, dest, index } }) };
    const name = index < 0 ? `made by ${story.names[source]}` : element("button", follow, this.packetName(message));
    const fields = story.phaseOf(this.view.frame).header;
    return [
      element("div", { className: "packet" }, name, dest >= 0 && ` for ${story.names[dest]}`, `, ${counted(hops, "hop")}`),
      ...table(header.map((text, item) => row(fields[item], value(story.texts[text])))),
    ];
  }

  packetName({ source, index }) {
    return `${this.story.names[source]}#${index}`;
  }

  neighbour({ at, port }) {
    return this.link(this.wires.get(this.story.arc(at, port)).to);
  }

  link(address) {
    const select = () => this.change({ selected: address });
    return element("button", { className: "link", onclick: select }, this.story.names[address]);
  }
}

// The legend names only what this run has.
function legendOf(story, wires) {
  const faults = story.attempts.flatMap((attempt) => attempt.faults);
  const cut = new Set(faults.filter(([, port]) => port !== NO_PORT).map(([at, port]) => story.arc(at, port)));
  const isTwoWay = (arc) => cut.has(story.arc(wires.get(arc).to, wires.get(arc).backPort));
  const anyEnding = (test) => story.frames.some((frame) => frame.endings.some(([, reason]) => test(reason)));
  const { subarray, impairments } = story.attempts[0], dimensions = subarray?.lines.length && subarray.sides.length;
  const entries = [
    ["message", "message", true],
    ["source", story.source === null ? "at work" : "source, or at work", true],
    ["dest", "destination", story.dest !== null],
    ["delivered", "delivered", anyEnding((reason) => reason === DELIVERED)],
    ["lost", "lost a message", anyEnding((reason) => reason !== DELIVERED)],
    ["dead", "dead", faults.some(([, port]) => port === NO_PORT)],
    ["cut", "dead link", [...cut].some(isTwoWay)],
    ["one-way", "dead one way", ![...cut].every(isTwoWay)],
    ["lossy", "lossy link", impairments.some(([, , , , loss]) => loss)],
    ["slow", "slow link", impairments.some(([, , , , , delay]) => delay)],
    ["host", "host", subarray],
    ["line0", dimensions === 2 ? "virtual column" : "virtual lines, by dimension", dimensions],
    ["line1", "virtual row", dimensions === 2],
    ["cycle", "deadlock cycle", story.cycle.length],
  ];
  return entries.filter(([, , isThere]) => isThere)
    .map(([className, text]) => element("li", {}, element("i", { className }), text));
}

// What the colours of --color mean: a swatch for each value, or a scale between two numbers.
function colourKey({ field, swatches, ends, scale }) {
  const swatch = (background, className = "") => element("i", { className, style: `background: ${background}` });
  return [
    element("li", {}, element("strong", {}, field)),
    ...swatches.map(([label, fill]) => element("li", {}, swatch(fill), label)),
    ...(ends ? [element("li", {}, ends[0], swatch(`linear-gradient(to right, ${scale})`, "scale"), ends[1])] : []),
  ];
}
