// Editors for a setting, and for what was measured at it.

import { button, fill, h, noticeList, table } from "./dom.js";
import { numberInput, parsedInput } from "./fields.js";
import { count, readNumber, withUnit } from "./format.js";
import { factorValues, valueInput } from "./options.js";
import { lacksColumn, usesProduction } from "./study-request.js";
import { keep, knownFactors, named, withoutNulls } from "./study.js";
import { fileTaker } from "./upload.js";

/** Parts that were made later, which are checked but never fitted. */
export function productionEditor(study, kind, changed) {
  function use(dataset) {
    study.production = dataset && withoutNulls(dataset);
    study.definition.production = dataset?.id;
    keep(study);
    changed();
  }
  const [file, rows] = [fileTaker(() => ({ taken: use })), study.production];
  const about = rows ? `${rows.name}: ${count(rows.row_count, "row")}. Each row is a part.` : kind.takes.observations ? "Type them in below, or:" : "The data above, or:";
  const actions = [button("Upload production rows", file.choose), rows && button("Do not use these rows", () => use(undefined), "quiet")];
  return h("fieldset", h("legend", "Parts to check"), h("div.actions", h("span.hint", about), actions), file.outcome, rows && noticeList("Please check", rows.notices));
}

export function settingEditor(study, kind) {
  const factors = knownFactors(study).filter(usesProduction(study, kind) ? lacksColumn(study.production) : Boolean);
  return factors.length > 0 && h("fieldset", h("legend", "Setting"), factorValues((study.definition.setting ??= {}), factors, false, true));
}

export function observationsEditor(study, options) {
  const measured = named(study.definition.responses).filter((spec) => !("formula" in spec));
  const columns = [...measured, ...[...new Set(measured.map(({ out_of }) => out_of))].filter(Boolean).map((name) => ({ name }))];
  const known = (row) => Object.fromEntries(Object.entries(row).filter(([key]) => columns.some(({ name }) => name === key)));
  const rows = (options.observations = (options.observations ?? [{}, {}, {}]).map(known));
  const grid = h("div");

  function cell(row, { name, type, fail, out_of }, at) {
    const attributes = { "aria-label": `${name}, run ${at + 1}` };
    const levels = study.data?.columns.find((column) => column.name === name)?.levels;
    if (!out_of && (levels?.length || type === "pass_fail" || fail)) return valueInput(row, name, { type: "categorical", levels }, attributes);
    return out_of || type === "count" ? numberInput(row, name, { min: 0, step: 1, ...attributes }) : parsedInput(row, name, String, readMeasurement, attributes);
  }
  const show = () => fill(grid, table(["Run", ...columns.map(withUnit)], rows.map((row, at) => [at + 1, ...columns.map((column) => cell(row, column, at))])));
  show();
  return h("fieldset", h("legend", "What the confirmation runs measured"), grid, button("Add a run", () => [rows.push({}), show()], "quiet"));
}

/** A number, or a bound such as <0.05. */
function readMeasurement(text) {
  const [, sign, rest] = text.trim().match(/^([<>≤≥]?)(.*)$/);
  return sign ? sign + readNumber(rest) : readNumber(rest);
}
