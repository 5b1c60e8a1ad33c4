// The tree behind the flame graph. A box is split only when it is wide enough to be seen, so the
// work follows the size of the window and not the number of frames.

class Box {
  #children = null;

  // START is the sum of all that lies to its left. A root has no symbol.
  constructor(graph, parent, symbol, stacks, start, value) {
    Object.assign(this, { graph, parent, symbol, stacks, start, value });
    this.depth = parent ? parent.depth + 1 : 0;
  }

  static root(stacks, measure, inverted) {
    const present = stacks.filter((stack) => stack.figures[measure]);

    return new Box({ measure, inverted }, null, null, present, 0, sumOf(present, measure));
  }

  // The widest first.
  get children() {
    return (this.#children ??= this.#split());
  }

  #split() {
    const { measure, inverted } = this.graph;
    const children = new Map();
    let start = this.start;

    for (const stack of this.stacks) {
      const { frames } = stack;

      if (this.depth >= frames.length) continue;

      const { symbol } = frames[inverted ? this.depth : frames.length - 1 - this.depth];
      let child = children.get(symbol);

      if (!child) children.set(symbol, (child = new Box(this.graph, this, symbol, [], 0, 0)));
      child.stacks.push(stack);
      child.value += stack.figures[measure];
    }

    const sorted = [...children.values()].sort((left, right) => right.value - left.value);

    for (const child of sorted) {
      child.start = start;
      start += child.value;
    }
    return sorted;
  }

  // From the root down to this one.
  get path() {
    const path = [];

    for (let box = this; box; box = box.parent) path.push(box);
    return path.reverse();
  }

  // The box of this tree that is in the place of OTHER, of another tree; or else the root.
  find(other) {
    let box = this;

    for (const { symbol } of other.path.slice(1)) box = box?.children.find((child) => child.symbol === symbol);
    return box ?? this;
  }

  // The boxes to draw when this one has the full width, a list for each depth, from left to right.
  levels(leastValue) {
    const levels = this.path.map((box) => [box]);

    for (;;) {
      const next = levels.at(-1).flatMap((box) => box.children.filter((child) => child.value >= leastValue));

      if (!next.length) return levels;
      levels.push(next);
    }
  }
}
