import { blobUrl, download, get, post, send } from "./api.js";
import { curlPanel } from "./curl.js";
import { attempt, button, card, errorBox, fill, h, withCode } from "./dom.js";
import { moment, words } from "./format.js";
import { exportLinks } from "./export-links.js";
import { datasetNames, learnDatasetNames, tags } from "./history-page.js";
import { isUnfinished, loadKinds, question } from "./kinds.js";
import { goOn, holdingCard, runSheetCard, tradeOffPicker } from "./next-steps.js";
import { lineFormAddress } from "./line-form.js";
import { profiler } from "./profiler.js";
import { evidence, opening } from "./report-view.js";
import { studyFrom } from "./study-request.js";
import { addressOf, nameOf, newStudy, studyHolding } from "./study.js";

export async function analysisPage({ parts: [kind, id], signal }) {
  const path = `v1/analyses/${kind}/${id}`;
  const [analysis, holder] = await Promise.all([get(path), studyHolding({ analysis: id }), learnDatasetNames()]);
  // The model that a program asked may have been deleted, and the result is shown all the same.
  const study = holder ?? (await studyFrom(kind, analysis.request).catch(() => newStudy()));
  const [body, actions] = [h("div"), h("div.actions")];
  const showEnd = async (ended) => fill(body, await outcome(ended, study, path, actions, signal));
  if (isUnfinished(analysis)) fill(body, progressCard(analysis, path, signal, showEnd));
  else await showEnd(analysis);
  const dataName = [datasetNames.get(analysis.dataset_id)].find((name) => name !== holder?.definition.name);
  const about = h("p.hint", holder && [h("a", { href: addressOf(study) }, nameOf(study.definition)), " · "], [dataName, moment(analysis.created_at)].filter(Boolean).join(" · "), " ", tags(analysis.labels));
  return [
    h("div.heading", h("div", h("h1", question(kind)), about), actions),
    body,
    curlPanel(() => [kind, analysis.request]).element,
  ];
}

function progressCard(analysis, path, signal, ended) {
  const [bar, state, box] = [h("progress", { max: 1, "aria-label": "Progress" }), h("p", { role: "status" }), errorBox()];
  async function follow() {
    while (!signal.aborted && isUnfinished(analysis)) {
      bar.value = analysis.progress;
      fill(state, analysis.status === "queued" ? "Waiting for its turn" : `${Math.round(100 * analysis.progress)}% done`);
      analysis = await get(`${path}?wait=0.5`);
    }
    if (!signal.aborted) await ended(analysis);
  }
  follow().catch((error) => fill(box, error.message, " Reload this page to go on watching."));
  const cancel = button("Cancel", attempt(box, () => post(`${path}/cancel`)));
  return card("Working", bar, state, h("p.hint", "You can leave this page; the result will be in History."), cancel, box);
}

async function outcome(analysis, study, path, actions, signal) {
  const { kind, id, result } = analysis;
  const change = h("a.button", { href: `${addressOf(study)}?from=${kind}/${id}` }, "Change and run again");
  if (!result) {
    fill(actions, change);
    return card(words(analysis.status), h("p.error", withCode(analysis.error?.detail ?? "This analysis was cancelled.")));
  }
  const box = errorBox();
  const report = send(`${path}/report`).then((response) => response.blob());
  const save = (label, route, name) => button(label, attempt(box, () => download(`${path}/${route}`, name)));
  fill(
    actions,
    button("Open report", attempt(box, async () => open(await blobUrl(`${path}/report`))), "primary"),
    save("Save report", "report", `${kind}-report.html`),
    save("Tables as XLSX", "tables.xlsx", `${kind}.xlsx`),
    change,
  );
  const answer = opening(report, result.summary);
  const next = [result.runs && runSheetCard(path, study, signal), result.removable?.length > 0 && result.significant.length > 0 && holdingCard(result, study)];
  const cards = [await modelCards(analysis, study).catch((error) => card("Profiler", h("p.hint", error.message))), evidence(report, signal)];
  // Runs to make are the answer itself, so they come before the profiler.
  return [box, answer, next, result.runs ? cards.reverse() : cards];
}

/** A result names its model, or else one for each response. */
async function modelCards({ result, request, provenance }, study) {
  const ofResponses = (result.responses ?? []).map((response) => response.model_id).filter(Boolean);
  const ids = result.model_id ? [result.model_id] : provenance.model_id ? [provenance.model_id] : ofResponses;
  const [kinds, ...models] = await Promise.all([loadKinds(), ...ids.map((id) => get(`v1/models/${id}`))]);
  const processes = models.filter((model) => model.type === "process");
  const answer = result.best ?? result.points?.[result.compromise] ?? result;
  const start = { ...request.setting, ...answer.setting };
  return Promise.all(processes.map((model) => profilerCard(model, start, { request, result }, kinds, study)));
}

async function profilerCard(model, start, { request, result }, kinds, study) {
  const { element, setting, reset, moveTo } = await profiler(model, start, result.ranges, request.constraints);
  const box = errorBox();
  const follow = (kind) => attempt(box, () => goOn(study, (definition) => askAt(definition, kind, setting())));
  const steps = kinds.filter((kind) => kind.takes.model_id).map(({ name }) => button(question(name), follow(name)));
  const panel = h(
    "section.card",
    h("div.heading", h("h2", "Profiler"), h("p.hint", "Drag a factor to see what the next part would measure."), button("Reset", reset, "quiet")),
    element,
    exportLinks(model),
    h("div.actions.next", h("span.hint", "Ask next:"), steps, button("Run a line", () => (location.hash = lineFormAddress(model, request)))),
    box,
  );
  return [result.points && tradeOffPicker(result, model, moveTo), panel];
}

/** Confirmation runs that were made at another setting say nothing of this one. */
function askAt(definition, kind, setting) {
  if (Object.entries(setting).some(([name, value]) => definition.setting?.[name] !== value)) delete definition.options.confirm?.observations;
  const held = Object.fromEntries(definition.factors.map(({ name, fixed }) => [name, fixed]));
  Object.assign(definition, { question: kind, setting: { ...held, ...setting } });
}
