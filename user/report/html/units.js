// Figures, written as the text report writes them.

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

function formatSize(bytes) {
  let unit = 0;

  for (; bytes >= 999.5 && unit < SIZE_UNITS.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit && bytes < 99.95 ? 1 : 0)} ${SIZE_UNITS[unit]}`;
}

const formatChange = (bytes) => (bytes < 0 ? "−" : "+") + formatSize(Math.abs(bytes));
const formatRate = (rate) => `${formatChange(rate)}/s`;
const formatCount = (count) => count.toLocaleString("en-US");
const formatRatio = (ratio) =>
  ratio < 100 ? String(Number(ratio.toPrecision(3))) : formatCount(Math.round(ratio));
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

// Only all of it is 100%, and only none of it is 0%.
function formatShare(part, whole) {
  if (!part || !whole) return "0%";
  if (part >= whole) return `${Math.round((100 * part) / whole)}%`;
  return part < whole / 1000 ? "<0.1%" : `${Math.min((100 * part) / whole, 99.9).toFixed(1)}%`;
}

// An estimate, with the margin that holds 95 times in 100.
function formatEstimate(bytes, margin) {
  const share = bytes ? (100 * margin) / bytes : 0;

  return formatSize(bytes) + (share >= 0.05 ? ` ±${share.toFixed(share < 1 ? 1 : 0)}%` : "");
}

function formatTime(seconds) {
  const whole = Math.round(seconds);

  if (seconds < 1) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  if (seconds < 120) return `${Number(seconds.toPrecision(3))} s`;

  const [large, small, names] =
    whole < 7200 ? [whole / 60, whole % 60, ["min", "s"]] : [whole / 3600, (whole / 60) % 60, ["h", "min"]];

  return `${Math.floor(large)} ${names[0]}` + (small >= 1 ? ` ${Math.floor(small)} ${names[1]}` : "");
}
