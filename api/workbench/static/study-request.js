// From a study to the whole request for one kind, and back.

import { get } from "./api.js";
import { loadKinds } from "./kinds.js";
import { pruned } from "./options.js";
import { isKindsOwn, isLeftOut, itemSchema } from "./spec-fields.js";
import { asTyped } from "./study-data.js";
import { named, newStudy, seenOf, withoutNulls } from "./study.js";

const ROWS = ["block", "group", "time", "drift", "exclude_rows"];
/** Every kind that takes one of these gets the study's. Its other options are its own. */
export const SHARED = ["dataset", "model_id", "factors", "responses", "constraints", "outcome", "exclude", "setting", "model", "prior", "region", "seed", "labels", ...ROWS];
/** Of a response, what only a fit can act on. */
export const FITTING = ["model", "transform", "spread", "type", "columns", "fail", "out_of", "resolution", "minimum", "maximum"];
/** A stored model would fill in its own where a request is silent. */
const UNSET_FACTOR = { low: null, high: null, levels: null, step: null, fixed: null, sd: null };
const UNSET_RESPONSE = { lower: null, upper: null, target: null, goal: null, weight: 1, shape: 1 };

const kept = (holder, wanted) => Object.fromEntries(Object.entries(holder).filter(([key]) => wanted(key)));

export const takesProduction = ({ name }) => name === "confirm" || name === "capability";
export const usesProduction = (study, kind) => takesProduction(kind) && Boolean(study.production);
export const lacksColumn = (dataset) => (factor) => !dataset.columns.some(({ name }) => name.toLowerCase() === factor.name.toLowerCase());

/** A kind that fits no model has no use for a formula. */
const isAsked = (study, kind, response) => (response.formula ? kind.takes.model || !kind.takes.dataset : !isLeftOut(study, kind, response));

/** Production rows are checked against a model, so that request needs the `modelId` of a fit to the study's data. */
export function requestOf(study, kind, modelId = study.definition.model_id) {
  const { definition } = study;
  const { takes } = kind;
  const request = kept({ ...definition.options[kind.name], ...kept(definition, (key) => SHARED.includes(key)) }, (key) => key in takes);
  for (const key of ["factors", "responses"].filter((each) => each in takes)) {
    const { properties } = itemSchema(kind, key);
    const specs = definition[key].filter((spec) => key === "factors" || isAsked(study, kind, spec));
    request[key] = specs.map((spec) => ({
      ...(key === "factors" && !takes.dataset && rangeInData(study, spec)),
      ...kept(spec, (option) => option in properties && !isKindsOwn(kind, option) && spec[option] !== undefined),
      ...definition.options[kind.name]?.[key]?.[`of ${spec.name}`],
    }));
  }
  const names = named(definition.factors).map(({ name }) => name);
  for (const key of ["setting", "contain", "min_widths"]) request[key] &&= kept(request[key], (name) => names.includes(name));
  if (takes.outcome) request.group = definition.group?.at(-1);
  if (!usesProduction(study, kind)) return pruned(modelId && takes.model_id ? ofModel(request, modelId) : request);
  const rows = { ...kept(request, (key) => !ROWS.includes(key) && key !== "observations"), dataset: study.production.id };
  if (!takes.model_id) return pruned(rows);
  const setting = kept(request.setting ?? {}, (name) => lacksColumn(study.production)({ name }));
  return pruned({ ...ofModel(rows, modelId ?? "ID OF THE FITTED MODEL"), dataset: rows.dataset, setting });
}

/** A plan reads no data, so its request must state what the form shows from them. */
function rangeInData(study, spec) {
  const seen = seenOf(study, spec);
  return spec.role !== "covariate" && spec.fixed === undefined && (seen.levels?.length > 0 || seen.low < seen.high) && withoutNulls(seen);
}

function ofModel(request, model_id) {
  return {
    ...kept(request, (key) => ![...ROWS, "dataset", "model", "compare_models"].includes(key)),
    model_id,
    factors: request.factors.map((spec) => ({ ...UNSET_FACTOR, ...pruned(kept(spec, (key) => key !== "type")) })),
    responses: request.responses.map((spec) => ({ ...UNSET_RESPONSE, ...pruned(kept(spec, (key) => !FITTING.includes(key))) })),
  };
}

/** Returns to the question of an earlier request, with that kind's own options. */
export function askAgain(definition, kind, request) {
  definition.question = kind.name;
  const own = (request.responses ?? []).map((spec) => [`of ${spec.name}`, kept(spec, (key) => isKindsOwn(kind, key))]);
  definition.options[kind.name] = withoutNulls({ ...kept(request, (key) => !SHARED.includes(key)), responses: Object.fromEntries(own) });
}

const isOfProduction = (request) => Boolean(request.model_id && request.dataset);

/** The shared options in which the study no longer says what `request` did. */
export function changedSince(study, kind, request) {
  if (usesProduction(study, kind) || isOfProduction(request)) return [];
  const sorted = (_, value) => (value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value);
  const now = requestOf(study, kind);
  return SHARED.filter((key) => JSON.stringify(now[key], sorted) !== JSON.stringify(request[key], sorted));
}

/** Sets these shared options as `request` had them. */
export function restore(study, kind, request, keys) {
  const [{ definition }, earlier] = [study, withoutNulls(request)];
  const unasked = definition.responses.filter((spec) => !isAsked(study, kind, spec) && !earlier.responses?.some(({ name }) => name === spec.name));
  for (const key of keys) definition[key] = earlier[key] ?? (["factors", "responses", "constraints"].includes(key) ? [] : undefined);
  if (typeof definition.group === "string") definition.group = [definition.group];
  if (keys.includes("responses")) definition.responses = [...definition.responses.map((spec) => kept(spec, (key) => !isKindsOwn(kind, key))), ...unasked];
}

/** A study of an analysis that a program asked for. A request to a model says only what differs from it. */
export async function studyFrom(kindName, request) {
  const kind = (await loadKinds()).find(({ name }) => name === kindName);
  const { definition } = newStudy();
  restore({ definition }, kind, request, SHARED);
  askAgain(definition, kind, request);
  if (!request.model_id) return newStudy(definition);
  const model = await get(`v1/models/${encodeURIComponent(request.model_id)}`);
  // A model describes its factors by what was tested, which is not something to send back.
  const stored = { factors: model.factors.map(({ low, high, levels, ...spec }) => spec), responses: model.responses };
  for (const [key, specs] of Object.entries(stored)) {
    const given = (name) => request[key]?.find((spec) => spec.name.toLowerCase() === name.toLowerCase());
    const added = definition[key].filter(({ name }) => !specs.some((spec) => spec.name.toLowerCase() === name.toLowerCase()));
    definition[key] = [...specs.map((spec) => asTyped({ ...spec, ...given(spec.name), name: spec.name })), ...added];
  }
  return newStudy({ ...definition, model_id: model.id, dataset: undefined, production: request.dataset ?? undefined });
}
