// The question, what it is asked of, and its options. A `source` is a dataset, a model or a plan: it has a
// `title`, an `editor` and a `request` for each kind, its `factors` and `responses`, and the options it `covers`.
// It may say which kinds it `suits`, and keep a `setting` apart from the one that carries over.

import { post } from "./api.js";
import { curlPanel } from "./curl.js";
import { attempt, card, disclosure, errorBox, fill, h } from "./dom.js";
import { labelled, parsedInput } from "./fields.js";
import { question } from "./kinds.js";
import { observationsEditor, settingEditor } from "./measurements.js";
import { optionFields, pruned } from "./options.js";

const OWN_EDITORS = { setting: settingEditor, observations: observationsEditor };
const PROMINENT = ["design", "min_probability", "count", "draws"];

export function requestForm(kinds, source, earlier) {
  let kind = kinds.find(({ name }) => name === earlier.kind) ?? kinds.find((each) => source.suits?.(each)) ?? kinds[0];
  const shared = { setting: {}, ...earlier.request };
  // Options of one name can mean different things to different kinds; only these carry over.
  const carried = () => ({ setting: source.setting?.(kind) ?? shared.setting, labels: shared.labels });
  const optionsByKind = new Map([[kind, structuredClone(shared)]]);
  const [purpose, roles, particulars, box] = [h("p.hint"), h("div"), h("div"), errorBox()];
  const isOption = (key) => key in kind.takes && !source.covers(kind).includes(key);

  function request() {
    const options = Object.entries({ ...optionsByKind.get(kind), ...carried() }).filter(([key]) => isOption(key));
    return pruned({ ...source.request(kind), ...Object.fromEntries(options) });
  }

  function showOptions() {
    const options = optionsByKind.get(kind);
    const isPlain = (key) => isOption(key) && !(key in OWN_EDITORS) && key !== "labels";
    const isProminent = (key) => PROMINENT.includes(key) || kind.schema.required?.includes(key);
    const own = Object.keys(OWN_EDITORS).filter(isOption);
    fill(
      particulars,
      own.map((key) => OWN_EDITORS[key](key in carried() ? carried() : options, source, kind.schema.required?.includes(key))),
      optionFields(kind.schema, options, (key) => isPlain(key) && isProminent(key), source.factors()),
      disclosure("More options", () => [optionFields(kind.schema, options, (key) => isPlain(key) && !isProminent(key), source.factors()), labelsField(shared)]),
    );
  }

  function choose(chosen) {
    kind = chosen;
    if (!optionsByKind.has(kind)) optionsByKind.set(kind, {});
    fill(purpose, kind.purpose.replaceAll("`", ""));
    fill(roles, source.editor(kind, showOptions));
    fill(box);
    showOptions();
  }

  const run = attempt(box, async () => {
    const { id } = await post(`v1/analyses/${kind.name}?wait=0.3`, request());
    location.hash = `#/analyses/${kind.name}/${id}`;
  });
  const curl = curlPanel(() => [kind.name, request()]);
  const choices = kinds.map((each) => h("label", h("input", { type: "radio", name: "kind", value: each.name, checked: each === kind, onchange: () => choose(each) }), question(each.name)));
  choose(kind);
  const form = h(
    "form",
    { onsubmit: run, oninput: curl.refresh, onchange: curl.refresh, onclick: curl.refresh },
    kinds.length > 1 && card("What do you want to know?", h("div.questions", { role: "radiogroup", "aria-label": "Question" }, choices), purpose),
    card(source.title, roles, particulars, box, h("p.run", h("button.primary", "Run"))),
    curl.element,
  );
  // The browser can point at a faulty field only if it is in view.
  form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
  return form;
}

function labelsField(holder) {
  const write = (labels) => Object.entries(labels).map((pair) => pair.join(":")).join(", ");
  const read = (text) => Object.fromEntries(text.split(",").filter((tag) => tag.trim()).map(readLabel));
  const input = parsedInput(holder, "labels", write, read, { placeholder: "line:3, lot:A7" });
  return h("div.options", labelled("Labels", input, "Your own tags, to find this again in History."));
}

function readLabel(tag) {
  const [, key, value] = tag.match(/^([^:]+):(.*)$/) ?? [];
  if (!key) throw new Error("Write each label as name:value.");
  return [key.trim(), value.trim()];
}
