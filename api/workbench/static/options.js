// Controls for any option, from its schema: a new option needs no change here.

import { fill, h } from "./dom.js";
import { checkboxes, labelled, listInput, numberInput, parsedInput, select, textInput } from "./fields.js";
import { words } from "./format.js";
import { resolve } from "./kinds.js";

export function optionFields(schema, holder, wanted = () => true) {
  const entries = Object.entries(schema.properties).filter(([key, option]) => wanted(key) && !("const" in option));
  const needed = (key) => schema.required?.includes(key);
  return h("div.options", entries.map(([key, option]) => optionField(resolve(option), holder, key, needed(key))));
}

/** A copy without the groups that nothing was set in. */
export function pruned(request) {
  const isGroup = (value) => value?.constructor === Object;
  const isFilled = (value) => !isGroup(value) || Object.keys(value).length > 0;
  if (Array.isArray(request)) return request.map(pruned).filter(isFilled);
  if (!isGroup(request)) return request;
  const entries = Object.entries(request).map(([key, value]) => [key, pruned(value)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined && isFilled(value)));
}

function optionField(option, holder, key, required) {
  if (option.discriminator) return group(key, option, variantFields(option, holder, key));
  if (option.properties) return group(key, option, optionFields({ ...option, required: [] }, (holder[key] ??= {})));
  const choices = option.items && resolve(option.items).enum;
  if (choices) return group(key, option, checkboxes(holder, key, choices, words));
  return labelled(words(key), control(option, holder, key, required), option.description);
}

function group(key, { description }, content) {
  return h("fieldset", h("legend", words(key)), description && h("p.hint", description.replaceAll("`", "")), content);
}

function variantFields(option, holder, key) {
  const { propertyName: tag, mapping } = option.discriminator;
  const fields = h("div");
  const chosen = { [tag]: holder[key]?.[tag] };
  function show() {
    const variant = chosen[tag] && resolve({ $ref: mapping[chosen[tag]] });
    fill(fields, variant && optionFields(variant, holder[key]));
  }
  function changed() {
    holder[key] = { ...chosen };
    show();
  }
  show();
  const choices = [[undefined, "Default"], ...Object.keys(mapping).map((name) => [name, words(name)])];
  return [labelled(words(tag), select(chosen, tag, choices, changed)), fields];
}

function control(option, holder, key, required) {
  const choices = option.type === "boolean" ? [true, false] : option.enum;
  if (choices) {
    const label = (value) => (typeof value === "boolean" ? (value ? "Yes" : "No") : words(String(value)));
    const unset = [undefined, option.default == null ? "Default" : `Default (${label(option.default)})`];
    return select(holder, key, [unset, ...choices.map((value) => [value, label(value)])]);
  }
  const example = option.examples?.[0];
  const placeholder = (write) => (option.default != null ? write(option.default) : example != null && `e.g. ${write(example)}`);
  if (isNumeric(option)) {
    const bounds = { min: option.minimum, max: option.maximum, step: option.type === "integer" ? 1 : "any" };
    return numberInput(holder, key, { ...bounds, required, placeholder: placeholder(String) });
  }
  if (option.type === "string") return textInput(holder, key, { required, placeholder: placeholder(String) });
  if (option.items && isNumeric(resolve(option.items))) {
    return listInput(holder, key, readNumber, { required, placeholder: placeholder((items) => items.join(", ")) });
  }
  return parsedInput(holder, key, JSON.stringify, JSON.parse, { required, placeholder: placeholder(JSON.stringify) || "JSON" });
}

const isNumeric = ({ type }) => type === "number" || type === "integer";

function readNumber(text) {
  if (!Number.isFinite(Number(text))) throw new Error(`'${text}' is not a number. Put commas between the numbers.`);
  return Number(text);
}
