import { get, remove } from "./api.js";
import { attempt, button, card, errorBox, h, withCode } from "./dom.js";
import { labelled, parsedInput, select } from "./fields.js";
import { count, moment, readLabel, words } from "./format.js";
import { loadKinds, question } from "./kinds.js";

export const tags = (labels) => Object.entries(labels).map(([key, value]) => h("span.tag", `${key}: ${value}`));

export const datasetNames = new Map();

/** One call names the latest datasets, which are those that most analyses in a list are of. */
export async function learnDatasetNames() {
  for (const { id, name } of (await get("v1/datasets?limit=100")).items) datasetNames.set(id, name);
}

const listOf = (entry) => (records) => h("ul.entries", records.map((record) => h("li", entry(record))));
export const [analysisList, studyList] = [listOf(analysisEntry), listOf(studyEntry)];

function studyEntry({ id, name, labels, updated_at }) {
  return h("div", h("a", { href: `#/studies/${id}` }, name), tags(labels), h("time", moment(updated_at)));
}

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
    h("a", { href: `#/datasets/${id}` }, name),
    tags(labels),
    h("time", moment(created_at)),
    h("p.hint", `${count(row_count, "row")}, ${count(column_count, "column")}`),
  );
}

const LISTS = [
  {
    title: "Studies",
    path: "v1/studies",
    entry: studyEntry,
    warning: ({ name }) => `Delete the study “${name}” for good? Its datasets and results stay.`,
  },
  {
    title: "Analyses",
    path: "v1/analyses",
    entry: analysisEntry,
    warning: ({ kind, created_at }) => `Delete the result “${question(kind)}” of ${moment(created_at)} for good?`,
  },
  {
    title: "Datasets",
    path: "v1/datasets",
    entry: datasetEntry,
    warning: ({ name, row_count }) => `Delete the dataset “${name}” with ${count(row_count, "row")} for good? A study that uses it will have no data.`,
  },
];

async function pagedList({ title, path, entry, warning }, filter) {
  const [list, box] = [h("ul.entries"), errorBox()];
  let cursor;
  function item(record) {
    const erase = attempt(box, async () => {
      if (!confirm(warning(record))) return;
      await remove([path, record.kind, record.id].filter(Boolean).join("/"));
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
  return card(title, list.hasChildNodes() ? [list, box, more] : h("p.hint", "None found."));
}

/** The filter is part of the address, so that Back returns to it. */
export async function historyPage({ query }) {
  const filter = Object.fromEntries([...query].filter(([key]) => key === "kind" || key === "label"));
  const [kinds] = await Promise.all([loadKinds(), learnDatasetNames()]);
  const lists = await Promise.all(LISTS.filter(({ title }) => !filter.kind || title === "Analyses").map((list) => pagedList(list, filter)));
  function search(event) {
    event.preventDefault();
    location.hash = `#/history?${new URLSearchParams(filter)}`;
  }
  const choices = [[undefined, "All"], ...kinds.map(({ name }) => [name, question(name)])];
  const label = parsedInput(filter, "label", (tag) => tag.replace(":", ": "), (text) => readLabel(text).join(":"), { placeholder: "line: 3" });
  const form = h("form.inline", { onsubmit: search }, labelled("Question", select(filter, "kind", choices, () => form.requestSubmit())), labelled("Label", label), h("button", "Search"));
  return [h("h1", "History"), form, lists];
}
