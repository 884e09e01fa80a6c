// Draws a link: A along and B up, their cross-similarity, the aligned paths, and the moment being played.

const MARGIN = { left: 58, right: 14, top: 8, bottom: 40 };
const STACK_SECONDS = 4; // of likeness along the diagonal, in each cell

/** How far each cell stands out from its row and column, from 0 to 1, as the opacity of an image. */
function similarityImage(link) {
  const [a, b] = link.sides.map(framesOf);
  const [wide, high, shift] = [a.length, b.length, ((link.semitones ?? 0) + 12) % 12];
  const dots = new Float32Array(wide * high);
  b.forEach((frame, y) => {
    const moved = frame.map((_, pitch) => frame[(pitch + shift) % 12]);
    for (let x = 0; x < wide; x++) for (let p = 0; p < 12; p++) dots[y * wide + x] += a[x][p] * moved[p];
  });
  const [aStep, bStep] = [link.sides[0].seconds / wide, link.sides[1].seconds / high];
  const slope = aStep / bStep / (link.tempo ?? 1);
  const reach = Math.max(1, Math.round(STACK_SECONDS / 2 / aStep));
  const cells = new Float32Array(dots.length);
  const [columns, rows] = [wide, high].map((count) => Array.from({ length: count }, () => [0, 0]));
  for (let y = 0; y < high; y++) {
    for (let x = 0; x < wide; x++) {
      let sum = 0;
      for (let step = Math.max(-reach, -x); step <= reach && x + step < wide; step++) {
        const row = y + Math.round(step * slope);
        if (row >= 0 && row < high) sum += dots[row * wide + x + step];
      }
      cells[y * wide + x] = sum;
      columns[x][0] += sum / high, columns[x][1] += (sum * sum) / high;
      rows[y][0] += sum / wide, rows[y][1] += (sum * sum) / wide;
    }
  }
  const z = (cell, line) => (cell - line[0]) / Math.sqrt(Math.max(line[1] - line[0] ** 2, 0.01));
  const image = new ImageData(wide, high);
  cells.forEach((cell, at) => {
    const [x, y] = [at % wide, Math.floor(at / wide)];
    const level = ((z(cell, columns[x]) + z(cell, rows[y])) / 2 - 0.5) / 2.5;
    image.data[4 * ((high - 1 - y) * wide + x) + 3] = 255 * Math.max(level, 0) ** 1.3;
  });
  const canvas = new OffscreenCanvas(wide, high);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

class Plot {
  #moment = null;

  /** `seek` is called with the [A, B] seconds of a click. */
  constructor(canvas, seek) {
    this.canvas = canvas;
    canvas.onclick = ({ offsetX, offsetY }) => {
      const shares = [(offsetX - MARGIN.left) / this.#wide, 1 - (offsetY - MARGIN.top) / this.#high];
      if (shares.every((share) => share >= 0 && share <= 1)) seek(shares.map((share, side) => share * this.seconds[side]));
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  get #wide() {
    return this.canvas.clientWidth - MARGIN.left - MARGIN.right;
  }

  get #high() {
    return this.canvas.clientHeight - MARGIN.top - MARGIN.bottom;
  }

  show(link) {
    this.paths = pathsOf(link);
    this.seconds = link.sides.map((track, side) => track.seconds ?? Math.max(1, ...this.paths.map((path) => path.at(-1)[side])));
    this.image = link.evidence.audio !== null && link.sides.every((track) => track.sketch) ? similarityImage(link) : null;
  }

  draw(moment = this.#moment) {
    this.#moment = moment;
    const { canvas } = this;
    if (!this.paths || !canvas.clientWidth) return;
    const [wide, high, pen] = [this.#wide, this.#high, canvas.getContext("2d")];
    const style = getComputedStyle(canvas);
    const colour = (name) => (pen.fillStyle = pen.strokeStyle = style.getPropertyValue(`--${name}`));
    const place = ([a, b]) => [(a / this.seconds[0]) * wide, (1 - b / this.seconds[1]) * high];
    const line = (points) => (pen.beginPath(), points.forEach((point) => pen.lineTo(...place(point))), pen.stroke());
    const dot = (point, radius) => (pen.beginPath(), pen.arc(...place(point), radius, 0, 7), pen.fill());
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.translate(MARGIN.left, MARGIN.top);
    if (this.image) {
      pen.drawImage(this.image, 0, 0, wide, high);
      colour("cells");
      pen.globalCompositeOperation = "source-in";
      pen.fillRect(0, 0, wide, high);
      pen.globalCompositeOperation = "source-over";
    }
    colour("line");
    pen.strokeRect(0, 0, wide, high);
    colour("soft");
    this.#label(pen, place, style.fontFamily);
    colour("path");
    for (const path of this.paths) [path[0], path.at(-1)].forEach((end) => dot(end, 3.5));
    Object.assign(pen, { lineWidth: 6, lineCap: "round", lineJoin: "round", globalAlpha: 0.5 });
    this.paths.forEach(line);
    if (!moment) return;
    colour("ink");
    Object.assign(pen, { lineWidth: 1, globalAlpha: 0.4 });
    line([[moment[0], 0], moment, [0, moment[1]]]);
    pen.globalAlpha = 1;
    dot(moment, 4.5);
  }

  #label(pen, place, font) {
    Object.assign(pen, { font: `12px ${font}`, textBaseline: "middle" });
    this.seconds.forEach((seconds, side) => {
      const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1200].find((one) => seconds / one <= 7) ?? 3600;
      pen.textAlign = side ? "right" : "center";
      for (let time = 0; time <= seconds; time += step) {
        const [x, y] = place(side ? [0, time] : [time, 0]);
        pen.fillText(clock(time), side ? -7 : x, side ? y : y + 13);
      }
    });
    pen.textAlign = "center";
    pen.fillText("A", this.#wide / 2, this.#high + 31);
    pen.fillText("B", 7 - MARGIN.left, this.#high / 2);
  }
}
