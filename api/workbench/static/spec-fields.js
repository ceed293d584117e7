// What a study says of one factor or response. Nothing that is set is ever out of view.

import { disclosure, fill, h } from "./dom.js";
import { checkbox, labelled, listInput, numberInput, select, textInput } from "./fields.js";
import { number } from "./format.js";
import { resolve } from "./kinds.js";
import { optionFields, setsAny, valueInput } from "./options.js";
import { isVerdict, seenOf } from "./study.js";

const GOALS = [[undefined, "Within limits"], ["maximize", "Maximize"], ["minimize", "Minimize"], ["target", "Hit target"]];
const FACTOR_KINDS = [["continuous", "Number"], ["integer", "Whole number"], ["categorical", "Choice"]];
const RESPONSE_KINDS = [["measurement", "Measurement"], ["count", "Count"], ["pass_fail", "Pass or fail"]];
const RESPONSE_FIELDS = ["name", "unit", "type", "goal", "lower", "target", "upper", "fail", "out_of", "formula", "columns"];

export const itemSchema = (kind, key) => resolve(resolve(kind.takes[key]).items);

/** Options of a response that only one kind has, or that mean something else to it. The study keeps them by kind. */
export const isKindsOwn = (kind, key) => key.startsWith("true_") || (key === "transform" && !kind.takes.model);

/** These questions are about measurements, and a study may hold other responses too. */
export const isLeftOut = (study, kind, spec) => ["capability", "f-check"].includes(kind.name) && (isVerdict(study, spec) || spec.type === "count");

const unitField = (spec) => h("label.field.unit", h("span", "Unit"), textInput(spec, "unit", { maxlength: 50 }));

function clear(spec, keys) {
  for (const key of keys) delete spec[key];
}

/** `changed` is told when the factor becomes a choice or a number. */
export function factorFields(study, kind, spec, changed) {
  const element = h("div.factor-fields");
  const isPlan = !kind.takes.dataset;
  const seen = () => seenOf(study, spec);
  const chosen = { type: spec.type ?? seen().type ?? "continuous" };
  function retype() {
    clear(spec, chosen.type === "categorical" ? ["low", "high", "step", "sd", "fixed"] : spec.levels || typeof spec.fixed === "string" ? ["levels", "fixed"] : []);
    spec.type = chosen.type;
    show();
    changed();
  }
  const kindField = labelled("Kind", select(chosen, "type", FACTOR_KINDS, retype, { disabled: Boolean(study.model) }));
  const [unit, range] = [unitField(spec), h("div.range")];

  function numberFields() {
    const numeric = (label, key, placeholder) => labelled(label, numberInput(spec, key, { placeholder }));
    const end = (key) => seen()[key] != null && number(seen()[key], 7);
    const isRecorded = spec.role === "covariate";
    const isSet = (key) => key in spec;
    return [
      (!isRecorded || ["low", "high", "step"].some(isSet)) && [numeric("Low", "low", end("low")), numeric("High", "high", end("high")), numeric("Machine step", "step", "any")],
      numeric(isRecorded ? "Value now" : "Hold at", "fixed", isRecorded ? "varies" : "free"),
      (!isPlan || isSet("sd")) && numeric("Wander (sd)", "sd", "none"),
    ];
  }
  function choiceFields() {
    const hold = h("div.range");
    const showHold = () => fill(hold, labelled(spec.role === "covariate" ? "Value now" : "Hold at", valueInput(spec, "fixed", { type: "categorical", levels: spec.levels ?? seen().levels }, { placeholder: spec.role === "covariate" ? "varies" : "free" })));
    const levels = listInput(spec, "levels", String, { placeholder: seen().levels?.join(", ") || "A, B, C" });
    levels.addEventListener("input", showHold);
    showHold();
    return [h("label.field.levels", h("span", "Levels"), levels), hold];
  }
  function show() {
    const hard = isPlan && (spec.role !== "covariate" || spec.hard_to_change) && checkbox(spec, "hard_to_change", "Hard to change", changed);
    fill(range, chosen.type === "categorical" ? choiceFields() : numberFields(), hard);
  }
  show();
  return fill(element, unit, kindField, range);
}

/** `hidden` are the options that this study cannot change. */
export function responseFields(study, kind, spec, changed, hidden = []) {
  const schema = itemSchema(kind, "responses");
  const column = study.data?.columns.find(({ name }) => name === spec.name);
  const isFormula = "formula" in spec;
  const rest = h("div.range");
  function retype() {
    clear(spec, isVerdict(study, spec) ? ["lower", "upper", "target", "goal", "resolution", "minimum", "maximum", "transform"] : ["fail", "out_of"]);
    show();
    changed();
  }
  function verdictFields() {
    if (hidden.includes("fail")) return h("p.hint", "A part is good if it passes.");
    const others = study.data?.columns.filter(({ name, type }) => type === "number" && name !== spec.name) ?? [];
    const outOf = select(spec, "out_of", [[undefined, "One part"], ...others.map(({ name }) => [name, name])], changed);
    return [labelled("Failing value", valueInput(spec, "fail", { type: "categorical", levels: column?.levels }, { placeholder: "as found" })), study.data && labelled("Out of", outOf)];
  }
  function show() {
    const numeric = (label, key) => labelled(label, numberInput(spec, key));
    const hasLimits = !isVerdict(study, spec) || ["goal", "lower", "target", "upper"].some((key) => key in spec);
    const limits = hasLimits && [labelled("Goal", select(spec, "goal", GOALS)), numeric("Lower limit", "lower"), numeric("Target", "target"), numeric("Upper limit", "upper")];
    const isMore = (key) => !RESPONSE_FIELDS.includes(key) && !hidden.includes(key) && (isFormula ? ["weight", "shape"].includes(key) : !isKindsOwn(kind, key));
    const isOwn = (key) => isKindsOwn(kind, key);
    const options = (study.definition.options[kind.name] ??= {});
    const own = kind.takes.dataset ? ((options.responses ??= {})[`of ${spec.name}`] ??= {}) : {};
    const isSet = setsAny(spec, (key) => isMore(key) && key in schema.properties) || setsAny(own, isOwn);
    const more = disclosure("More", () => [optionFields(schema, spec, isMore), optionFields(schema, own, isOwn)], isSet);
    fill(rest, isLeftOut(study, kind, spec) ? h("p.hint", "Left out of this question, which needs measurements.") : [isVerdict(study, spec) && verdictFields(), limits, more]);
  }
  show();
  const kinds = select(spec, "type", [[undefined, study.data ? "As found" : "Not stated"], ...RESPONSE_KINDS], retype, { disabled: hidden.includes("type") });
  const formula = () => h("label.field.formula", h("span", "Formula"), formulaInput(spec));
  return h("div.response-fields", unitField(spec), isFormula ? formula() : labelled("Kind", kinds), rest);
}

/** The key stays while the field is empty, since it is what makes the response a formula. */
function formulaInput(spec) {
  const oninput = ({ target }) => (spec.formula = target.value.trim() || undefined);
  return h("input", { value: spec.formula, required: true, placeholder: "0.1 * cement + 3 * [fly ash]", oninput });
}

export function specRow(name, about, ...controls) {
  const title = h("div", h("strong", name), h("p.hint", about));
  return h(controls.length > 1 ? "div.column" : "div.column.fixed-role", { role: "group", "aria-label": name }, title, controls);
}
