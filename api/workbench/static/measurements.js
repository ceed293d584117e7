// Editors for a setting, and for what was measured at it.

import { button, fill, h, table } from "./dom.js";
import { numberInput } from "./fields.js";
import { withUnit } from "./format.js";
import { factorValues } from "./options.js";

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
