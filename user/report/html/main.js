// The controls, and what each of them changes. The search and the zoom both narrow the table.

const MEASURES = ["live", "peak", "total"];

const radios = (name) => [...document.getElementsByName(name)];
const chosen = (name) => radios(name).find((radio) => radio.checked)?.value;

function choose(name, value) {
  radios(name).find((radio) => radio.value === value).checked = true;
}

function viewSwitch({ key, title, description }) {
  const radio = element("input", { type: "radio", name: "view", value: key });

  return element("label", { title: description }, radio, element("span", {}, title));
}

class Report {
  #profile;
  #processes;
  #view;
  #timeline = new Timeline();
  #flame = new Flame(() => this.#narrow());
  #table = new Table((stack) => {
    this.#timeline.show(this.#view, stack);
    showDetails(this.#view, stack);
  });

  constructor(profile, processes) {
    this.#profile = profile;
    this.#processes = processes;
    byId("main").hidden = byId("controls").hidden = false;
    byId("language-key").textContent = profile.languages.join(", ");
    byId("language-key").hidden = !profile.languages.length;
    byId("views").append(...profile.viewTypes.map(viewSwitch));
    this.#listProcesses();
    this.#listen();
    choose("measure", MEASURES.includes(profile.sort) ? profile.sort : "live");
    choose("view", profile.viewTypes[processes[0].leadingView].key);
    this.#table.orderBy(profile.sort);
    this.#showView();
  }

  redraw() {
    this.#timeline.draw();
    this.#flame.draw();
  }

  // The largest first, and that is the one that is shown.
  #listProcesses() {
    const { key } = this.#profile.viewTypes.find((type) => this.#processes.some((each) => each[type.key]));
    const peak = (process) => (process[key] ? readFigures(process[key].figures).peak : 0);
    const label = (process) =>
      joinFacts([process.name, `pid ${process.pid}`, process.service, `peak ${formatSize(peak(process))}`]);

    this.#processes.sort((left, right) => peak(right) - peak(left));
    for (const process of this.#processes) byId("process").append(element("option", {}, label(process)));
    byId("process").hidden = this.#processes.length === 1;
  }

  #listen() {
    const search = byId("search");

    for (const control of [byId("process"), ...radios("view")])
      control.addEventListener("change", () => this.#showView());
    for (const radio of radios("measure"))
      radio.addEventListener("change", () => {
        this.#table.orderBy(radio.value);
        this.#showGraph(true);
      });
    byId("invert").addEventListener("change", () => this.#showGraph(false));
    search.addEventListener("input", () => this.#search());
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      search.focus();
      search.select();
    });
  }

  #showView() {
    const process = this.#processes[byId("process").selectedIndex];

    for (const radio of radios("view")) radio.disabled = !process[radio.value];
    if (!process[chosen("view")]) choose("view", this.#profile.typesOf(process)[0].key);
    this.#view = this.#profile.view(process, chosen("view"));
    showSummary(this.#view);
    this.#showGraph(false);
  }

  #showGraph(keepZoom) {
    this.#flame.show(this.#view, chosen("measure"), byId("invert").checked, keepZoom);
    this.#search();
  }

  #search() {
    this.#profile.search(byId("search").value);
    this.#flame.highlight(byId("search").value !== "");
    this.#narrow();
  }

  #narrow() {
    const measure = chosen("measure");
    const searching = byId("search").value !== "";
    const zoomed = this.#flame.zoomedStacks ?? this.#view.stacks;
    const stacks = searching ? zoomed.filter(stackMatches) : zoomed;
    const bytes = sumOf(stacks, measure);
    const folded = this.#view.folded[measure];

    byId("matches").textContent = searching
      ? `${formatSize(bytes)} in matching stacks, ${formatShare(bytes, sumOf(this.#view.stacks, measure))}` +
        (folded ? `; leaves out ${formatSize(folded)} in folded stacks` : "")
      : "";
    this.#table.show(this.#view, stacks);
  }
}

// The theme is the system's, until the button chooses the other one.
function followTheme(onChange) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const set = (dark) => {
    dataset.theme = dark ? "dark" : "light";
    byId("theme").textContent = dark ? "Light" : "Dark";
    onChange();
  };

  system.addEventListener("change", () => set(system.matches));
  byId("theme").addEventListener("click", () => set(dataset.theme === "light"));
  set(system.matches);
}

document.addEventListener("DOMContentLoaded", () => {
  const profile = new Profile(JSON.parse(byId("data").textContent));
  const processes = profile.processes.filter((process) => profile.typesOf(process).length);
  let report = null;

  followTheme(() => report?.redraw());
  for (const note of profile.notes) byId("notes").append(element("li", {}, `Note: ${note}`));
  if (processes.length) report = new Report(profile, processes);
  else byId("facts").textContent = "No process was traced.";
});
