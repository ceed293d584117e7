// Charts along a line's parts, drawn to the width that they are given.

import { fill, h, svg } from "./dom.js";
import { number } from "./format.js";

const MARGIN = { left: 58, right: 12, top: 10, bottom: 22 };
const isNumber = Number.isFinite;

function roundTicks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => Number(((first + at) * step).toPrecision(12)));
}

function rangeOf(values) {
  const numbers = values.filter(isNumber);
  const [low, high] = numbers.length ? [Math.min(...numbers), Math.max(...numbers)] : [0, 0];
  const margin = Math.max(0.06 * (high - low), 1e-9 * Math.abs(high));
  return high > low ? [low - margin, high + margin] : [low - (0.02 * Math.abs(low) || 1), high + (0.02 * Math.abs(high) || 1)];
}

/** Each value holds across its part's width, and a missing one leaves a gap. */
function steps(values, x, y) {
  const move = (value, at) => `${isNumber(values[at - 1]) ? "L" : "M"}${x(at - 0.5)} ${y(value)}H${x(at + 0.5)}`;
  return values.map((value, at) => (isNumber(value) ? move(value, at) : "")).join("");
}

function drawing(width, { title, parts, height, lines = {}, points = [], rules = [], levels, alarms = [], wild = [] }) {
  // A wild value would flatten all the others, so it is drawn at the edge.
  const scaled = [...Object.values(lines).flat(), ...points.filter((_, at) => !wild[at])];
  const [near, far] = rangeOf(scaled);
  const shown = rules.filter(({ value }) => isNumber(value) && value > 2 * near - far && value < 2 * far - near);
  const [low, high] = levels ? [-0.5, levels.length - 0.5] : rangeOf([...scaled, ...shown.map(({ value }) => value)]);
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const x = (at) => +(left + ((at + 0.5) / parts.length) * (right - left)).toFixed(1);
  const y = (value) => +(bottom - Math.min(1, Math.max(0, (value - low) / (high - low))) * (bottom - top)).toFixed(1);
  const across = (style, value) => svg("line", { class: style, x1: left, x2: right, y1: y(value), y2: y(value) });
  const down = (style, at, ...hint) => svg("line", { class: style, x1: x(at), x2: x(at), y1: top, y2: bottom }, hint);
  const text = (x, y, anchor, words) => svg("text", { x, y, "text-anchor": anchor }, words);
  const ticks = levels?.map((level, at) => [at, level.slice(0, 8)]) ?? roundTicks(low, high, height / 45).map((tick) => [tick, number(tick, 12)]);
  const lotChanges = parts.flatMap((part, at) => (at && part.lot !== parts[at - 1].lot ? [at - 0.5] : []));
  const isOut = (value, at) => value < (lines.lower?.[at] ?? -Infinity) || value > (lines.upper?.[at] ?? Infinity);
  const dot = (value, at) =>
    svg("circle", { class: isOut(value, at) ? "out" : null, cx: x(at), cy: y(value), r: parts.length > 300 ? 1.6 : 2.4 }, svg("title", {}, `${parts[at].id}: ${number(value, 6)}`));
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": title },
    ticks.map(([value, label]) => [across("grid", value), text(left - 6, y(value) + 4, "end", label)]),
    lotChanges.length < width / 12 && lotChanges.map((at) => down("grid", at)),
    shown.map(({ value, label }) => [across(label ? "spec" : "zero", value), label && text(left + 4, y(value) - 3, "start", label)]),
    Object.entries(lines).map(([style, values]) => svg("path", { class: style, d: steps(values, x, y) })),
    alarms.map(({ at, message }) => down("alarm", at, svg("title", {}, message))),
    points.map((value, at) => isNumber(value) && dot(value, at)),
    text(left, height - 5, "start", parts[0].id.slice(-24)),
    parts.length > 1 && text(right, height - 5, "end", parts.at(-1).id.slice(-24)),
  );
}

/** `lines`, `points` and `wild` have a value for each part; `lines` are by their style. `rules` run across. */
export function partChart(chart) {
  const plot = h("div", { style: `height: ${chart.height}px` });
  const watcher = new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width) fill(plot, drawing(contentRect.width, chart));
    else if (plot.hasChildNodes() && !plot.isConnected) watcher.disconnect();
  });
  watcher.observe(plot);
  return h("figure.part-chart", h("figcaption", chart.title), plot);
}
