import { blobUrl, download, get, post } from "./api.js";
import { curlPanel } from "./curl.js";
import { attempt, button, card, errorBox, fill, h, noticeList, withCode } from "./dom.js";
import { moment, words } from "./format.js";
import { datasetNames, learnDatasetNames, tags } from "./history-page.js";
import { loadKinds, question } from "./kinds.js";
import { profiler } from "./profiler.js";

const isUnfinished = ({ status }) => status === "queued" || status === "running";

export async function analysisPage({ parts: [kind, id], signal }) {
  const path = `v1/analyses/${kind}/${id}`;
  const [analysis] = await Promise.all([get(path), learnDatasetNames()]);
  const [body, actions] = [h("div"), h("div.actions")];
  const showEnd = async (ended) => fill(body, await outcome(ended, path, actions, signal));
  if (isUnfinished(analysis)) fill(body, progressCard(analysis, path, signal, showEnd));
  else await showEnd(analysis);
  const about = h("p.hint", [datasetNames.get(analysis.dataset_id), moment(analysis.created_at)].filter(Boolean).join(" · "), " ", tags(analysis.labels));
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

async function outcome(analysis, path, actions, signal) {
  const { kind, id, request, result } = analysis;
  const source = request.model_id ? `models/${request.model_id}` : request.dataset ? `datasets/${request.dataset}` : "plan";
  const change = h("a.button", { href: `#/${source}?from=${kind}/${id}` }, "Change and run again");
  if (!result) {
    fill(actions, change);
    return card(words(analysis.status), h("p.error", withCode(analysis.error?.detail ?? "This analysis was cancelled.")));
  }
  const box = errorBox();
  const report = blobUrl(`${path}/report`);
  signal.addEventListener("abort", () => report.then(URL.revokeObjectURL, () => {}));
  const save = (label, route, name) => button(label, attempt(box, () => download(`${path}/${route}`, name)));
  fill(
    actions,
    button("Open report", attempt(box, async () => open(await blobUrl(`${path}/report`))), "primary"),
    save("Save report", "report", `${kind}-report.html`),
    save("Tables as XLSX", "tables.xlsx", `${kind}.xlsx`),
    change,
  );
  const caveats = analysis.notices.filter(({ message }) => !result.summary.includes(message));
  const answer = h("section.card", h("p.answer", withCode(result.summary)), noticeList("Before you act on this", caveats));
  const cards = [await modelCards(analysis).catch((error) => card("Profiler", h("p.hint", error.message))), evidence(report, signal)];
  // Runs to make are the answer itself, so they come before the profiler.
  return [box, answer, result.runs ? cards.reverse() : cards];
}

/** A result names its model, or else one for each response. */
async function modelCards({ result, request, provenance }) {
  const ofResponses = (result.responses ?? []).map((response) => response.model_id).filter(Boolean);
  const ids = result.model_id ? [result.model_id] : provenance.model_id ? [provenance.model_id] : ofResponses;
  const [kinds, ...models] = await Promise.all([loadKinds(), ...ids.map((id) => get(`v1/models/${id}`))]);
  const processes = models.filter((model) => model.type === "process");
  const answer = result.best ?? result.points?.[result.compromise] ?? result;
  const start = { ...request.setting, ...answer.setting };
  return Promise.all(processes.map((model) => profilerCard(model, start, result.ranges, kinds)));
}

async function profilerCard(model, start, ranges, kinds) {
  const { element, setting, reset } = await profiler(model, start, ranges);
  const follow = (kind) => () => {
    location.hash = `#/models/${model.id}?${new URLSearchParams({ kind, setting: JSON.stringify(setting()) })}`;
  };
  const steps = kinds.filter((kind) => kind.takes.model_id).map(({ name }) => button(question(name), follow(name)));
  return h(
    "section.card",
    h("div.heading", h("h2", "Profiler"), h("p.hint", "Drag a factor to see what the next part would measure."), button("Reset", reset, "quiet")),
    element,
    h("div.actions.next", h("span.hint", "Ask next:"), steps, button("Run a line", () => (location.hash = `#/lines?model=${model.id}`))),
  );
}

/** The report's own charts and tables, in a frame that can reach neither this page nor the key. */
function evidence(report, signal) {
  const frame = h("iframe", { title: "Charts and tables", sandbox: "allow-scripts allow-downloads" });
  const holder = h("section.card", h("p.hint", "Drawing the charts…"));
  function resize({ source, data }) {
    if (source === frame.contentWindow) frame.style.height = `${Number(data.reportHeight)}px`;
  }
  addEventListener("message", resize, { signal });
  report.then(
    (src) => fill(holder, Object.assign(frame, { src })),
    (error) => fill(holder, h("p.error", error.message)),
  );
  return holder;
}
