// What can be done with a result: make its runs, pick a trade-off, or hold what does not matter.

import { download } from "./api.js";
import { attempt, button, card, errorBox, h, table } from "./dom.js";
import { number, percent, tidy, withUnit } from "./format.js";
import { intoStudy, open } from "./study-data.js";
import { addressOf, knownFactors, loadStudy, nameOf, save, withSources } from "./study.js";
import { dropZone, fileTaker } from "./upload.js";

/** Goes to the study's page, once `change` has been made to its definition. That page says if it cannot be saved. */
export async function goOn(shown, change) {
  const study = await current(shown);
  change(study.definition);
  await save(study).catch(() => {});
  location.hash = `${addressOf(study)}?ask`;
}

/** A result may stay open for days, while its study changes in another tab. */
const current = (study) => (study.id ? loadStudy(study.id) : study);

export function runSheetCard(path, study, signal) {
  const box = errorBox();
  const name = `${nameOf(study.definition).replace(/\.\w+$/, "").slice(0, 60)} runs`;
  const sheet = (label, format, style) => button(label, attempt(box, () => download(`${path}/run-sheet.${format}`, `${name}.${format}`)), style);
  const filled = fileTaker(async () => intoStudy(await withSources(await current(study)), true, open(study)), signal);
  return card(
    "Make these runs",
    h("div.actions", sheet("Run sheet as XLSX", "xlsx", "primary"), sheet("Run sheet as CSV", "csv"), h("span.hint", "The sheet carries the plan, so nothing needs typing again.")),
    box,
    dropZone(filled, "Runs made? Drop the filled sheet here.", "slim"),
    filled.outcome,
  );
}

/** `picked` gets the setting of the point that is chosen. */
export function tradeOffPicker({ points, compromise }, model, picked) {
  const factors = model.factors.filter(({ name }) => name in points[0].setting);
  const hasChance = points[0].probability != null;
  function row({ setting, responses, probability }, at) {
    const choice = h("input", { type: "radio", name: "point", checked: at === compromise, "aria-label": `Point ${at + 1}`, onchange: () => picked(setting) });
    const values = factors.map(({ name }) => (typeof setting[name] === "number" ? number(setting[name]) : setting[name]));
    return [h("label", at === compromise && "compromise ", at + 1, choice), ...values, ...responses.map(({ mean }) => number(mean)), ...(hasChance ? [percent(probability)] : [])];
  }
  const columns = ["Point", ...factors.map(withUnit), ...model.responses.map(withUnit), ...(hasChance ? ["Good parts"] : [])];
  return card("Pick a trade-off", h("p.hint", "The profiler and the next question start from the point that you pick."), h("div.rows.picks", table(columns, points.map(row))));
}

/** They stay in the study, so that later run sheets say where to set them and a refit can use every run. */
export function holdingCard({ removable }, study) {
  const box = errorBox();
  const hold = attempt(box, async () => {
    const known = knownFactors(await withSources(await current(study)));
    await goOn(study, (definition) => {
      definition.question = "next-runs";
      for (const spec of definition.factors.filter(({ name, role }) => removable.includes(name) && !role)) spec.fixed ??= middle(known.find(({ name }) => name === spec.name));
    });
  });
  return card("Go on with the factors that matter", h("div.actions", button("Hold the others", hold), h("span.hint", `${removable.join(", ")}: each at the middle of its range, or at a value that you choose next.`)), box);
}

function middle({ type, levels, low, high, step = type === "integer" ? 1 : undefined }) {
  if (type === "categorical") return levels?.[0];
  return tidy(step ? Math.round((low + high) / 2 / step) * step : (low + high) / 2);
}
