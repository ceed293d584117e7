import { get, remove } from "./api.js";
import { attempt, button, card, errorBox, fill, h, withCode } from "./dom.js";
import { labelled, select, textInput } from "./fields.js";
import { count, moment, words } from "./format.js";
import { loadKinds, question } from "./kinds.js";

export const tags = (labels) => Object.entries(labels).map(([key, value]) => h("span.tag", `${key}: ${value}`));

export const datasetNames = new Map();

/** One call names the latest datasets, which are those that most analyses in a list are of. */
export async function learnDatasetNames() {
  for (const { id, name } of (await get("v1/datasets?limit=100")).items) datasetNames.set(id, name);
}

export const analysisList = (analyses) => h("ul.entries", analyses.map((analysis) => h("li", analysisEntry(analysis))));

function analysisEntry({ kind, id, status, summary, error, labels, created_at, dataset_id }) {
  return h(
    "div",
    h("a", { href: `#/analyses/${kind}/${id}` }, question(kind)),
    datasetNames.get(dataset_id) && h("span.tag", datasetNames.get(dataset_id)),
    status !== "succeeded" && h(`span.tag.${status}`, words(status)),
    tags(labels),
    h("time", moment(created_at)),
    h("p.hint", withCode(summary ?? error?.detail ?? "")),
  );
}

function datasetEntry({ id, name, row_count, column_count, labels, created_at }) {
  return h(
    "div",
    h("a", { href: `#/datasets/${id}` }, name ?? "Unnamed dataset"),
    tags(labels),
    h("time", moment(created_at)),
    h("p.hint", `${count(row_count, "row")}, ${count(column_count, "column")}`),
  );
}

async function pagedList(path, filter, entry, addressOf) {
  const [list, box] = [h("ul.entries"), errorBox()];
  let cursor;
  function item(record) {
    const erase = attempt(box, async () => {
      if (!confirm("Delete this for good?")) return;
      await remove(addressOf(record));
      element.remove();
    });
    const element = h("li", entry(record), button("Delete", erase, "quiet"));
    return element;
  }
  async function load() {
    const { items, next } = await get(`${path}?${new URLSearchParams({ limit: 15, ...filter, ...(cursor && { cursor }) })}`);
    list.append(...items.map(item));
    cursor = next;
    more.hidden = !next;
  }
  const more = button("Show older", attempt(box, load));
  await load();
  return list.hasChildNodes() ? [list, box, more] : h("p.hint", "None found.");
}

export async function historyPage() {
  const [filter, lists, box] = [{}, h("div"), errorBox()];
  async function search() {
    const { kind, ...byLabel } = filter;
    const [analyses, datasets] = await Promise.all([
      pagedList("v1/analyses", filter, analysisEntry, (analysis) => `v1/analyses/${analysis.kind}/${analysis.id}`),
      pagedList("v1/datasets", byLabel, datasetEntry, (dataset) => `v1/datasets/${dataset.id}`),
    ]);
    fill(lists, card("Analyses", analyses), card("Datasets", datasets));
  }
  const [kinds] = await Promise.all([loadKinds(), learnDatasetNames().then(search)]);
  const choices = [[undefined, "All"], ...kinds.map(({ name }) => [name, question(name)])];
  const form = h(
    "form.inline",
    { onsubmit: attempt(box, search) },
    labelled("Question", select(filter, "kind", choices, () => form.requestSubmit())),
    labelled("Label", textInput(filter, "label", { placeholder: "line:3", pattern: ".+:.*" })),
    h("button", "Search"),
  );
  return [h("h1", "History"), form, box, lists];
}
