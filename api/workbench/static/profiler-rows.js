// The profiler's rows. Each plot is 100 by 100, stretched to its cell.

import { fill, h, svg, wrappable } from "./dom.js";
import { number, percent, precise, withUnit } from "./format.js";

const [GOOD, FAIR] = [0.9, 0.5];

export function chanceRow(factors) {
  const [value, ticks, plots] = [h("output"), h("div.scale"), factors.map(plot)];
  const y = (share) => 94 - 88 * share;
  fill(ticks, [0, 0.5, 1].map((share) => tick(`${100 * share}%`, y(share))));
  return {
    cells: [h("div.readout.chance", h("div", h("strong", "Chance of a good part"), value), ticks), plots.map(({ element }) => element)],
    draw(current, curves) {
      fill(value, percent(current.probability)).className = current.probability >= GOOD ? "good" : current.probability >= FAIR ? "fair" : "poor";
      for (const { draw } of plots) {
        const shape = ({ probability }) => ({ mean: probability, low: 0, high: probability });
        draw(curves, shape, y, { at: current.probability, grid: [0, 0.5, 1], limits: [], style: "chance" });
      }
    },
  };
}

export function responseRow(spec, index, factors) {
  const [value, detail, ticks, plots] = [h("output"), h("small"), h("div.scale"), factors.map(plot)];
  const limits = [spec.lower, spec.upper].filter((limit) => limit != null);
  const shape = ({ responses }) => {
    const { mean, prediction_lower, prediction_upper } = responses[index];
    return { mean, low: prediction_lower ?? mean, high: prediction_upper ?? mean };
  };
  // The scale keeps what tested settings have shown, so that curves move and the axis stays.
  let kept = [Math.min(...limits), Math.max(...limits)];
  let [bottom, top] = kept;
  const y = (measure) => 95 - (90 * (measure - bottom)) / (top - bottom || 1);
  return {
    cells: [h("div.readout", h("div", h("strong", wrappable(withUnit(spec))), value, detail), ticks), plots.map(({ element }) => element)],
    draw(current, curves) {
      const all = [current, ...[...curves.values()].flat()];
      const spanning = (values) => [Math.min(kept[0], ...values), Math.max(kept[1], ...values)];
      kept = spanning(all.filter(({ extrapolated }) => !extrapolated).map(shape).flatMap(({ low, high }) => [low, high]));
      // Far from the runs an interval can be huge. There the prediction alone widens the scale, and only for now.
      const { mean, low, high } = shape(current);
      [bottom, top] = spanning([low, high, ...all.map((prediction) => shape(prediction).mean)]);
      const { probability } = current.responses[index];
      const [grid, shown] = [roundValues(bottom, top), (measure) => precise(measure, high - low || top - bottom)];
      fill(value, shown(mean));
      fill(detail, high > low && h("span", `${shown(low)} to ${shown(high)}`), probability != null && h("span", `${percent(probability)} within limits`));
      fill(ticks, grid.map((measure) => tick(number(measure, 12), y(measure))));
      for (const { draw } of plots) draw(curves, shape, y, { at: mean, grid, limits, style: "response" });
    },
  };
}

const tick = (label, height) => h("span", { style: `top: ${height}%` }, label);

function roundValues(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = power * [1, 2, 5, 10].find((multiple) => (high - low) / (multiple * power) <= 4.5);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

function plot(factor) {
  const picture = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" });
  const dot = h("b");
  const cursor = h("div.cursor", dot);
  factor.cursors.push(cursor);
  factor.place(cursor);

  function drag(event) {
    if (event.type === "pointerdown") element.setPointerCapture(event.pointerId);
    const { left, width } = element.getBoundingClientRect();
    if (element.hasPointerCapture(event.pointerId)) factor.dragTo((event.clientX - left) / width);
  }
  const element = h("div.plot", { onpointerdown: drag, onpointermove: drag }, picture, cursor);

  function draw(curves, shape, y, { at, grid, limits, style }) {
    const points = curves.get(factor).map((prediction, place) => ({ ...shape(prediction), x: 100 * factor.shares[place], untested: prediction.extrapolated }));
    const gap = 100 / (points.length - (factor.stepped ? 0 : 1));
    const known = points.filter(({ mean }) => mean != null);
    const runs = factor.stepped ? known.map((point) => [-0.3, 0.3].map((side) => ({ ...point, x: point.x + side * gap }))) : [known];
    const along = (run, key) => run.map((point) => `${point.x},${y(point[key])}`).join(" ");
    const across = (values) => values.map((value) => `M0,${y(value)}H100`).join("");
    picture.setAttribute("class", style);
    fill(
      picture,
      svg("path", { class: "untested", d: points.filter(({ untested }) => untested).map(({ x }) => `M${x - gap / 2},0h${gap}V100h${-gap}z`).join("") }),
      factor.window && svg("path", { class: "window", d: `M${100 * factor.window[0]},0H${100 * factor.window[1]}V100H${100 * factor.window[0]}z` }),
      svg("path", { class: "grid", d: across(grid) }),
      runs.map((run) => svg("polygon", { class: "band", points: `${along(run, "high")} ${along([...run].reverse(), "low")}` })),
      svg("path", { class: "limit", d: across(limits) }),
      runs.map((run) => svg("polyline", { class: "mean", points: along(run, "mean") })),
    );
    dot.hidden = at == null;
    dot.style.top = `${y(at)}%`;
  }
  return { element, draw };
}
