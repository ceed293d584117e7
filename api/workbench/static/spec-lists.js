// Factors and responses that are typed in rather than chosen among columns: a plan's, and formulas.

import { button, fill, h } from "./dom.js";
import { labelled, select, textInput } from "./fields.js";
import { number, withUnit } from "./format.js";
import { factorFields, responseFields, specRow } from "./spec-fields.js";
import { FITTING } from "./study-request.js";
import { renameFactor } from "./study.js";

export const FACTOR_ROLES = [[undefined, "Factor"], ["mixture", "Part of a mixture"], ["covariate", "Covariate"]];

export function planEditor(study, kind, changed) {
  const { definition } = study;
  function factor(spec) {
    const fields = h("div.range");
    const show = () => fill(fields, factorFields(study, kind, spec, changed));
    let name = spec.name;
    function onchange() {
      if (spec.name) renameFactor(definition, name, (name = spec.name));
      if (definition.constraints.length) changed();
    }
    show();
    const role = select(spec, "role", FACTOR_ROLES, () => [show(), changed()]);
    return [labelled("Factor", textInput(spec, "name", { required: true, onchange })), labelled("Role", role), fields];
  }
  const forget = (spec) => [renameFactor(definition, spec.name), changed()];
  return [
    h("h3", "What will you vary?"),
    specList(definition.factors, () => true, "factor", factor, forget),
    h("h3", "What will you measure?"),
    specList(definition.responses, (spec) => !("formula" in spec), "response", (spec) => typedResponse(study, kind, spec, changed), changed),
    formulaEditor(study, kind, changed),
  ];
}

function typedResponse(study, kind, spec, changed) {
  const name = textInput(spec, "name", { required: "formula" in spec });
  return [labelled("Response", name), responseFields(study, kind, spec, changed)];
}

export function formulaEditor(study, kind, changed) {
  const fields = (spec) => typedResponse(study, kind, spec, changed);
  return specList(study.definition.responses, (spec) => "formula" in spec, "formula, such as a cost", fields, changed, { formula: undefined });
}

/** A stored model's factors and responses cannot be added to, except by formulas. */
export function modelEditor(study, kind, changed) {
  const { factors, responses } = study.definition;
  function tested(spec) {
    const { levels, low, high } = study.model.factors.find(({ name }) => name === spec.name) ?? {};
    return levels?.join(", ") ?? `${number(low, 7)} to ${number(high, 7)}`;
  }
  return [
    factors.map((spec) => specRow(withUnit(spec), tested(spec), factorFields(study, kind, spec, changed))),
    responses.filter((spec) => !("formula" in spec)).map((spec) => specRow(withUnit(spec), "response", responseFields(study, kind, spec, changed, FITTING))),
    formulaEditor(study, kind, changed),
  ];
}

function specList(specs, isListed, what, fields, removed, blank = {}) {
  const list = h("div");
  function row(spec) {
    function drop() {
      specs.splice(specs.indexOf(spec), 1);
      element.remove();
      removed(spec);
    }
    const element = h("div.planned", { role: "group", "aria-label": what.split(",")[0] }, fields(spec), button("Remove", drop, "quiet"));
    return element;
  }
  function add() {
    specs.push({ ...blank });
    list.appendChild(row(specs.at(-1))).querySelector("input").focus();
  }
  return [fill(list, specs.filter(isListed).map(row)), h("p.hint", button(`Add a ${what}`, add, "quiet"))];
}
