// A view's live bytes over time, with RSS and the selected stack.

const TIMELINE_MARGINS = { left: 62, right: 10, top: 8, bottom: 18 };
const TIME_STEPS = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 60, 120, 300, 600, 1800, 3600, 7200,
  21600,
];
const TIME_LABEL_WIDTH = 80;

class Timeline {
  #canvas = byId("timeline");
  #view = null;
  #stack = null;
  #point = null; // the index of the one that is being read
  #x = () => 0;

  constructor() {
    const canvas = this.#canvas;
    const last = () => this.#view.points.length - 1;
    const step = (by) => this.#read(clamp((this.#point ?? last()) + by, 0, last()));

    canvas.addEventListener("pointermove", (event) => this.#read(this.#nearest(event.offsetX)));
    canvas.addEventListener("pointerleave", () => this.#read(null));
    canvas.addEventListener("blur", () => this.#read(null));
    onKeys(canvas, {
      ArrowLeft: () => step(-1),
      ArrowRight: () => step(+1),
      Home: () => this.#read(0),
      End: () => this.#read(last()),
    });
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  show(view, stack) {
    this.#view = view;
    this.#stack = stack?.history.length ? stack : null;
    this.#read(null);
  }

  #nearest(x) {
    const distances = this.#view.points.map((point) => Math.abs(this.#x(point.seconds) - x));

    return distances.lastIndexOf(Math.min(...distances));
  }

  #read(index) {
    const point = this.#view.points[index];
    const key = (style, name, bytes) => span(`key ${style}`, point ? `${name} ${formatSize(bytes)}` : name);
    const spike =
      point && point.high > point.live * 1.05 ? `, after a high of ${formatSize(point.high)}` : "";

    this.#point = index;
    byId("timeline-status").replaceChildren(
      point ? `at ${formatTime(point.seconds)}${spike}` : "",
      key("live", this.#view.type.key, point?.live),
      this.#stack ? key("stack", "selected stack", this.#stack.history[index]) : "",
      key("rss", "RSS", point?.rss),
    );
    this.draw();
  }

  // The peak may have come and gone between two points, so it is put in among them.
  #drawLiveBytes(drawing, y, bytes, atPeak, colour) {
    const { points, peakSeconds, figures } = this.#view;
    const course = points.map((point, index) => [point.seconds, bytes[index]]);
    const after = course.findIndex(([seconds]) => seconds >= peakSeconds);

    if (figures.peak && after > 0) course.splice(after, 0, [peakSeconds, atPeak]);
    this.#drawCourse(drawing, y, course, drawing.theme(colour), 0.15);
  }

  #drawAxes({ pen, width, height, theme }, y, top, seconds) {
    const least = (seconds * TIME_LABEL_WIDTH) / width;
    const step = TIME_STEPS.find((each) => each >= least) ?? Math.ceil(least / 86400) * 86400;

    pen.textAlign = "right";
    for (const bytes of [0, top / 2, top]) {
      pen.fillStyle = theme("line");
      pen.fillRect(this.#x(0), Math.round(y(bytes)), this.#x(seconds) - this.#x(0), 1);
      pen.fillStyle = theme("faint");
      pen.fillText(bytes ? formatSize(bytes) : "0", this.#x(0) - 6, y(bytes));
    }
    pen.textAlign = "center";
    for (let tick = 0; this.#x(tick * step) < width - 20; tick++)
      pen.fillText(tick ? formatTime(tick * step) : "0", this.#x(tick * step), height - 6);
  }

  #drawCourse({ pen }, y, course, colour, shade) {
    pen.beginPath();
    for (const [seconds, bytes] of course) pen.lineTo(this.#x(seconds), y(bytes));
    pen.strokeStyle = pen.fillStyle = colour;
    pen.lineWidth = 1.5;
    pen.lineJoin = "round";
    pen.setLineDash(shade ? [] : [4, 3]);
    pen.stroke();
    pen.lineTo(this.#x(course.at(-1)[0]), y(0));
    pen.lineTo(this.#x(course[0][0]), y(0));
    pen.globalAlpha = shade;
    pen.fill();
    pen.globalAlpha = 1;
  }

  // Between each point and the one before, as far up as the view went.
  #drawHighs({ pen, theme }, y) {
    const { points } = this.#view;

    pen.fillStyle = theme("accent");
    pen.globalAlpha = 0.45;
    points.slice(1).forEach((point, before) => {
      const { seconds, live } = points[before];
      const floor = Math.max(live, point.live);

      if (point.high < this.#view.figures.peak && y(floor) - y(point.high) > 2)
        pen.fillRect(this.#x((seconds + point.seconds) / 2) - 1, y(point.high), 2, y(floor) - y(point.high));
    });
    pen.globalAlpha = 1;
  }

  #drawPeak({ pen, width, theme }, y) {
    const { peakSeconds, figures } = this.#view;
    const x = this.#x(peakSeconds);
    const toLeft = x > width / 2;

    pen.fillStyle = theme("accent");
    pen.beginPath();
    pen.arc(x, y(figures.peak), 3, 0, 2 * Math.PI);
    pen.fill();
    pen.textAlign = toLeft ? "right" : "left";
    pen.fillText("peak", x + (toLeft ? -7 : 7), Math.max(y(figures.peak) - 6, 6));
  }

  draw() {
    const drawing = beginDrawing(this.#canvas);
    const { pen, width, height, theme } = drawing;

    if (!this.#view || width <= TIME_LABEL_WIDTH) return;

    const { points, figures } = this.#view;
    const { left, right, top, bottom } = TIMELINE_MARGINS;
    const seconds = Math.max(points.at(-1).seconds, TIME_STEPS[0]);
    const highest = Math.max(1024, figures.peak, ...points.map((point) => Math.max(point.high, point.rss)));
    const unit = 2 ** Math.floor(Math.log2(highest) - 2);
    const ceiling = Math.ceil(highest / unit) * unit;
    const y = (bytes) => height - bottom - (bytes / ceiling) * (height - top - bottom);
    const live = points.map((point) => point.live);
    const rss = points.filter((point) => point.rss).map((point) => [point.seconds, point.rss]);

    this.#x = (time) => left + (time / seconds) * (width - left - right);
    pen.font = `11px ${theme("sans")}`;
    this.#drawAxes(drawing, y, ceiling, seconds);
    if (rss.length) this.#drawCourse(drawing, y, rss, theme("faint"), 0);
    this.#drawHighs(drawing, y);
    this.#drawLiveBytes(drawing, y, live, figures.peak, "accent");
    if (this.#stack) this.#drawLiveBytes(drawing, y, this.#stack.history, this.#stack.figures.peak, "warning");
    if (figures.peak) this.#drawPeak(drawing, y);
    if (this.#point !== null) {
      pen.fillStyle = theme("text");
      pen.fillRect(Math.round(this.#x(points[this.#point].seconds)), top, 1, height - top - bottom);
    }
  }
}
