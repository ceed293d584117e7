// Each control edits `holder[key]` in place; an empty control leaves the key out.

import { h } from "./dom.js";
import { readNumber, tidy } from "./format.js";

function store(holder, key, value) {
  if (value === undefined) delete holder[key];
  else holder[key] = value;
}

export function labelled(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint));
}

/** Text, because a browser's own number field drops a decimal comma and makes 221 of 22,1. `scale` is 100 for a percentage. */
export function numberInput(holder, key, { min = -Infinity, max = Infinity, step, scale = 1, ...attributes } = {}) {
  const write = (value) => String(scale === 1 ? value : tidy(value * scale));
  function read(text) {
    const value = scale === 1 ? readNumber(text) : tidy(readNumber(text.replace(/%\s*$/, "")) / scale);
    if (step === 1 && !Number.isInteger(value)) throw new Error("Give a whole number.");
    if (value < min) throw new Error(`Give ${write(min)} or more.`);
    if (value > max) throw new Error(`Give ${write(max)} or less.`);
    return value;
  }
  return parsedInput(holder, key, write, read, { inputmode: "decimal", ...attributes });
}

export function textInput(holder, key, attributes = {}) {
  return parsedInput(holder, key, String, (text) => text.trim(), attributes);
}

/** `read` turns the text into a value, or throws to say what is wrong with it. The value then stays as it was. */
export function parsedInput(holder, key, write, read, attributes = {}) {
  let accepted = holder[key];
  function oninput({ target }) {
    try {
      store(holder, key, target.value.trim() ? read(target.value) : undefined);
      target.setCustomValidity("");
    } catch (error) {
      store(holder, key, accepted);
      target.setCustomValidity(error.message);
    }
    target.title = target.validationMessage;
  }
  const input = h("input", { value: holder[key] == null ? "" : write(holder[key]), autocomplete: "off", oninput, ...attributes });
  input.addEventListener("change", () => (accepted = holder[key]));
  return input;
}

/** Semicolons part the items where there are any, so that an item may hold a comma. */
export function listInput(holder, key, readItem, attributes) {
  const read = (text) => text.split(text.includes(";") ? ";" : ",").map((item) => item.trim()).filter(Boolean).map(readItem);
  const write = (items) => (items.some((item) => String(item).includes(",")) ? `${items.join("; ")};` : items.join(", "));
  return parsedInput(holder, key, write, read, attributes);
}

/** `choices` are pairs of a value and its label. A value that is not among them is shown too, never hidden. */
export function select(holder, key, choices, changed, attributes = {}) {
  const now = holder[key];
  const all = now === undefined || choices.some(([value]) => value === now) ? choices : [...choices, [now, String(now)]];
  function onchange({ target }) {
    store(holder, key, all[target.selectedIndex][0]);
    changed?.();
  }
  const options = all.map(([value, label]) => h("option", { selected: value === now }, label));
  return h("select", { onchange, ...attributes }, options);
}

export function checkbox(holder, key, label, changed) {
  function onchange({ target }) {
    store(holder, key, target.checked || undefined);
    changed?.();
  }
  return h("label.check", h("input", { type: "checkbox", checked: holder[key], onchange }), label);
}

export function checkboxes(holder, key, values, labelOf) {
  const boxes = values.map((value) => h("input", { type: "checkbox", checked: holder[key]?.includes(value) }));
  function onchange() {
    const chosen = values.filter((_, at) => boxes[at].checked);
    store(holder, key, chosen.length ? chosen : undefined);
  }
  return h("div.checks", { onchange }, boxes.map((box, at) => h("label", box, labelOf(values[at]))));
}
