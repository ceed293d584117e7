// Each control edits `holder[key]` in place; an empty control leaves the key out.

import { h } from "./dom.js";

function store(holder, key, value) {
  if (value === undefined) delete holder[key];
  else holder[key] = value;
}

export function labelled(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint.replaceAll("`", "")));
}

export function numberInput(holder, key, attributes = {}) {
  const oninput = ({ target }) => store(holder, key, target.value === "" ? undefined : target.valueAsNumber);
  return h("input", { type: "number", step: "any", value: holder[key], oninput, ...attributes });
}

export function textInput(holder, key, attributes = {}) {
  return parsedInput(holder, key, String, String, attributes);
}

/** `read` turns the text into a value, or throws to say what is wrong with it. */
export function parsedInput(holder, key, write, read, attributes = {}) {
  function oninput({ target }) {
    try {
      store(holder, key, target.value.trim() ? read(target.value) : undefined);
      target.setCustomValidity("");
    } catch (error) {
      target.setCustomValidity(error.message);
    }
  }
  return h("input", { value: holder[key] == null ? "" : write(holder[key]), oninput, ...attributes });
}

export function listInput(holder, key, readItem, attributes) {
  const read = (text) => text.split(",").map((item) => item.trim()).filter(Boolean).map(readItem);
  return parsedInput(holder, key, (items) => items.join(", "), read, attributes);
}

/** `choices` are pairs of a value and its label. */
export function select(holder, key, choices, changed, attributes = {}) {
  function onchange({ target }) {
    store(holder, key, choices[target.selectedIndex][0]);
    changed?.();
  }
  const options = choices.map(([value, label]) => h("option", { selected: value === holder[key] }, label));
  return h("select", { onchange, ...attributes }, options);
}

export function checkboxes(holder, key, values, labelOf) {
  const boxes = values.map((value) => h("input", { type: "checkbox", checked: holder[key]?.includes(value) }));
  function onchange() {
    const chosen = values.filter((_, at) => boxes[at].checked);
    store(holder, key, chosen.length ? chosen : undefined);
  }
  return h("div.checks", { onchange }, boxes.map((box, at) => h("label", box, labelOf(values[at]))));
}
