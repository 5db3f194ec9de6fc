// The lines along which links are drawn, in the drawing's own units.

// One direction of a link. A torus's wrap link is two stubs: it leaves on one side and enters on the other.
class Wire {
  constructor(from, port, to, backPort, points, isFaint, wraps) {
    Object.assign(this, { from, port, to, backPort, points, isFaint, wraps });
    this.lengths = points.slice(1).map(([x, y], step) =>
      this.isGap(step) ? 0 : Math.hypot(x - points[step][0], y - points[step][1]));
    this.length = this.lengths.reduce((sum, length) => sum + length);
  }

  isGap(step) {
    return this.wraps && step === 1;
  }

  // The point a share of the way along, and the direction there.
  at(share) {
    let rest = share * this.length, step = 0;
    while (step < this.lengths.length - 1 && (rest > this.lengths[step] || !this.lengths[step])) {
      rest -= this.lengths[step++];
    }
    const [x, y] = this.points[step], [nextX, nextY] = this.points[step + 1];
    const angle = Math.atan2(nextY - y, nextX - x);
    return { x: x + rest * Math.cos(angle), y: y + rest * Math.sin(angle), angle, step };
  }

  addTo(path, share = 1) {
    const end = this.at(share);
    path.moveTo(...this.points[0]);
    for (let step = 0; step < end.step; step++) {
      path[this.isGap(step) ? "moveTo" : "lineTo"](...this.points[step + 1]);
    }
    path.lineTo(end.x, end.y);
  }
}

// Both directions of every link, by arc number.
function wiresOf(story) {
  const wires = new Map();
  for (const [a, aPort, b, bPort, numbers, isFaint, wraps] of story.drawing.links) {
    const points = [];
    for (let i = 0; i < numbers.length; i += 2) points.push(numbers.slice(i, i + 2));
    wires.set(story.arc(a, aPort), new Wire(a, aPort, b, bPort, points, isFaint, wraps));
    wires.set(story.arc(b, bPort), new Wire(b, bPort, a, aPort, [...points].reverse(), isFaint, wraps));
  }
  return wires;
}

function portsOf(story, wires, address) {
  const ports = Array.from({ length: story.drawing.degree }, (_, port) => wires.get(story.arc(address, port)));
  return ports.filter(Boolean);
}
