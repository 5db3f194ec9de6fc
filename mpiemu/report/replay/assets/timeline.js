// What the slider looks like: a bar for the messages of each frame, under the names of the phases.

const LABEL_HEIGHT = 16, BASE_HEIGHT = 9;

function phaseName(story, phase) {
  return phase.name + (story.attempts.length > 1 ? `, attempt ${phase.attempt + 1}` : "");
}

function paintTimeline(canvas, story, current) {
  const pen = sharpen(canvas, canvas), colours = theme(), { frames } = story;
  const width = canvas.clientWidth, floor = canvas.clientHeight - BASE_HEIGHT;
  const pitch = width / frames.length, gap = pitch > 5 ? Math.min(3, pitch / 5) : 0;
  const most = frames.reduce((count, frame) => Math.max(count, frame.leaving.length), 3);

  const barWidth = Math.max(1, pitch - gap);
  frames.forEach((frame, number) => {
    const height = 2 + (floor - LABEL_HEIGHT - 2) * frame.leaving.length / most;
    pen.fillStyle = number <= current ? colours.blue : colours.wire;
    pen.globalAlpha = number === current || !gap ? 1 : 0.45;
    pen.fillRect(number * pitch, floor - height, barWidth, height);
  });
  pen.globalAlpha = 1;

  pen.font = "11px system-ui, sans-serif";
  story.phases.forEach((phase, number) => {
    const left = phase.first * pitch, right = (story.phases[number + 1]?.first ?? frames.length) * pitch;
    const name = phaseName(story, phase);
    pen.fillStyle = colours.muted;
    pen.fillRect(left, 1, 1, 11);
    if (pen.measureText(name).width + 8 < right - left) pen.fillText(name, left + 5, 10);
  });

  // A mark wherever a fault comes or goes.
  pen.fillStyle = colours.red;
  const turns = story.attempts.map(({ faults }) => new Set(faults.flatMap(([, , start, end]) => [start, end])));
  frames.forEach(({ round }, number) => {
    const { name, attempt } = story.phaseOf(number);
    if (name === "run" && round && turns[attempt].has(round)) {
      pen.fillRect(number * pitch, floor + 2, Math.max(2, barWidth), 3);
    }
  });

  const x = Math.min(width - 5, Math.max(5, current * pitch + barWidth / 2));
  pen.fillStyle = colours.ink;
  pen.beginPath();
  for (const corner of [[x, floor + 1], [x + 5, floor + BASE_HEIGHT], [x - 5, floor + BASE_HEIGHT]]) {
    pen.lineTo(...corner);
  }
  pen.fill();
}
