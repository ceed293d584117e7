// Editors for a setting, and for what was measured at it.

import { button, fill, h, table } from "./dom.js";
import { labelled, numberInput, select, textInput } from "./fields.js";
import { number, withUnit } from "./format.js";

export function settingEditor({ setting }, source, required) {
  const factors = source.factors();
  for (const name of Object.keys(setting)) if (!factors.some((factor) => factor.name === name)) delete setting[name];
  function control({ name, type, levels, low, high }) {
    if (levels) return select(setting, name, [[undefined, ""], ...levels.map((level) => [level, level])], null, { required });
    if (type === "categorical") return textInput(setting, name, { required });
    return numberInput(setting, name, { required, placeholder: `${number(low, 7)} to ${number(high, 7)}` });
  }
  return h("fieldset", h("legend", "Setting"), h("div.options", factors.map((factor) => labelled(withUnit(factor), control(factor)))));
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
