// The question, and everything of the study that its request will hold.

import { get, post } from "./api.js";
import { columnEditor } from "./column-roles.js";
import { constraintEditor } from "./constraints.js";
import { curlPanel } from "./curl.js";
import { attempt, card, disclosure, errorBox, fill, h } from "./dom.js";
import { labelled, parsedInput, select } from "./fields.js";
import { readLabel } from "./format.js";
import { isUnfinished, question, resolve } from "./kinds.js";
import { observationsEditor, productionEditor, settingEditor } from "./measurements.js";
import { optionFields, setsAny } from "./options.js";
import { modelEditor, planEditor } from "./spec-lists.js";
import { requestOf, SHARED, takesProduction, usesProduction } from "./study-request.js";
import { addressOf, inFormWords, knownFactors, save } from "./study.js";
import { plainly } from "./wording.js";

const PROMINENT = ["min_probability", "confidence", "count", "draws"];
const SHARED_OPTIONS = ["model", "prior", "region", "drift", "seed"];
const OF_A_FIT = ["model", "drift", "compare_models"];

export function requestForm(study, kinds, signal) {
  const { definition } = study;
  let kind = kinds.find(({ name }) => name === definition.question) ?? kinds.find(({ name }) => name === "optimize") ?? kinds[0];
  const [title, purpose, roles, particulars, box] = [h("span"), h("p.hint"), h("div"), h("div"), errorBox()];

  function showParticulars() {
    const [{ takes }, factors, options] = [kind, knownFactors(study), (definition.options[kind.name] ??= {})];
    const isOffered = (key) => key in takes && !(study.model && OF_A_FIT.includes(key));
    const isOwn = (key) => isOffered(key) && !SHARED.includes(key) && key !== "observations" && key !== "design";
    const [isMore, isShared] = [(key) => isOwn(key) && !PROMINENT.includes(key), (key) => isOffered(key) && SHARED_OPTIONS.includes(key)];
    const plan = takes.design && planOptions(kind, (options.design ??= {}), definition);
    const more = () => [plan?.more(), optionFields(kind.schema, options, isMore, factors), optionFields(kind.schema, definition, isShared), studyOptions(study, kind)];
    const anySet = plan?.setsMore || setsAny(options, isMore) || setsAny(definition, (key) => isShared(key) || key === "labels") || definition.group?.length === 0;
    fill(
      particulars,
      takes.constraints && constraintEditor(definition, () => knownFactors(study)),
      takesProduction(kind) && productionEditor(study, kind, showParticulars),
      takes.setting && settingEditor(study, kind),
      takes.observations && !usesProduction(study, kind) && observationsEditor(study, options),
      plan?.main,
      optionFields(kind.schema, options, (key) => isOwn(key) && !isMore(key), factors),
      disclosure("More options", more, anySet),
    );
  }

  function choose(chosen) {
    kind = chosen;
    const editor = !kind.takes.dataset ? planEditor : study.data ? columnEditor : modelEditor;
    fill(title, kind.takes.dataset ? "Roles and limits" : "Plan an experiment");
    fill(purpose, plainly(kind.purpose));
    fill(roles, editor(study, kind, showParticulars));
    fill(box);
    showParticulars();
  }

  function submit(asked, wait, modelId) {
    const request = requestOf(study, asked, modelId);
    return post(`v1/analyses/${asked.name}?wait=${wait}&study=${study.id}`, request).catch(inFormWords(request));
  }
  async function fittedModel() {
    let fit = await submit(kinds.find(({ name }) => name === "fit"), 10);
    while (isUnfinished(fit)) fit = await get(`v1/analyses/fit/${fit.id}?wait=10`);
    if (!fit.result) throw new Error(fit.error?.detail ?? "The fit was cancelled.");
    return fit.result.model_id;
  }
  const run = attempt(box, async () => {
    const asked = kind;
    definition.question = asked.name;
    await save(study);
    const needsFit = usesProduction(study, asked) && asked.takes.model_id && !study.model;
    const { id } = await submit(asked, 0.3, needsFit ? await fittedModel() : undefined);
    if (signal.aborted) return;
    history.replaceState(null, "", addressOf(study));
    location.hash = `#/analyses/${asked.name}/${id}`;
  });

  const curl = curlPanel(() => [kind.name, requestOf(study, kind)]);
  const ask = (each) => () => [(definition.question = each.name), choose(each)];
  const choices = kinds.map((each) => h("label", h("input", { type: "radio", name: "kind", value: each.name, checked: each === kind, onchange: ask(each) }), question(each.name)));
  choose(kind);
  for (const type of ["input", "change", "click"]) addEventListener(type, curl.refresh, { signal });
  const form = h(
    "form",
    { id: "request", onsubmit: run },
    kinds.length > 1 && card("What do you want to know?", h("div.questions", { role: "radiogroup", "aria-label": "Question" }, choices), purpose),
    card(title, roles, particulars, box, h("p.run", h("button.primary", "Run"))),
    curl.element,
  );
  // The browser can point at a faulty field only if it is in view.
  form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
  return form;
}

/** The options of a plan that these factors and responses call for come first. */
function planOptions(kind, design, { factors, responses }) {
  const schema = resolve(kind.takes.design);
  const wanted = [
    ...["type", "runs", "order", "blocks"],
    ...(factors.some(({ role }) => role === "mixture") ? ["total"] : []),
    ...(factors.some(({ hard_to_change }) => hard_to_change) ? ["whole_plots"] : []),
    ...(responses.some(({ type }) => type === "pass_fail") ? ["failure_rate", "failure_change", "parts_per_run"] : []),
  ];
  const isMore = (key) => !wanted.includes(key);
  return {
    main: [h("h3", "Which plan?"), h("p.hint", "Leave these empty to have one chosen for your factors."), optionFields(schema, design, (key) => !isMore(key))],
    more: () => optionFields(schema, design, isMore),
    setsMore: setsAny(design, isMore),
  };
}

function studyOptions({ definition, data }, { takes }) {
  const write = (labels) => Object.entries(labels).map((pair) => pair.join(": ")).join(", ");
  const read = (text) => Object.fromEntries(text.split(",").filter((tag) => tag.trim()).map(readLabel));
  const labels = parsedInput(definition, "labels", write, read, { placeholder: "line: 3, lot: A7" });
  const lots = { none: definition.group?.length === 0 || undefined };
  const choice = select(lots, "none", [[undefined, "Look for them"], [true, "There are none"]], () => (definition.group = lots.none && []));
  const unstated = data && takes.drift && !definition.group?.length && labelled("Lots and set-ups", choice, "Rows that share an error count for less than independent runs.");
  return h("div.options", unstated, labelled("Labels", labels, "Your own tags, to find this again in History."));
}
