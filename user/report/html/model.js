// The profile that html.c wrote. A view's lists become objects when it is first shown.
//
// A frame is a function and a line in it. A symbol is all the frames of one name: what the flame
// graph has a box for, and what a search finds.

// In the order of the enums that they stand for.
const FRAME_KINDS = ["native", "inline", "managed"];
const ORIGINS = ["runtime", "library", "program"]; // from the least interesting
const VERDICTS = ["too early", "flat", "growing"];

// Such as xmalloc, sqlite3Malloc and __mmap64, through which a program makes most of its requests.
const WRAPPER = /(m|c|re)alloc|mmap|brk$/i;

// In the order of put_figures() in html.c.
const FIGURES = [
  "live",
  "liveCount",
  "peak",
  "total",
  "totalCount",
  "temporary",
  "timeSamples",
  "resident",
  "liveMargin",
  "totalMargin",
];

function readFigures(list) {
  const figures = {};

  FIGURES.forEach((name, index) => (figures[name] = list[index]));
  return figures;
}

class Profile {
  symbols = []; // by their ids
  #symbolsByName = new Map();
  #places;
  #views = new Map();

  constructor({ places, ...facts }) {
    Object.assign(this, facts);
    this.#places = places.map((frames) => frames.map((frame) => this.#readFrame(frame)));
    this.languages = [...new Set(this.#places.flatMap(([frame]) => frame.language ?? []))];
  }

  #symbol(name, paint) {
    if (!this.#symbolsByName.has(name)) {
      this.symbols.push({ id: this.symbols.length, name, paint, fullNames: new Set(), matches: false });
      this.#symbolsByName.set(name, this.symbols.at(-1));
    }
    return this.#symbolsByName.get(name);
  }

  #readFrame([name, fullName, file, line, module, kindNumber, originNumber, isNamed, language]) {
    const kind = FRAME_KINDS[kindNumber];
    const origin = ORIGINS[originNumber];
    const symbol = this.#symbol(name, language ? kind : origin);
    const interest = isNamed && !WRAPPER.test(name) ? 1 + originNumber : 0;

    if (fullName) symbol.fullNames.add(fullName);
    return { symbol, fullName: fullName || name, file, line, module, kind, origin, isNamed, interest, language };
  }

  // The frame that stands for those that a stack lacks.
  #mark(name) {
    return { symbol: this.#symbol(name, "mark"), fullName: name, origin: "mark", interest: 0 };
  }

  #readStack([figures, places, history, verdict, replacing, rate, thread, root, cut, parts, pool, residentRate], type) {
    const frames = [];

    for (const place of places) for (const frame of this.#places[place]) frames.push(frame);
    if (root) frames.push(this.#mark(root));
    return {
      figures: readFigures(figures),
      frames, // innermost first, and never empty
      site: siteOf(frames),
      history, // live bytes at the view's points; or empty
      verdict: pool ? "pool" : VERDICTS[verdict],
      pool, // in words; or empty
      replacing,
      rate,
      residentRate, // or null
      // How fast it takes memory, which what is only reserved does not.
      growthRate: type.isReserved ? (residentRate ?? rate) : Math.max(rate, residentRate ?? rate),
      thread,
      cut,
      parts,
    };
  }

  // The rows of the table of views (profile/views.h) that the process has figures for.
  typesOf(process) {
    return this.viewTypes.filter((type) => process[type.key]);
  }

  view(process, key) {
    const type = this.viewTypes.find((each) => each.key === key);
    const plain = process[key];

    if (!this.#views.has(plain)) {
      const stacks = plain.stacks.map((stack) => this.#readStack(stack, type));

      this.#views.set(plain, {
        ...plain,
        profile: this,
        process,
        type,
        stacks,
        paths: pathsOf(stacks),
        figures: readFigures(plain.figures),
        folded: readFigures(plain.folded), // of the stacks that there was no room to keep apart
      });
      plain.stacks = null;
    }
    return this.#views.get(plain);
  }

  // Marks the symbols that have QUERY in a name, as it is or as a regular expression.
  search(query) {
    const plain = query.toLowerCase();
    const pattern = patternOf(query);
    const finds = (name) => name.toLowerCase().includes(plain) || Boolean(pattern?.test(name));

    for (const symbol of this.symbols)
      symbol.matches = query !== "" && (finds(symbol.name) || [...symbol.fullNames].some(finds));
  }
}

// The symbols of all stacks, end to end. The flame graph walks this several times faster than objects.
function pathsOf(stacks) {
  const starts = new Uint32Array(stacks.length + 1);

  stacks.forEach((stack, index) => (starts[index + 1] = starts[index] + stack.frames.length));

  const ids = new Uint32Array(starts.at(-1));
  let next = 0;

  for (const stack of stacks) for (const frame of stack.frames) ids[next++] = frame.symbol.id;
  return { ids, starts };
}

function patternOf(query) {
  try {
    return new RegExp(query, "i");
  } catch {
    return null;
  }
}

// The index of the frame that a stack is known by: the innermost of those that say the most.
function siteOf(frames) {
  return frames.reduce((site, frame, index) => (frame.interest > frames[site].interest ? index : site), 0);
}

const stackMatches = (stack) => stack.frames.some((frame) => frame.symbol.matches);
const sumOf = (stacks, measure) => stacks.reduce((sum, stack) => sum + stack.figures[measure], 0);

// "cache.h:20", or else the file that holds the code.
function placeOf(frame) {
  if (!frame.file) return frame.isNamed ? frame.module : "";
  return frame.file.slice(frame.file.lastIndexOf("/") + 1) + (frame.line ? `:${frame.line}` : "");
}
