// A study as the pages hold it. Every page edits its `definition` in place, and `save` sends that to the service.
// What the service has not accepted yet, such as a half-typed constraint, is kept by this tab.

import { get, post, put } from "./api.js";
import { mergedDefinition } from "./merge.js";
import { pruned } from "./options.js";
import { explained } from "./wording.js";

const DRAFT = "draft-";
const kept = (key) => JSON.parse(sessionStorage.getItem(`study:${key}`));
/** Saves go one at a time, and a page waits for them before it reads. */
let saving = Promise.resolve();

export const withoutNulls = (value) => JSON.parse(JSON.stringify(value, (_, member) => member ?? undefined));
export const addressOf = (study) => `#/studies/${study.id ?? study.key}`;
export const named = (specs) => specs.filter(({ name }) => name);
export const isTypedIn = (spec) => Object.keys(pruned(spec)).some((key) => key !== "name" && key !== "unit");

export function nameOf({ name, factors, responses }) {
  const list = (specs) => named(specs).map((spec) => spec.name).join(", ");
  return (name ?? ([list(responses), list(factors)].filter(Boolean).join(" by ") || "New study")).slice(0, 200);
}

function complete(definition) {
  const whole = { factors: [], responses: [], constraints: [], options: {}, ...definition };
  // A name that was only made up of the columns' names goes on following them.
  if (whole.name === nameOf({ ...whole, name: undefined })) delete whole.name;
  return whole;
}

/** It is stored by the service once it is changed or run. */
export function newStudy(definition = {}) {
  const study = { key: DRAFT + crypto.getRandomValues(new Uint32Array(2)).join(""), definition: complete(definition) };
  return keep(study);
}

export async function loadStudy(key) {
  await saving;
  const draft = key.startsWith(DRAFT) && (kept(key) ?? { definition: {} });
  if (draft && !draft.id) return { key, definition: complete(draft.definition) };
  const { id, revision, definition } = await get(`v1/studies/${draft.id ?? key}`);
  const study = { key: id, id, revision, definition: complete(withoutNulls(definition)) };
  study.saved = JSON.stringify(stored(study));
  const own = kept(id);
  if (own?.revision === revision) return { ...study, definition: complete(own.definition) };
  if (!own?.saved) return study;
  // It was changed elsewhere, and this tab may hold changes that were refused for that.
  const versions = [JSON.parse(own.saved), own.definition, study.definition].map((each) => complete(pruned(each)));
  return { ...study, definition: complete(mergedDefinition(...versions)) };
}

/** The latest study that a `dataset` or an `analysis` belongs to, if any. */
export async function studyHolding(member) {
  await saving;
  const { items } = await get(`v1/studies?${new URLSearchParams({ ...member, limit: 1 })}`);
  return items[0] && loadStudy(items[0].id);
}

/** Fetches what the definition names, as `data`, `production` and `model`. What has been deleted stays undefined. */
export async function withSources(study) {
  const { dataset, production, model_id } = study.definition;
  const unlessDeleted = (error) => (error.code?.endsWith("_not_found") ? undefined : Promise.reject(error));
  const fetched = (route, id) => id && get(`v1/${route}/${encodeURIComponent(id)}`).then(withoutNulls, unlessDeleted);
  [study.data, study.production, study.model] = await Promise.all([fetched("datasets", dataset), fetched("datasets", production), fetched("models", model_id)]);
  return study;
}

export function keep(study) {
  const { id, revision, saved, definition } = study;
  for (const key of [study.key, id].filter(Boolean)) sessionStorage.setItem(`study:${key}`, JSON.stringify({ id, revision, saved, definition }));
  return study;
}

export const stored = ({ definition }) => pruned({ ...definition, name: nameOf(definition) });

export function save(study) {
  keep(study);
  const done = saving.then(async () => {
    const body = stored(study);
    if (study.id && JSON.stringify(body) === study.saved) return;
    const sent = study.id ? put(`v1/studies/${study.id}?revision=${study.revision}`, body) : post("v1/studies", body);
    const { id, revision } = await sent.catch(inFormWords(body));
    keep(Object.assign(study, { id, revision, saved: JSON.stringify(body) }));
  });
  saving = done.catch(() => {});
  return done;
}

export const inFormWords = (request) => (error) => {
  if (error.code === "invalid_request") error.message = explained(error.message, request);
  if (error.code === "study_changed") error.message = "This study was changed elsewhere meanwhile. Reload the page to see those changes with yours.";
  throw error;
};

/** Whatever else names the factor follows it. Without `to`, it is forgotten there. */
export function renameFactor({ constraints, setting }, from, to) {
  for (const holder of [...constraints.map(({ coefficients }) => coefficients), setting]) {
    if (!holder || !Object.hasOwn(holder, from) || from === to) continue;
    if (to) holder[to] = holder[from];
    delete holder[from];
  }
}

/** The study's factors as far as anything is known of them: what it states, over what the data or the model show. */
export function knownFactors(study) {
  return named(study.definition.factors).map((spec) => ({ ...seenOf(study, spec), ...pruned(spec) }));
}

/** The type, range and levels that the runs had. */
export function seenOf({ data, model }, spec) {
  const { type, low, high, levels } = (data?.columns ?? model?.factors)?.find(({ name }) => name === spec.name) ?? {};
  const isChoice = spec.type ? spec.type === "categorical" : spec.levels || type === "text" || type === "categorical";
  return isChoice ? { type: "categorical", levels } : { low, high };
}

/** As stated, or else as its column shows. */
export function isVerdict({ data }, spec) {
  if (spec.type) return spec.type === "pass_fail";
  return Boolean(spec.fail || spec.out_of) || (!("formula" in spec) && data?.columns.find(({ name }) => name === spec.name)?.type === "text");
}
