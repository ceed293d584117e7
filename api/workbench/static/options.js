// Controls for any option, from its schema: a new option needs no change here.

import { button, fill, h } from "./dom.js";
import { checkboxes, labelled, listInput, numberInput, parsedInput, select, textInput } from "./fields.js";
import { number, withUnit, words } from "./format.js";
import { resolve } from "./kinds.js";

/** `factors` are needed for options that hold a value for each factor. */
export function optionFields(schema, holder, wanted = () => true, factors = []) {
  const entries = Object.entries(schema.properties).filter(([key, option]) => wanted(key) && !("const" in option));
  const field = ([key, option]) => optionField(resolve(option), holder, key, schema.required?.includes(key), factors);
  return h("div.options", entries.map(field));
}

/** A copy without the groups and lists that nothing was set in. */
export function pruned(request) {
  const isGroup = (value) => value?.constructor === Object;
  const isFilled = (value) => !(isGroup(value) || Array.isArray(value)) || Object.keys(value).length > 0;
  if (Array.isArray(request)) return request.map(pruned).filter(isFilled);
  if (!isGroup(request)) return request;
  const entries = Object.entries(request).map(([key, value]) => [key, pruned(value)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined && isFilled(value)));
}

function optionField(option, holder, key, required, factors) {
  const fields = nestedFields(option, holder, key, factors);
  return fields ? group(key, option, fields) : labelled(words(key), control(option, holder, key, required), option.description);
}

/** For an option that takes more than one control; otherwise nothing. */
function nestedFields(option, holder, key, factors) {
  if (option.discriminator) return variantFields(option, holder, key);
  if (option.properties) return optionFields({ ...option, required: [] }, (holder[key] ??= {}), undefined, factors);
  if (option.additionalProperties && factors.length) return factorValues((holder[key] ??= {}), factors, isNumeric(option.additionalProperties));
  const item = option.items ? resolve(option.items) : {};
  if (item.enum) return checkboxes(holder, key, item.enum, words);
  return (item.discriminator || item.properties) && repeatedFields(item, holder, key, factors);
}

function repeatedFields(item, holder, key, factors) {
  const list = h("div");
  function change(items) {
    if (items.length) holder[key] = items;
    else delete holder[key];
    const without = (at) => () => change(items.filter((_, other) => other !== at));
    const entries = items.map((_, at) => h("div.repeated", nestedFields(item, items, at, factors), button("Remove", without(at), "quiet")));
    fill(list, entries, button("Add one", () => change([...items, {}]), "quiet"));
  }
  change(holder[key] ?? []);
  return list;
}

export function factorValues(values, factors, numbersOnly, needed) {
  for (const name of Object.keys(values)) if (!factors.some((factor) => factor.name === name)) delete values[name];
  function input({ name, type, levels, low, high, role }) {
    const required = needed && role !== "covariate";
    if (levels) return select(values, name, [[undefined, ""], ...levels.map((level) => [level, level])], null, { required });
    if (type === "categorical") return textInput(values, name, { required });
    return numberInput(values, name, { required, placeholder: !numbersOnly && low != null && `${number(low, 7)} to ${number(high, 7)}` });
  }
  const shown = factors.filter(({ type }) => !numbersOnly || type !== "categorical");
  return h("div.options", shown.map((factor) => labelled(withUnit(factor), input(factor))));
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
  if (option.items?.type === "string") return listInput(holder, key, String, { required, placeholder: "names, with commas between" });
  return parsedInput(holder, key, JSON.stringify, JSON.parse, { required, placeholder: placeholder(JSON.stringify) || "JSON" });
}

const isNumeric = ({ type }) => type === "number" || type === "integer";

function readNumber(text) {
  if (!Number.isFinite(Number(text))) throw new Error(`'${text}' is not a number. Put commas between the numbers.`);
  return Number(text);
}
