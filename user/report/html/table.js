// The stacks as a table. Only the rows that are in view are elements.

const ROW_HEIGHT = 26;
const SPARE_ROWS = 4; // above and below, so that scrolling shows no gap

const cellOf = ({ id, isWords }, role, content) =>
  element("div", { role, class: isWords ? "words" : "", "data-column": id }, content);

class Table {
  #scroller = byId("table");
  #body = byId("table-body");
  #onSelect;
  #view = null;
  #columns = [];
  #stacks = [];
  #selected = 0;
  #order = { id: "live", ascending: false };

  constructor(onSelect) {
    const step = (rows) => this.#select(this.#selected + rows);
    const page = () => Math.floor(this.#scroller.clientHeight / ROW_HEIGHT) - 1;

    this.#onSelect = onSelect;
    this.#scroller.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    this.#scroller.addEventListener("scroll", () => this.#render());
    this.#body.addEventListener("click", (event) => {
      const row = event.target.closest(".row");

      if (row) this.#select(Number(row.dataset.index));
    });
    onKeys(this.#scroller, {
      ArrowUp: () => step(-1),
      ArrowDown: () => step(+1),
      PageUp: () => step(-page()),
      PageDown: () => step(page()),
      Home: () => step(-Infinity),
      End: () => step(Infinity),
    });
    new ResizeObserver(() => this.#render()).observe(this.#scroller);
  }

  // Takes effect at the next show().
  orderBy(id) {
    this.#order = { id, ascending: false };
  }

  show(view, stacks) {
    if (view !== this.#view) this.#makeHead(view);
    this.#view = view;
    this.#stacks = stacks;
    this.#body.style.height = `${stacks.length * ROW_HEIGHT}px`;
    this.#scroller.setAttribute("aria-rowcount", stacks.length + 1);
    byId("table-status").textContent =
      (stacks.length < view.stacks.length ? `${formatCount(stacks.length)} of ` : "") +
      counted(view.stacks.length, "stack");
    this.#sort();
  }

  #makeHead(view) {
    const columns = (this.#columns = COLUMNS.filter((column) => !column.when || column.when(view)));
    const widths = columns.map(({ width, stretches }) =>
      stretches ? `minmax(${width}px, 1fr)` : `${width}px`,
    );
    const leastWidth = columns.reduce((sum, column) => sum + column.width, 0);

    this.#scroller.style.setProperty("--columns", widths.join(" "));
    this.#scroller.style.setProperty("--least-width", `${leastWidth}px`);
    byId("table-head").replaceChildren(...columns.map((column) => this.#heading(column)));
  }

  #heading(column) {
    const { id, title, value, ascends = false } = column;
    const label = value ? element("button", { type: "button" }, title) : span("faint", title);

    if (value)
      label.addEventListener("click", () => {
        this.#order = { id, ascending: this.#order.id === id ? !this.#order.ascending : ascends };
        this.#sort();
      });
    return cellOf(column, "columnheader", label);
  }

  #sort() {
    if (!this.#columns.some((column) => column.id === this.#order.id)) this.orderBy("live");

    const { id, ascending } = this.#order;
    const { value } = this.#columns.find((column) => column.id === id);
    const sign = ascending ? 1 : -1;

    this.#stacks = this.#stacks
      .map((stack) => ({ stack, key: value(stack) }))
      .sort((left, right) => (left.key < right.key ? -sign : left.key > right.key ? sign : 0))
      .map(({ stack }) => stack);
    for (const heading of byId("table-head").children)
      heading.ariaSort = heading.dataset.column !== id ? null : ascending ? "ascending" : "descending";
    this.#select(0);
  }

  #select(index) {
    this.#selected = clamp(index, 0, this.#stacks.length - 1);
    // The head covers one row's worth of what is in view.
    reveal(this.#scroller, this.#selected * ROW_HEIGHT, 2 * ROW_HEIGHT);
    this.#render();
    this.#onSelect(this.#stacks[this.#selected]);
  }

  #row(index) {
    const stack = this.#stacks[index];
    const cells = this.#columns.map((column) => cellOf(column, "gridcell", column.cell(stack, this.#view)));
    const row = element(
      "div",
      {
        id: `row-${index}`,
        class: "row",
        role: "row",
        "data-index": index,
        "aria-rowindex": index + 2,
        "aria-selected": index === this.#selected,
      },
      ...cells,
    );

    row.style.top = `${index * ROW_HEIGHT}px`;
    return row;
  }

  #render() {
    const { scrollTop, clientHeight } = this.#scroller;
    const end = Math.min((scrollTop + clientHeight) / ROW_HEIGHT + SPARE_ROWS, this.#stacks.length);
    const rows = [];

    for (let index = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0); index < end; index++)
      rows.push(this.#row(index));
    this.#body.replaceChildren(...rows);
    this.#scroller.setAttribute("aria-activedescendant", `row-${this.#selected}`);
  }
}
