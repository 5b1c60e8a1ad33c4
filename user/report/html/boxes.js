// The tree behind the flame graph. A box is split only when it is wide enough to be seen, so the
// work follows the size of the window and not the number of frames.

const NO_SYMBOL = -1;

class Box {
  #children = null;

  members = []; // the stacks that pass through it, by their indexes in the view
  start = 0; // the sum of all that lies to its left
  value = 0;

  // A root has no symbol.
  constructor(graph, parent, symbol) {
    Object.assign(this, { graph, parent, symbol });
    this.depth = parent ? parent.depth + 1 : 0;
  }

  static root(view, measure, inverted) {
    const values = new Float64Array(view.stacks.map((stack) => stack.figures[measure]));
    const root = new Box({ view, measure, inverted, values, ...view.paths }, null, null);

    values.forEach((value, index) => value && root.#add(index));
    return root;
  }

  get stacks() {
    return this.members.map((index) => this.graph.view.stacks[index]);
  }

  // The widest first.
  get children() {
    return (this.#children ??= this.#split());
  }

  #add(index) {
    this.members.push(index);
    this.value += this.graph.values[index];
  }

  // The id of the symbol that a stack has below this box; or NO_SYMBOL, if it ends here.
  #nextId(index) {
    const { ids, starts, inverted } = this.graph;

    if (this.depth >= starts[index + 1] - starts[index]) return NO_SYMBOL;
    return ids[inverted ? starts[index] + this.depth : starts[index + 1] - 1 - this.depth];
  }

  #split() {
    const { graph, members, value } = this;
    const childFor = (id) => new Box(graph, this, graph.view.profile.symbols[id]);
    const first = members.length ? this.#nextId(members[0]) : NO_SYMBOL;
    const children = new Map();
    let { start } = this;

    // Most boxes have one child, which can share their list.
    if (first !== NO_SYMBOL && members.every((index) => this.#nextId(index) === first))
      return [Object.assign(childFor(first), { members, start, value })];

    for (const index of members) {
      const id = this.#nextId(index);
      let child = children.get(id);

      if (id === NO_SYMBOL) continue;
      if (!child) children.set(id, (child = childFor(id)));
      child.#add(index);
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

    for (const { symbol } of other.path.slice(1))
      box = box?.children.find((child) => child.symbol === symbol);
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
