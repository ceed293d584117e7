// One column for each factor and one row for each response: what happens if that factor alone moves.

import { post } from "./api.js";
import { brokenConstraint } from "./constraints.js";
import { errorBox, fill, h, withCode } from "./dom.js";
import { factorControl } from "./profiler-factor.js";
import { blending } from "./profiler-mixture.js";
import { chanceRow, responseRow } from "./profiler-rows.js";

const POINTS_A_REDRAW = 130;
const SLOW_MILLISECONDS = 150;

export async function profiler(model, start = {}, ranges = [], constraints = []) {
  const points = Math.max(7, Math.min(25, Math.floor(POINTS_A_REDRAW / model.factors.length)));
  const rangeOf = (factor) => ranges.find(({ name }) => name === factor.name);
  const startOf = (factor) => start[factor.name] ?? factor.fixed ?? undefined;
  // A covariate without a value is left out of the points, so that it varies as it does in the result.
  const columns = model.factors.filter((factor) => factor.role !== "covariate" || startOf(factor) != null);
  const factors = columns.map((factor) => factorControl(factor, startOf(factor), rangeOf(factor), points, moved));
  const limited = model.responses.some(({ lower, upper, type }) => lower != null || upper != null || type === "pass_fail");
  const rows = [...(limited ? [chanceRow(factors)] : []), ...model.responses.map((response, at) => responseRow(response, at, factors))];
  const [box, warning] = [errorBox(), h("p.outside", { role: "status" })];
  const setting = () => Object.fromEntries(factors.map(({ name, value }) => [name, value]));
  const blend = blending(model.mixture, model.factors);
  const initial = blend.whole(Object.fromEntries(factors.map(({ name, initial }) => [name, initial])));
  // Before rounding, so that a long drag does not shift the other components' proportions.
  let exact = initial;
  showExact();
  const curves = new Map();
  const stale = new Set(factors);
  const predict = async (points, sketch = false) => (points.length ? (await post(`v1/models/${model.id}/predict`, { points, sketch })).predictions : []);
  let [moves, latest] = [0, { move: 0 }];

  /** Answers may overtake each other; the numbers shown are those of the latest move answered. */
  function draw(move, current) {
    if (move >= latest.move) latest = { move, current };
    for (const row of rows) row.draw(latest.current, curves);
    const broken = brokenConstraint(constraints, setting());
    fill(warning, latest.current.extrapolated && "This setting is outside what was tested, so these numbers are a guess. ", broken && `This setting breaks a constraint: ${broken}.`);
  }

  async function redraw() {
    const [move, here, wanted, began] = [moves, setting(), [...stale], performance.now()];
    stale.clear();
    const sweeps = wanted.flatMap(({ name, sweep }) => sweep.map((value) => blend.moved(exact, name, value)));
    const [[current], swept] = await Promise.all([predict([here]), predict(sweeps, true)]);
    for (const factor of wanted) curves.set(factor, swept.splice(0, factor.sweep.length));
    grid.classList.toggle("slow", performance.now() - began > SLOW_MILLISECONDS);
    draw(move, current);
    fill(box);
  }

  async function redrawNumbers() {
    const move = moves;
    draw(move, ...(await predict([setting()])));
  }

  const followWithCurves = oneAtATime(() => redraw().catch(failed), (busy) => (grid.ariaBusy = busy));
  const followWithNumbers = oneAtATime(() => redrawNumbers().catch(failed));

  function showExact(kept) {
    const values = blend.rounded(exact, kept);
    for (const factor of factors) factor.show(values[factor.name]);
  }

  /** With no `mover`, everything goes to `place`. */
  function moved(mover, place = initial) {
    moves += 1;
    exact = mover ? blend.moved(exact, mover.name, mover.value) : place;
    if (!mover || blend.has(mover.name)) showExact(mover?.name);
    // A factor's own curves do not depend on where it stands, unless the others move with it.
    for (const factor of factors) if (factor !== mover || blend.has(factor.name)) stale.add(factor);
    // Where curves take long, as on a large model with wander, the numbers go ahead of them.
    if (grid.classList.contains("slow")) followWithNumbers();
    followWithCurves();
  }

  function failed(error) {
    for (const factor of factors) stale.add(factor);
    fill(box, withCode(error.message));
  }

  const grid = h(
    "div.profiler",
    { style: `--factors: ${factors.length}` },
    rows.map((row) => row.cells),
    h("div.corner"),
    factors.map((factor) => factor.element),
  );
  await redraw();
  const element = h("div.profiled", h("div.scroll", grid), h("div.under", legend(limited, ranges.length > 0), warning), box);
  const shown = () => Object.fromEntries(factors.map((factor) => [factor.name, factor.shown()]));
  return { element, setting: shown, reset: () => moved(), moveTo: (place) => moved(null, { ...initial, ...place }) };
}

/** Calls made while `work` runs become one more run, for wherever the factors are by then. */
function oneAtATime(work, showBusy) {
  let [working, pending] = [false, false];
  return async () => {
    pending = true;
    if (working) return;
    working = true;
    showBusy?.(true);
    while (pending) {
      pending = false;
      await work();
    }
    working = false;
    showBusy?.(false);
  };
}

function legend(limited, windowed) {
  const key = (style, meaning) => h("span", h(`i.${style}`), meaning);
  return h("p.legend", key("mean", "Prediction"), key("band", "95% of parts"), limited && key("limit", "Limits"), windowed && key("window", "Window"), key("untested", "Not tested"));
}
