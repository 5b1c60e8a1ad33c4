// What is said of a whole view: the heading, the figures, and how far to trust them.

// Each gives a title, a figure and a remark; or nothing, if the view has no such figure.
const TILES = [
  ({ figures, type }) => [
    "Live",
    formatEstimate(figures.live, figures.liveMargin),
    type.isReserved ? "mapped while traced" : `in ${counted(figures.liveCount, type.item)}`,
  ],
  ({ figures, peakSeconds }) => [
    "Peak",
    formatSize(figures.peak),
    figures.peak ? `at ${formatTime(peakSeconds)}` : "",
  ],
  ({ figures }) => [
    "Total",
    formatEstimate(figures.total, figures.totalMargin),
    `in ${counted(figures.totalCount, "call")}`,
  ],
  ({ rate, residentRate, type, stacks }) => [
    "Growth lately",
    Math.abs(rate) >= 1
      ? formatRate(rate) + (type.isReserved ? " reserved" : "")
      : stacks.every((stack) => stack.verdict === "too early")
        ? "too early"
        : "none",
    `${counted(stacks.filter((stack) => stack.verdict === "growing").length, "stack")} growing` +
      (residentRate ? `; ${formatRate(residentRate)} resident` : ""),
  ],
  ({ figures, type }) =>
    type.hasBlocks && [
      "Temporary",
      formatShare(figures.temporary, figures.totalCount),
      "of calls, freed in 10 ms",
    ],
  ({ figures, type, process }) =>
    type.isReserved && process.account && ["Resident", formatSize(figures.resident), "of what is live"],
  ({ process }) =>
    (!process.ending || process.account) && [
      process.ending ? "RSS at the end" : "RSS",
      formatSize(process.rss),
      process.account?.start ? `from ${formatSize(process.account.start)}` : "",
    ],
  ({ figures, type, process: { units }, profile: { unitFunction } }) =>
    type.fromAllocator &&
    unitFunction && [
      `Per ${unitFunction}`,
      units ? formatSize(figures.total / units) : "no calls",
      units
        ? `in ${formatRatio(figures.totalCount / units)} allocations, over ${counted(units, "call")}`
        : "",
    ],
  ({ figures, type, process, profile }) =>
    type.fromAllocator &&
    profile.timed && [
      "In the allocator",
      formatShare(figures.timeSamples, process.timeSamples),
      "of the CPU time",
    ],
  ({ figures, runtime: [name, bytes] }) =>
    bytes && [`${name}'s own threads`, formatSize(bytes), `${formatShare(bytes, figures.live)} of live`],
];

function describeAccount({ process, older }) {
  const { account } = process;
  const sentences = [];

  if (account) {
    const swap = account.swap ? `; swap ${formatChange(account.swap)}` : "";

    sentences.push(`RSS change: ${account.terms.replaceAll("-", "−")}${swap}.`);
    if (account.age) sentences.push(`Its ${account.age}.`);
  }
  if (older.length) {
    const parts = older.map(([kind, bytes]) => `${kind} ${formatSize(bytes)}`);

    sentences.push(
      `Mapped ${process.fromStart ? "by exec" : "before tracing"}, with no stack: ${parts.join(", ")}.`,
    );
  }
  return sentences.join(" ");
}

function describeTrust(view) {
  const { figures, process, profile } = view;

  return [
    view.remark,
    figures.live && `${formatShare(view.wholeBytes, figures.live)} of live bytes have whole stacks`,
    (figures.liveMargin || figures.totalMargin) && "± holds 95 times in 100",
    view.type.fromAllocator && process.probeCost,
    view.filtered &&
      `${counted(view.filtered, "stack")} filtered out, but counted in the summary and the timeline`,
    `recorded by allocbpf, ${new Date(profile.time * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`,
  ];
}

const joinFacts = (facts) => facts.filter(Boolean).join(" · ");

function tileElement([title, figure, remark]) {
  const body = element("dd", {}, element("b", {}, figure), element("small", {}, remark));

  return element("div", {}, element("dt", {}, title), body);
}

function showSummary(view) {
  const { process, profile } = view;
  const tiles = TILES.map((tile) => tile(view)).filter(Boolean);
  // The badge stands beside the process's name, so it must not call a process exact whose heap is unseen.
  const accuracy = process.unprobed ? "lossy" : view.accuracy;

  document.title = `${process.name} · allocbpf`;
  byId("name").textContent = process.name;
  Object.assign(byId("accuracy"), {
    textContent: accuracy,
    className: `badge ${accuracy}`,
    title: process.unprobed || view.remark,
    hidden: false,
  });
  Object.assign(byId("warning"), {
    textContent: `Warning: ${process.unprobed}. The ${profile.viewTypes[process.leadingView].title} view shows where it was mapped.`,
    hidden: !process.unprobed,
  });
  byId("facts").textContent = joinFacts([
    `pid ${process.pid}`,
    process.service,
    process.allocators,
    `${process.duration} traced`,
    process.ending,
  ]);
  byId("tiles").replaceChildren(...tiles.map(tileElement));
  byId("account").textContent = describeAccount(view);
  byId("trust").textContent = joinFacts(describeTrust(view));
}
