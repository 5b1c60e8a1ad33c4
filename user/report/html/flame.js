// The flame graph, with its root at the top. The canvas is as large as what is in view, and stays
// in place while the graph scrolls.

const BOX_HEIGHT = 19;
const LEAST_BOX_WIDTH = 1.5;
const BOX_PADDING = 4;
const TRUNK_SHARE = 0.8;
const TRUNK_SHOWN = 2; // levels

// Tells neighbours apart, and is the same wherever a name is.
function shadeOf(name) {
  let hash = 0;

  for (let i = 0; i < Math.min(name.length, 40); i++) hash = (hash * 31 + name.charCodeAt(i)) % 101;
  return 0.7 + 0.003 * hash;
}

class Flame {
  #scroller = byId("flame");
  #canvas = byId("flame-canvas");
  #onZoom;
  #root = null;
  #zoomed = null;
  #levels = [];
  #cursor = null; // the box that the pointer or the keys are on
  #searching = false;

  constructor(onZoom) {
    const canvas = this.#canvas;

    this.#onZoom = onZoom;
    canvas.addEventListener("pointermove", (event) => this.#point(this.#boxAt(event)));
    canvas.addEventListener("pointerleave", () => this.#point(null));
    canvas.addEventListener("click", (event) => this.#zoom(this.#boxAt(event)));
    byId("unzoom").addEventListener("click", () => {
      this.#zoom(this.#root);
      this.#scroller.focus({ preventScroll: true });
    });
    this.#scroller.addEventListener("scroll", () => this.draw());
    this.#scroller.addEventListener("blur", () => this.#point(null));
    onKeys(this.#scroller, {
      ArrowUp: () => this.#move((box) => box.parent),
      ArrowDown: () =>
        this.#move((box) => this.#levels[box.depth + 1]?.find((child) => child.parent === box)),
      ArrowLeft: () => this.#move((box) => this.#beside(box, -1)),
      ArrowRight: () => this.#move((box) => this.#beside(box, +1)),
      Enter: () => this.#zoom(this.#cursor),
      Escape: () => this.#zoom(this.#root),
    });
    new ResizeObserver(() => this.#root && this.#layOut()).observe(this.#scroller);
  }

  // The stacks that pass through the box that was zoomed to; or null if there is none.
  get zoomedStacks() {
    return this.#zoomed === this.#root ? null : this.#zoomed.stacks;
  }

  show(view, measure, inverted, keepZoom) {
    this.#root = Box.root(view, measure, inverted);
    this.#zoomed = keepZoom ? this.#root.find(this.#zoomed) : this.#root;
    this.#cursor = null;
    this.#layOut();
    if (this.#zoomed === this.#root) this.#skipTrunk();
  }

  // The frames that most stacks share could fill the window.
  #skipTrunk() {
    const fork = this.#levels.findIndex(([widest]) => widest.value < this.#root.value * TRUNK_SHARE);
    const isFarDown = fork * BOX_HEIGHT > this.#scroller.clientHeight / 2;

    this.#scroller.scrollTop = isFarDown ? (fork - TRUNK_SHOWN) * BOX_HEIGHT : 0;
  }

  highlight(searching) {
    this.#searching = searching;
    this.draw();
  }

  #zoom(box) {
    if (!box) return;
    this.#zoomed = box;
    this.#layOut();
    if (box === this.#root) this.#skipTrunk();
    this.#onZoom();
  }

  #layOut() {
    const leastValue = (this.#zoomed.value * LEAST_BOX_WIDTH) / Math.max(this.#scroller.clientWidth, 1);

    this.#levels = this.#zoomed.levels(leastValue);
    if (this.#cursor && !this.#levels[this.#cursor.depth]?.includes(this.#cursor)) this.#cursor = null;
    byId("flame-extent").style.height = `${this.#levels.length * BOX_HEIGHT}px`;
    this.#canvas.style.height = `${this.#scroller.clientHeight}px`;
    byId("unzoom").disabled = this.#zoomed === this.#root;
    this.#describe();
    this.draw();
  }

  // Its left and right edges.
  #span(box, width) {
    const { start, value, depth } = this.#zoomed;

    if (box.depth <= depth) return [0, width];
    return [((box.start - start) / value) * width, ((box.start + box.value - start) / value) * width];
  }

  #boxAt({ offsetX, offsetY }) {
    const width = this.#canvas.clientWidth;

    return this.#levels[Math.floor((offsetY + this.#scroller.scrollTop) / BOX_HEIGHT)]?.find((box) => {
      const [left, right] = this.#span(box, width);

      return left <= offsetX && offsetX < right;
    });
  }

  #beside(box, step) {
    const level = this.#levels[box.depth];

    return level[level.indexOf(box) + step];
  }

  #move(next) {
    const from = this.#cursor ?? this.#zoomed;

    this.#point(next(from) ?? from);
    reveal(this.#scroller, this.#cursor.depth * BOX_HEIGHT, BOX_HEIGHT);
  }

  #point(box = null) {
    if (box === this.#cursor) return;
    this.#cursor = box;
    this.#describe();
    this.draw();
  }

  #describe() {
    const box = this.#cursor ?? this.#zoomed;
    const { symbol, value, members, graph } = box;
    const figures = `${formatSize(value)} ${graph.measure}, ${formatShare(value, this.#root.value)}, in ${counted(members.length, "stack")}`;

    this.#canvas.title = symbol && this.#cursor ? `${symbol.name}\n${figures}` : "";
    byId("flame-status").replaceChildren(
      element("b", {}, symbol?.name ?? "all"),
      ` ${figures}`,
      this.#cursor ? "" : " · click a box to zoom, or use the arrows, Enter and Escape",
    );
  }

  #drawBox({ pen, width, theme }, box, y, letterWidth) {
    const [left, right] = this.#span(box, width);
    const { name = "all", paint = "runtime", matches = false } = box.symbol ?? {};
    const letters = Math.floor((right - left - 2 * BOX_PADDING) / letterWidth);
    const label = name.length > letters ? `${name.slice(0, letters - 1)}…` : name;
    const size = formatSize(box.value);
    const repeatsSize = box.parent && formatSize(box.parent.value) === size;
    const isDim = box.depth < this.#zoomed.depth || (this.#searching && !matches);

    pen.globalAlpha = isDim ? 0.4 : matches ? 1 : shadeOf(name);
    pen.fillStyle = theme(matches ? "match" : paint);
    pen.fillRect(left, y, Math.max(right - left - 1, 1), BOX_HEIGHT - 1);
    pen.globalAlpha = isDim ? 0.75 : 1;
    pen.fillStyle = theme("text");
    if (letters >= 3) pen.fillText(label, left + BOX_PADDING, y + BOX_HEIGHT / 2);
    if (name.length + size.length + 1 < letters && !repeatsSize) {
      pen.globalAlpha = 0.75;
      pen.fillText(size, right - BOX_PADDING - size.length * letterWidth, y + BOX_HEIGHT / 2);
    }
    pen.globalAlpha = 1;
    if (box === this.#cursor) {
      pen.strokeStyle = theme("text");
      pen.strokeRect(left + 0.5, y + 0.5, Math.max(right - left - 2, 1), BOX_HEIGHT - 2);
    }
  }

  draw() {
    const drawing = beginDrawing(this.#canvas);
    const { scrollTop } = this.#scroller;
    const end = Math.min(this.#levels.length, (scrollTop + drawing.height) / BOX_HEIGHT);

    drawing.pen.font = `11.5px ${drawing.theme("mono")}`;

    const letterWidth = drawing.pen.measureText("m").width;

    for (let depth = Math.floor(scrollTop / BOX_HEIGHT); depth < end; depth++)
      for (const box of this.#levels[depth])
        this.#drawBox(drawing, box, depth * BOX_HEIGHT - scrollTop, letterWidth);
  }
}
