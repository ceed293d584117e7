// What a study makes of a dataset: a run sheet's plan, or else the roles that its columns suggest.

import { remove } from "./api.js";
import { withUnit } from "./format.js";
import { addressOf, named, newStudy, renameFactor, save, studyHolding, withoutNulls, withSources } from "./study.js";
import { latest, upload } from "./upload.js";

const MOST_FACTORS = 100;
const MOST_RESPONSES = 50;
const WIDEST_EXPERIMENT = 30;
const SHORTEST_LOG = 50;
const DEFAULTS = { weight: 1, shape: 1, hard_to_change: false };

/** A described factor or response as someone would have typed it. */
export const asTyped = (spec) => Object.fromEntries(Object.entries(withoutNulls(spec)).filter(([key, value]) => DEFAULTS[key] !== value));

export const specOf = ({ name, unit, limits }, isResponse) => withoutNulls({ name, unit, ...(isResponse && limits) });

/** Makes `dataset` the study's data, from its first row. */
export function adopt(definition, dataset) {
  const { columns } = dataset;
  Object.assign(definition, { dataset: dataset.id, model_id: undefined, exclude_rows: undefined });
  for (const key of ["factors", "responses"]) definition[key] = named(definition[key]);
  if (dataset.plan) followPlan(definition, dataset.plan.definition);
  matchNames(definition, columns);
  const isTaken = ({ name }) => [...definition.factors, ...definition.responses].some((spec) => spec.name === name);
  const [factors, responses] = ["factor", "response"].map((role) => columns.filter((column) => column.role === role && !isTaken(column)));
  // An empty column is a response only in a run sheet that has not been filled in yet.
  const filled = responses.filter(({ missing }) => missing < dataset.row_count);
  const measured = filled.length ? filled : responses;
  if (!definition.factors.length && factors.length <= MOST_FACTORS) definition.factors = factors.map((column) => specOf(column));
  if (!definition.responses.length) definition.responses = measured.slice(0, MOST_RESPONSES).map((column) => specOf(column, true));
  definition.block ??= columns.find(({ role }) => role === "block")?.name;
  suggestOutcome(definition, columns);
  const onlyVerdicts = measured.every(({ type }) => type === "text") && dataset.row_count >= SHORTEST_LOG;
  const isLog = !dataset.plan && factors.length > 0 && (factors.length > WIDEST_EXPERIMENT || onlyVerdicts);
  if (isLog) definition.time ??= columns.find(({ type, missing }) => type === "time" && !missing)?.name;
  if (!definition.question || definition.question === "design") definition.question = isLog ? "ctq" : "optimize";
}

/** What the study says of a factor or response is newer than the sheet, and so comes first. */
function followPlan(definition, plan) {
  for (const key of ["factors", "responses"]) {
    for (const planned of plan[key].map(asTyped)) {
      const own = definition[key].find(({ name }) => name === planned.name);
      if (!own) definition[key].push(planned);
      else if (planned.out_of) own.out_of ??= planned.out_of;
    }
  }
  if (!definition.constraints.length) definition.constraints = withoutNulls(plan.constraints);
  for (const key of ["block", "group"]) definition[key] ??= plan[key] ?? undefined;
}

/** A later plan may bring blocks or whole plots to data that had none. They count if every row has one. */
function followLaterPlan(definition, { plan, columns }, parent) {
  const isNew = (name) => columns.some((column) => column.name === name && !column.missing) && !parent.columns.some((column) => column.name === name && column.low < column.high);
  for (const key of ["block", "group"]) if ([plan.definition[key]].flat().every(isNew)) definition[key] ??= plan.definition[key];
}

/** A sheet that was typed by hand may write "Time (min)" for "time". */
function matchNames(definition, columns) {
  const key = (name) => name.trim().toLowerCase();
  for (const spec of [...definition.factors, ...definition.responses]) {
    if (spec.formula || spec.columns || columns.some(({ name }) => name === spec.name)) continue;
    const column = columns.find(({ name }) => [spec.name, withUnit(spec)].map(key).includes(key(name)));
    if (!column) continue;
    renameFactor(definition, spec.name, column.name);
    spec.name = column.name;
  }
}

function suggestOutcome(definition, columns) {
  if (columns.some(({ name }) => name === definition.outcome?.name)) return;
  const responses = columns.filter(({ role }) => role === "response");
  const isVerdict = ({ levels, low, high }) => levels?.length === 2 || (low === 0 && high === 1);
  definition.outcome = { name: (responses.findLast(isVerdict) ?? responses.at(-1) ?? columns.at(-1)).name };
  // The analysis finds the time and the lots among the columns that it is left.
  const isIdle = ({ name, role, type }) => role === "bookkeeping" && type !== "time" && !/lot|batch/i.test(name);
  definition.exclude = columns.filter(isIdle).map(({ name }) => name);
}

/** For `fileTaker`: the file becomes the study's data, or with `adding` goes below what it has. */
export function intoStudy(study, adding, taken) {
  const parent = adding && study.data;
  const { exclude_rows } = study.definition;
  async function take(dataset) {
    if (!parent) adopt(study.definition, withoutNulls(dataset));
    else Object.assign(study.definition, { dataset: dataset.id, exclude_rows });
    if (parent && dataset.plan) followLaterPlan(study.definition, dataset, parent);
    if (parent && ["design", "next-runs"].includes(study.definition.question)) study.definition.question = "optimize";
    // The page says why a study cannot be saved yet, and this tab keeps it meanwhile.
    await save(study).catch(() => {});
    taken();
  }
  return parent ? { to: `v1/datasets/${parent.id}/rows`, name: (file) => grownName(parent.name, file.name), taken: take } : { taken: take };
}

/** "runs.csv + more.csv", then "runs.csv + 2 files, last again.csv". */
function grownName(earlier, added) {
  const [, first, count] = earlier.match(/^(.*?)(?: \+ (?:(\d+) files, last )?.*)?$/s);
  const files = first === earlier ? 1 : Number(count ?? 1) + 1;
  return `${first.slice(0, 100)} + ${files > 1 ? `${files} files, last ` : ""}${added.slice(0, 70)}`;
}

export const open = (study) => () => (location.hash = addressOf(study));

/** A file from nowhere starts a study, unless it is the run sheet of one. */
export async function startStudy(dataset, definition = {}) {
  const planner = dataset.plan?.analysis_id && (await studyHolding({ analysis: dataset.plan.analysis_id }));
  const study = planner ? await withSources(planner) : newStudy({ name: dataset.name, ...definition });
  return study.data ? addInstead(dataset, study, open(study)) : intoStudy(study, false, open(study)).taken(dataset);
}

/** The file that has just become `dataset` goes below the study's data instead. */
async function addInstead(dataset, study, taken) {
  const { file, how } = latest;
  await upload(file, { ...intoStudy(study, true, taken), options: how.options });
  return remove(`v1/datasets/${dataset.id}`);
}

/** For `fileTaker`: parts that were made later, which are checked but never fitted. A run sheet still holds runs. */
export function asProduction(study, taken) {
  function take(dataset) {
    if (dataset.plan && study.data) return addInstead(dataset, study, taken);
    study.definition.production = dataset.id;
    return taken();
  }
  return { taken: take };
}
