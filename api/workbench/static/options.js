// Controls for any option, from its schema: a new option needs no change here.

import { button, fill, h } from "./dom.js";
import { checkboxes, labelled, listInput, numberInput, parsedInput, select, textInput } from "./fields.js";
import { number, readNumber, tidy, withUnit } from "./format.js";
import { resolve } from "./kinds.js";
import { choiceOf, hintOf, isPercentage, labelOf } from "./wording.js";

/** `factors` are needed for options that hold a value for each factor. */
export function optionFields(schema, holder, wanted = () => true, factors = []) {
  const entries = Object.entries(schema.properties).filter(([key, option]) => wanted(key) && !("const" in option));
  const field = ([key, option]) => optionField(resolve(option), holder, key, schema.required?.includes(key), factors);
  return h("div.options", entries.map(field));
}

/** A copy without the groups and lists that nothing was set in. An empty `group` says that there are no lots. */
export function pruned(request) {
  const isGroup = (value) => value?.constructor === Object;
  const isFilled = (value) => !(isGroup(value) || Array.isArray(value)) || Object.keys(value).length > 0;
  if (Array.isArray(request)) return request.map(pruned).filter(isFilled);
  if (!isGroup(request)) return request;
  const entries = Object.entries(request).map(([key, value]) => [key, pruned(value)]);
  return Object.fromEntries(entries.filter(([key, value]) => value !== undefined && (key === "group" || isFilled(value))));
}

/** Whether `holder` sets any of these options, which must then be in view. */
export const setsAny = (holder, wanted) => Object.keys(pruned(holder)).some(wanted);

function optionField(option, holder, key, required, factors) {
  const [fields, hint] = [nestedFields(option, holder, key, factors), hintOf(key, option)];
  if (fields) return h("fieldset", h("legend", labelOf(key)), hint && h("p.hint", hint), fields);
  return labelled(labelOf(key) + (isPercentage(key) ? " (%)" : ""), control(option, holder, key, required), hint);
}

/** For an option that takes more than one control; otherwise nothing. */
function nestedFields(option, holder, key, factors) {
  if (option.discriminator) return variantFields(option, holder, key);
  if (option.properties) return optionFields({ ...option, required: [] }, (holder[key] ??= {}), undefined, factors);
  if (option.additionalProperties) return factorValues((holder[key] ??= {}), factors, isNumeric(option.additionalProperties));
  const item = option.items ? resolve(option.items) : {};
  if (item.enum) return checkboxes(holder, key, item.enum, choiceOf);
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

/** One factor's value: a level, or a number. */
export function valueInput(holder, key, { type, levels }, attributes) {
  if (levels?.length) return select(holder, key, [[undefined, attributes.placeholder || ""], ...levels.map((level) => [level, level])], null, attributes);
  return (type === "categorical" ? textInput : numberInput)(holder, key, attributes);
}

export function factorValues(values, factors, numbersOnly, needed) {
  function input(factor) {
    const { name, low, high, role } = factor;
    const placeholder = !numbersOnly && low != null && `${number(low, 7)} to ${number(high, 7)}`;
    return valueInput(values, name, factor, { required: needed && role !== "covariate", placeholder });
  }
  const shown = factors.filter(({ type }) => !numbersOnly || type !== "categorical");
  return h("div.options", shown.map((factor) => labelled(withUnit(factor), input(factor))));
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
  const choices = [[undefined, "Default"], ...Object.keys(mapping).map((name) => [name, choiceOf(name)])];
  return [labelled(labelOf(tag), select(chosen, tag, choices, changed)), fields];
}

function control(option, holder, key, required) {
  const choices = option.type === "boolean" ? [true, false] : option.enum;
  if (choices) {
    const unset = [undefined, option.default == null ? "Default" : `Default (${choiceOf(option.default)})`];
    return select(holder, key, [unset, ...choices.map((value) => [value, choiceOf(value)])]);
  }
  const example = option.examples?.[0];
  const placeholder = (write) => (option.default != null ? write(option.default) : example != null && `e.g. ${write(example)}`);
  if (isNumeric(option)) {
    const scale = isPercentage(key) ? 100 : 1;
    // Nobody wants under 1% of good parts, so 0.9 is a share typed out of habit.
    const min = key === "min_probability" ? 0.01 : option.minimum;
    const bounds = { min, max: option.maximum ?? option.exclusiveMaximum, step: option.type === "integer" && 1, scale };
    return numberInput(holder, key, { ...bounds, required, placeholder: placeholder((value) => String(tidy(value * scale))) });
  }
  if (option.type === "string") return textInput(holder, key, { required, placeholder: placeholder(String) });
  const item = option.items ? resolve(option.items) : {};
  if (isNumeric(item)) return listInput(holder, key, readNumber, { required, placeholder: placeholder((items) => items.join("; ")) });
  if (item.type === "string") return listInput(holder, key, String, { required, placeholder: "names, with commas between" });
  if (item.items) return rowsInput(holder, key, isNumeric(resolve(item.items)));
  return parsedInput(holder, key, JSON.stringify, JSON.parse, { required, placeholder: placeholder(JSON.stringify) });
}

/** A matrix of numbers, or terms that multiply factors. */
function rowsInput(holder, key, numeric) {
  const [between, within, readItem] = numeric ? [";", " ", readNumber] : [",", "*", String];
  const parts = (text, mark) => text.split(mark).map((part) => part.trim()).filter(Boolean);
  const read = (text) => parts(text, between).map((row) => parts(row, within).map(readItem));
  return parsedInput(holder, key, (rows) => rows.map((row) => row.join(within)).join(`${between} `), read);
}

const isNumeric = ({ type }) => type === "number" || type === "integer";
