// The table's columns. Each has a `value` to sort by, and shows a `cell`. One with a `when` is only
// for some views. The ids that --sort has too mean the same here.

const CALLERS_SHOWN = 3;

const hasBlocks = (view) => view.type.hasBlocks;
const hasUnits = (view) => view.type.fromAllocator && view.process.units > 0;
const isTimed = (view) => view.type.fromAllocator && view.profile.timed;
const perUnit = (format) => (figure, view) => format(figure / view.process.units);
const shareOfTime = (samples, view) => formatShare(samples, view.process.timeSamples);
const siteName = (stack) => stack.frames[stack.site].symbol.name;

function figureColumn(id, title, figure, format, more = {}) {
  return {
    id,
    title,
    width: 76,
    value: (stack) => stack.figures[figure],
    cell: (stack, view) => (stack.figures[figure] ? format(stack.figures[figure], view) : span("faint", "–")),
    ...more,
  };
}

function siteCell(stack) {
  const names = stack.frames
    .filter((frame, index) => index === stack.site || (index > stack.site && frame.isNamed))
    .map((frame) => frame.symbol.name);
  const callers = names.filter((name, index) => index && name !== names[index - 1]).slice(0, CALLERS_SHOWN);
  const cut = stack.cut ? element("span", { class: "warning", title: stack.cut }, "[cut] ") : "";

  return span("code", cut, siteName(stack), span("faint", callers.map((name) => ` ← ${name}`).join("")));
}

// From nothing to the stack's highest. Its share of the peak counts, as that may lie between points.
function sparkline(stack, view) {
  if (!stack.history.length) return "";

  const bytes = [...stack.history];
  const peak = view.points.findIndex((point) => point.seconds >= view.peakSeconds);

  if (peak >= 0 && peak < bytes.length - 1) bytes[peak] = Math.max(bytes[peak], stack.figures.peak);

  const highest = Math.max(1, ...bytes);
  const line = bytes.map((each, index) => `${index},${(15.5 - (15 * each) / highest).toFixed(1)}`).join(" ");

  return svgElement(
    "svg",
    { viewBox: `0 0 ${bytes.length - 1} 16`, preserveAspectRatio: "none", "aria-hidden": true },
    svgElement("path", { d: `M0,16 ${line} V16`, stroke: "none" }),
    svgElement("path", { d: `M${line}`, fill: "none" }),
  );
}

function formatRates(rate, residentRate, view) {
  const resident = residentRate === null ? "" : `, ${formatRate(residentRate)} resident`;

  return `${formatRate(rate)} ${view.type.isReserved ? "reserved" : "live"}${resident}`;
}

function verdictCell({ verdict, rate, residentRate, growthRate }, view) {
  if (verdict === "pool") return span("faint", "extended a pool");
  if (verdict !== "growing") return span("faint", verdict === "flat" ? verdict : "too early to say");

  const title = formatRates(rate, residentRate, view);
  const kind = !view.type.isReserved ? "" : residentRate === null ? " reserved" : " resident";

  return element("span", { title }, span("warning", verdict), ` ${formatRate(growthRate)}`, kind);
}

// Stacks that are known to grow come before those that may.
function growthOf({ verdict, growthRate }) {
  if (verdict === "growing") return Math.max(growthRate, 1);
  return verdict === "flat" ? -2 : -1 / (1 + Math.max(growthRate, 0));
}

const COLUMNS = [
  {
    id: "site",
    title: "Allocated in",
    width: 200,
    stretches: true,
    isWords: true,
    ascends: true,
    value: siteName,
    cell: siteCell,
  },
  figureColumn("live", "Live", "live", formatSize),
  figureColumn("count", "Blocks", "liveCount", formatCount, { when: hasBlocks }),
  figureColumn("resident", "Resident", "resident", formatSize, {
    when: ({ type, profile, process }) =>
      type.isReserved ? process.account : type.hasResidentBytes && profile.sort === "resident",
  }),
  figureColumn("peak", "At peak", "peak", formatSize),
  figureColumn("total", "Total", "total", formatSize),
  figureColumn("calls", "Calls", "totalCount", formatCount, { width: 82 }),
  figureColumn("temporary", "Temporary", "temporary", formatCount, { width: 92, when: hasBlocks }),
  figureColumn("unit-calls", "Calls/unit", "totalCount", perUnit(formatRatio), { width: 92, when: hasUnits }),
  figureColumn("unit-bytes", "Bytes/unit", "total", perUnit(formatSize), { width: 96, when: hasUnits }),
  figureColumn("time", "CPU", "timeSamples", shareOfTime, { width: 62, when: isTimed }),
  {
    id: "kind",
    title: "Kind",
    width: 150,
    isWords: true,
    ascends: true,
    when: (view) => view.type.hasParts,
    value: (stack) => stack.parts,
    cell: (stack) => stack.parts,
  },
  { id: "course", title: "History", width: 76, isWords: true, cell: sparkline },
  { id: "growth", title: "Verdict", width: 200, isWords: true, value: growthOf, cell: verdictCell },
];
