// A study's page: its data, the question, everything that the request will hold, and the results so far.

import { get } from "./api.js";
import { dataCard } from "./data-card.js";
import { attempt, button, card, errorBox, fill, h } from "./dom.js";
import { textInput } from "./fields.js";
import { analysisList } from "./history-page.js";
import { loadKinds } from "./kinds.js";
import { requestForm } from "./request-form.js";
import { adopt } from "./study-data.js";
import { askAgain, changedSince, restore, studyFrom } from "./study-request.js";
import { addressOf, keep, loadStudy, nameOf, newStudy, save, stored, studyHolding, withoutNulls, withSources } from "./study.js";
import { labelOf, plainly } from "./wording.js";

const QUIET_MILLISECONDS = 800;
const MOST_RESULTS = 30;

export const planPage = (visit) => shown(newStudy({ factors: [{}, {}], responses: [{}], question: "design" }), visit);

export const studyPage = async (visit) => shown(await loadStudy(visit.parts[0]), visit);

export async function datasetPage(visit) {
  const dataset = await get(`v1/datasets/${visit.parts[0]}`);
  const holder = await studyHolding({ dataset: dataset.id });
  if (holder?.definition.dataset === dataset.id) return shown(holder, visit);
  // Earlier rows of a study open beside it, with what it knows.
  const study = newStudy({ ...holder?.definition, name: dataset.name });
  adopt(study.definition, withoutNulls(dataset));
  return shown(study, visit);
}

export async function modelPage(visit) {
  const { parts, query } = visit;
  const request = { model_id: decodeURIComponent(parts[0]), setting: JSON.parse(query.get("setting")) };
  return shown(await studyFrom(query.get("kind") ?? "optimize", request), visit);
}

async function shown(study, { query, signal }) {
  const from = query.get("from")?.split("/").map(encodeURIComponent).join("/");
  const [kinds, earlier, results] = await Promise.all([
    loadKinds(),
    from && get(`v1/analyses/${from}`),
    study.id && get(`v1/studies/${study.id}/analyses?limit=${MOST_RESULTS}`),
    withSources(study),
  ]);
  const earlierKind = earlier && kinds.find(({ name }) => name === earlier.kind);
  if (earlier) askAgain(study.definition, earlierKind, earlier.request);

  const [title, state, banner, body] = [h("h1"), h("p.hint.saved", { role: "status" }), h("div"), h("div")];
  const { edited, settle } = autosave(study, state, signal);
  let visit;
  async function draw() {
    visit?.abort();
    visit = new AbortController();
    const within = AbortSignal.any([signal, visit.signal]);
    const reload = () => withSources(study).then(draw).then(edited);
    fill(body, await dataCard(study, reload, within), requestForm(study, offered(kinds, study), within));
    fill(title, nameOf(study.definition));
  }
  await draw();
  if (earlier && study.id) fill(banner, changeNotice(study, earlierKind, earlier.request, () => withSources(study).then(draw).then(() => fill(banner))));
  if (query.has("ask")) body.querySelector("#request").classList.add("start-here");
  settle();

  function changed() {
    fill(title, nameOf(study.definition));
    edited();
  }
  const heading = h("div.heading", h("div.actions", title, nameEditor(study.definition)), state);
  const history = results?.items.length > 0 && card("Plans and results of this study", analysisList(results.items));
  return h("div", { oninput: changed, onchange: changed, onclick: changed }, heading, banner, body, history);
}

function offered(kinds, { data, model }) {
  if (data) return kinds;
  return kinds.filter(({ takes }) => (model ? takes.model_id : !takes.dataset && !takes.model_id));
}

function nameEditor(definition) {
  const input = textInput(definition, "name", { "aria-label": "Name of the study", maxlength: 200, hidden: true });
  function rename() {
    input.hidden = !input.hidden;
    input.focus();
  }
  return [input, button("Rename", rename, "quiet")];
}

/** `settle` marks the study as it was opened: only a change from there is stored. */
function autosave(study, state, signal) {
  let [timer, last] = [];
  const showAddress = () => signal.aborted || window.history.replaceState(null, "", addressOf(study));
  function flush() {
    timer = clearTimeout(timer);
    const said = (text, style) => (fill(state, text).className = `hint saved ${style}`);
    save(study).then(showAddress).then(() => said("Saved", ""), (error) => said(`Not saved yet. ${plainly(error.message)}`, "unsaved"));
  }
  function edited() {
    const now = JSON.stringify(stored(keep(study)));
    if (now === last) return;
    last = now;
    fill(state);
    clearTimeout(timer);
    timer = setTimeout(flush, QUIET_MILLISECONDS);
  }
  function settle() {
    showAddress();
    last = study.saved ?? JSON.stringify(stored(study));
    edited();
  }
  signal.addEventListener("abort", () => timer && flush());
  return { edited, settle };
}

/** The page shows the study as it is now, which need not be what an older result came from. */
function changeNotice(study, kind, request, restored) {
  const [keys, box] = [changedSince(study, kind, request), errorBox()];
  const goBack = attempt(box, () => {
    restore(study, kind, request, keys);
    return restored();
  });
  const what = keys.map((key) => labelOf(key).toLowerCase()).join(", ");
  return keys.length > 0 && h("div.caveats.changed", `Changed in this study since that result: ${what}. `, button("Go back to what it used", goBack, "quiet"), box);
}
