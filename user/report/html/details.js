// The selected stack, frame by frame.

function describeStack({ figures, thread, parts, verdict, rate, residentRate, replacing, pool }, view) {
  return joinFacts([
    `${formatEstimate(figures.live, figures.liveMargin)} live, ${formatShare(figures.live, view.figures.live)}`,
    figures.totalCount &&
      `${counted(figures.totalCount, "call")} of ${formatSize(figures.total / figures.totalCount)}`,
    view.type.hasBlocks && figures.liveCount && figures.liveCount === figures.totalCount && "none freed",
    verdict === "growing" && `growing by ${formatRates(rate, residentRate, view)}`,
    replacing && `${verdict === "flat" ? "only" : "may be"} replacing blocks that are older than the trace`,
    pool,
    parts,
    thread && `thread ${thread}`,
  ]);
}

function frameLine(stack, frame, index) {
  const styles = [
    frame.origin,
    frame.kind,
    index === stack.site ? "site" : "",
    frame.symbol.matches ? "match" : "",
  ];
  const source = frame.file && frame.file + (frame.line ? `:${frame.line}` : "");
  const place = frame.origin === "mark" ? stack.cut : placeOf(frame);
  const facts = [frame.fullName, source, frame.module, frame.kind === "inline" && "inlined"];
  const attributes = { class: styles.join(" "), title: facts.filter(Boolean).join("\n") };

  return element("li", attributes, element("span", {}, frame.symbol.name), span("faint", place));
}

function showDetails(view, stack) {
  const details = byId("details");
  const whyNone = view.stacks.length ? "No stack matches." : "There are no stacks.";

  details.scrollTop = 0;
  if (stack)
    details.replaceChildren(
      element("p", {}, describeStack(stack, view)),
      element("ol", { class: "code" }, ...stack.frames.map((frame, index) => frameLine(stack, frame, index))),
    );
  else details.replaceChildren(element("p", { class: "faint" }, whyNone));
}
