// The controls. Whatever the reader does goes through `change`.

const ROUND_MILLISECONDS = 800, AT_REST = 0.55; // how far along its link a message stands while paused
const byId = (id) => document.getElementById(id);

const story = new Story(JSON.parse(byId("story").textContent));
const wires = wiresOf(story), lastFrame = story.frames.length - 1;
const view = { frame: 0, selected: null, packet: null, isPlaying: false, share: AT_REST };

byId("verdict").textContent = byId("verdict").className = story.verdict;
const facts = new Map(story.facts);
byId("outcome").textContent = facts.get("Broken") ?? facts.get("Outcome");
Object.assign(byId("notice"), { textContent: story.notice, hidden: !story.notice });
byId("names").append(...story.names.map((name) => element("option", { value: name })));
byId("legend").append(...legendOf(story, wires));
if (story.colouring) byId("colours").append(...colourKey(story.colouring));
byId("colours").hidden = !story.colouring;
byId("slider").max = lastFrame;

const canvas = byId("stage");
const stage = new Stage(canvas, story, wires);
const panel = new Panel(byId("panel"), story, wires, change);

function change(changes) {
  Object.assign(view, changes);
  view.frame = Math.max(0, Math.min(lastFrame, view.frame));
  const round = `Round ${story.frames[view.frame].round.toLocaleString("en")}`;
  const phase = phaseName(story, story.phaseOf(view.frame));
  byId("round").textContent = round;
  byId("phase").textContent = `of the ${phase}`;
  Object.assign(byId("slider"), { value: view.frame, ariaValueText: `${round} of the ${phase}` });
  byId("play").setAttribute("aria-pressed", view.isPlaying);
  paintTimeline(byId("activity"), story, view.frame);
  panel.show(view);
  repaint();
}

function repaint() {
  stage.show(view);
  stage.animate(view.share);
}

function goTo(frame) {
  change({ frame, isPlaying: false, share: AT_REST });
}

let nextTick = 0;

function playOrPause() {
  cancelAnimationFrame(nextTick);
  if (view.isPlaying) return goTo(view.frame);
  change({ isPlaying: true, ...(view.frame === lastFrame ? { frame: 0, share: 0 } : {}) });
  nextTick = requestAnimationFrame((now) => tick(now, now));
}

function tick(before, now) {
  if (!view.isPlaying) return;
  const elapsed = Math.min(now - before, 250); // a hidden tab gets no ticks
  const share = view.share + elapsed * byId("speed").value / ROUND_MILLISECONDS, steps = Math.floor(share);
  if (view.frame + steps >= lastFrame) return goTo(lastFrame);
  view.share = share - steps;
  if (steps) change({ frame: view.frame + steps });
  else stage.animate(view.share);
  nextTick = requestAnimationFrame((next) => tick(now, next));
}

function zoom(...how) {
  stage.zoom(...how);
  repaint();
}

function fit() {
  stage.fit();
  change({});
}

// Each has a button with this id, and these keys.
const ACTIONS = {
  "play": [[" "], playOrPause],
  "back": [["ArrowLeft"], (event) => goTo(view.frame - (event.shiftKey ? 10 : 1))],
  "step": [["ArrowRight"], (event) => goTo(view.frame + (event.shiftKey ? 10 : 1))],
  "first": [["Home"], () => goTo(0)],
  "last": [["End"], () => goTo(lastFrame)],
  "zoom-in": [["+", "="], () => zoom(1.4)],
  "zoom-out": [["-"], () => zoom(1 / 1.4)],
  "zoom-fit": [["0"], fit],
};
for (const [id, [, act]] of Object.entries(ACTIONS)) byId(id).onclick = act;

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("#finder, select")) return;
  if (event.key === "Escape") return change({ selected: null, packet: null });
  const action = Object.values(ACTIONS).find(([keys]) => keys.includes(event.key));
  if (!action) return;
  event.preventDefault();
  action[1](event);
};

byId("slider").oninput = (event) => goTo(event.target.valueAsNumber);

byId("finder").onchange = ({ target }) => {
  const selected = story.names.indexOf(target.value.trim());
  if (selected < 0) return;
  const { x, y } = stage.onScreen(selected);
  if (x < 0 || y < 0 || x > canvas.clientWidth || y > canvas.clientHeight) {
    stage.x += canvas.clientWidth / 2 - x;
    stage.y += canvas.clientHeight / 2 - y;
  }
  target.value = "";
  target.blur();
  change({ selected });
};

let drag = null;

canvas.onpointerdown = (event) => {
  drag = { x: event.clientX, y: event.clientY, left: stage.x, top: stage.y, hasMoved: false };
  canvas.setPointerCapture(event.pointerId);
};

canvas.onpointermove = (event) => {
  const under = drag ? null : stage.processorAt(event.offsetX, event.offsetY), tooltip = byId("tooltip");
  canvas.classList.toggle("pointing", under !== null);
  tooltip.hidden = under === null;
  if (under !== null) {
    const isColoured = story.colouring && !stage.dead.nodes.has(under);
    const state = isColoured ? `: ${story.colouring.field} = ${story.colouredValue(view.frame, under)}` : "";
    tooltip.textContent = story.names[under] + state;
    Object.assign(tooltip.style, { left: `${event.offsetX}px`, top: `${event.offsetY}px` });
  }
  if (!drag) return;
  const right = event.clientX - drag.x, down = event.clientY - drag.y;
  drag.hasMoved ||= Math.hypot(right, down) > 4;
  if (!drag.hasMoved) return;
  Object.assign(stage, { x: drag.left + right, y: drag.top + down });
  repaint();
};

canvas.onpointerup = (event) => {
  if (drag && !drag.hasMoved) change({ selected: stage.processorAt(event.offsetX, event.offsetY) });
  drag = null;
};

canvas.onpointerleave = canvas.onpointercancel = () => {
  byId("tooltip").hidden = true;
  drag = null;
};

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / (event.deltaMode ? 20 : 400)), event.offsetX, event.offsetY);
}, { passive: false });

new ResizeObserver(fit).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").onchange = () => change({});
change({});
