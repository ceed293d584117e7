// Editors for a setting, and for what was measured at it.

import { button, fill, h, noticeList, table } from "./dom.js";
import { labelled, numberInput, select } from "./fields.js";
import { withUnit } from "./format.js";
import { datasetNames } from "./history-page.js";
import { factorValues } from "./options.js";
import { fileTaker } from "./upload.js";

/** Chooses `production.dataset`: rows uploaded earlier or here, or none. */
export function productionEditor(production, changed) {
  const [choice, about] = [h("div"), h("div")];
  const origins = () => [[undefined, "Typed in below"], ...datasetNames];
  const list = () => fill(choice, labelled("New parts", select(production, "dataset", origins(), explain)));
  function explain(notices = []) {
    const hint = "Each row is a part. Below, give only the factors that the file has no column for.";
    fill(about, production.dataset && h("p.hint", hint), noticeList("Please check", notices));
    changed();
  }
  function taken({ id, name, notices }) {
    datasetNames.set((production.dataset = id), name);
    list();
    explain(notices);
  }
  const file = fileTaker({ taken });
  list();
  explain();
  return [h("div.inline", choice, button("Upload production rows", file.choose)), file.outcome, about];
}

export function settingEditor({ setting }, source, required) {
  return h("fieldset", h("legend", "Setting"), factorValues(setting, source.factors(), false, required));
}

export function observationsEditor(options, source) {
  const responses = source.responses();
  const known = (row) => Object.fromEntries(Object.entries(row).filter(([key]) => responses.some(({ name }) => name === key)));
  const rows = (options.observations = (options.observations ?? [{}, {}, {}]).map(known));
  const grid = h("div");
  const cells = (row, at) => responses.map(({ name }) => numberInput(row, name, { "aria-label": `${name}, run ${at + 1}` }));
  const show = () => fill(grid, table(["Run", ...responses.map(withUnit)], rows.map((row, at) => [at + 1, ...cells(row, at)])));
  function add() {
    rows.push({});
    show();
  }
  show();
  return h("fieldset", h("legend", "What the confirmation runs measured"), grid, button("Add a run", add, "quiet"));
}
