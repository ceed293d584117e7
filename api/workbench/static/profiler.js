// One column for each factor and one row for each response: what happens if that factor alone moves.

import { post } from "./api.js";
import { errorBox, fill, h } from "./dom.js";
import { factorControl } from "./profiler-factor.js";
import { chanceRow, responseRow } from "./profiler-rows.js";

const POINTS_A_REDRAW = 130;

export async function profiler(model, start = {}, ranges = []) {
  const points = Math.max(7, Math.min(25, Math.floor(POINTS_A_REDRAW / model.factors.length)));
  const rangeOf = (factor) => ranges.find(({ name }) => name === factor.name);
  const factors = model.factors.map((factor) => factorControl(factor, start[factor.name], rangeOf(factor), points, moved));
  const limited = model.responses.some((response) => response.lower != null || response.upper != null);
  const rows = [...(limited ? [chanceRow(factors)] : []), ...model.responses.map((response, at) => responseRow(response, at, factors))];
  const [box, warning] = [errorBox(), h("p.outside", { role: "status" })];
  const setting = () => Object.fromEntries(factors.map(({ name, value }) => [name, value]));
  const curves = new Map();
  const stale = new Set(factors);
  let [working, pending] = [false, false];

  async function redraw() {
    const [here, wanted] = [setting(), [...stale]];
    stale.clear();
    const sweeps = wanted.flatMap(({ name, sweep }) => sweep.map((value) => ({ ...here, [name]: value })));
    const { predictions } = await post(`v1/models/${model.id}/predict`, { points: [here, ...sweeps] });
    const current = predictions.shift();
    for (const factor of wanted) curves.set(factor, predictions.splice(0, factor.sweep.length));
    for (const row of rows) row.draw(current, curves);
    fill(warning, current.extrapolated && "This setting is outside what was tested, so these numbers are a guess.");
  }

  /** One request is out at a time, and the next is for wherever the factors are by then. */
  async function moved(mover) {
    // A factor's own curves do not depend on where it stands.
    for (const factor of factors) if (factor !== mover) stale.add(factor);
    pending = true;
    if (working) return;
    grid.ariaBusy = working = true;
    while (pending) {
      pending = false;
      await redraw().then(() => fill(box), failed);
    }
    grid.ariaBusy = working = false;
  }

  function failed(error) {
    for (const factor of factors) stale.add(factor);
    fill(box, error.message);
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
  return { element, setting: shown, reset: () => factors.forEach((factor) => factor.reset()) };
}

function legend(limited, windowed) {
  const key = (style, meaning) => h("span", h(`i.${style}`), meaning);
  return h("p.legend", key("mean", "Prediction"), key("band", "95% of parts"), limited && key("limit", "Limits"), windowed && key("window", "Window"), key("untested", "Not tested"));
}
