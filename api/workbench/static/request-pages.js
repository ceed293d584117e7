// Requests that need no dataset: questions to a stored model, and plans for an experiment.

import { get } from "./api.js";
import { button, fill, h } from "./dom.js";
import { labelled, listInput, numberInput, select, textInput } from "./fields.js";
import { number, withUnit } from "./format.js";
import { learnDatasetNames } from "./history-page.js";
import { loadKinds } from "./kinds.js";
import { productionEditor } from "./measurements.js";
import { requestForm } from "./request-form.js";
import { factorFields, responseFields, specRow } from "./spec-fields.js";

const FITTING = ["model", "block", "transform", "spread", "compare_models", "type"];

const withoutNulls = (value) => JSON.parse(JSON.stringify(value, (_, member) => member ?? undefined));

/** What the address says to start from: an earlier analysis, or a kind and a setting. */
export async function earlierRequest(query) {
  if (!query.has("from")) return { kind: query.get("kind"), request: { setting: JSON.parse(query.get("setting")) ?? {} } };
  const { kind, request } = await get(`v1/analyses/${query.get("from").split("/").map(encodeURIComponent).join("/")}`);
  return { kind, request: withoutNulls(request) };
}

export async function modelPage({ parts: [id], query }) {
  const [model, kinds, earlier] = await Promise.all([get(`v1/models/${id}`), loadKinds(), earlierRequest(query), learnDatasetNames()]);
  const offered = kinds.filter((kind) => kind.takes.model_id);
  return [h("h1", "Ask the fitted model"), requestForm(offered, modelSource(withoutNulls(model), earlier.request), earlier)];
}

function modelSource(model, earlier) {
  // A model describes its factors by what was tested, which is not something to send back.
  const stored = { factors: model.factors.map(({ low, high, levels, type, ...spec }) => spec), responses: model.responses };
  const edited = (key) => stored[key].map((spec) => ({ ...spec, ...earlier[key]?.find(({ name }) => name === spec.name) }));
  const specs = { factors: edited("factors"), responses: edited("responses") };
  const changes = (key) => specs[key].map((spec, at) => difference(stored[key][at], spec)).filter((spec) => Object.keys(spec).length > 1);
  const tested = ({ levels, low, high }) => levels?.join(", ") ?? `${number(low, 7)} to ${number(high, 7)}`;
  // Observations may be typed in, or be the rows of a dataset, whose columns a setting would override.
  const production = { dataset: earlier.dataset, setting: { ...(earlier.dataset && earlier.setting) } };
  const rowsFor = (kind) => (kind.takes.observations ? production.dataset : undefined);
  return {
    title: "Ranges and limits",
    covers: (kind) => ["dataset", "model_id", "factors", "responses", ...FITTING, ...(rowsFor(kind) ? ["observations"] : [])],
    setting: (kind) => rowsFor(kind) && production.setting,
    editor: (kind, changed) => [
      model.factors.map((factor, at) => specRow(withUnit(factor), tested(factor), factorFields(kind, specs.factors[at], factor, FITTING))),
      specs.responses.map((spec) => specRow(withUnit(spec), "response", responseFields(kind, spec, FITTING))),
      kind.takes.observations && productionEditor(production, changed),
    ],
    factors: () => model.factors,
    responses: () => model.responses,
    request: (kind) => ({ model_id: model.id, dataset: rowsFor(kind), factors: changes("factors"), responses: changes("responses") }),
  };
}

/** Null clears an option that the model stores. */
function difference(before, after) {
  const keys = Object.keys({ ...before, ...after }).filter((key) => key === "name" || before[key] !== after[key]);
  return Object.fromEntries(keys.map((key) => [key, after[key] ?? null]));
}

export async function planPage({ query }) {
  const [kinds, earlier] = await Promise.all([loadKinds(), earlierRequest(query)]);
  const offered = kinds.filter(({ takes }) => !takes.dataset && !takes.model_id);
  return [
    h("h1", "Plan an experiment"),
    h("p.hint", "You get a run sheet. Make the runs, fill in what you measured, and drop the sheet back here."),
    requestForm(offered, planSource(earlier.request), earlier),
  ];
}

function planSource({ factors = [{}, {}], responses = [{}] }) {
  const named = (specs) => specs.filter(({ name }) => name);
  return {
    title: "What will you vary, and what will you measure?",
    covers: () => ["factors", "responses"],
    editor: (_, changed) => [h("div", { oninput: changed }, specList(factors, "factor", plannedFactor)), specList(responses, "response", plannedResponse)],
    factors: () => named(factors),
    request: () => ({ factors, responses: named(responses) }),
  };
}

function specList(specs, what, fields) {
  const list = h("div");
  function row(spec) {
    const drop = () => {
      specs.splice(specs.indexOf(spec), 1);
      element.remove();
    };
    const element = h("div.planned", { role: "group", "aria-label": what }, h(`div.${what}-fields`, fields(spec), button("Remove", drop, "quiet")));
    return element;
  }
  function add() {
    specs.push({});
    list.appendChild(row(specs.at(-1))).querySelector("input").focus();
  }
  return [fill(list, specs.map(row)), h("p.hint", button(`Add a ${what}`, add, "quiet"))];
}

function plannedFactor(spec) {
  const range = h("div.range");
  const numeric = (label, key, required) => labelled(label, numberInput(spec, key, { required }));
  const chosen = { kind: spec.role === "mixture" ? "mixture" : spec.type };
  function show() {
    const [isCategorical, isComponent] = [chosen.kind === "categorical", chosen.kind === "mixture"];
    Object.assign(spec, isComponent ? { role: "mixture", type: undefined } : { role: undefined, type: chosen.kind });
    for (const key of isCategorical ? ["low", "high", "step"] : ["levels"]) delete spec[key];
    const levels = () => labelled("Levels", listInput(spec, "levels", String, { required: true, placeholder: "A, B, C" }));
    fill(range, isCategorical ? levels() : [numeric("Low", "low", !isComponent), numeric("High", "high", !isComponent), numeric("Machine step", "step")]);
  }
  show();
  const types = [[undefined, "Number"], ["integer", "Count"], ["categorical", "Choice"], ["mixture", "Part of a mixture"]];
  const name = labelled("Factor", textInput(spec, "name", { required: true }));
  return [name, labelled("Unit", textInput(spec, "unit")), labelled("Kind", select(chosen, "kind", types, show)), range];
}

function plannedResponse(spec) {
  return [labelled("Response", textInput(spec, "name")), labelled("Unit", textInput(spec, "unit"))];
}
