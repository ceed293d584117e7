// The few things most users say of a factor or a response; the rest is one click away.

import { disclosure, h } from "./dom.js";
import { labelled, numberInput, select } from "./fields.js";
import { number } from "./format.js";
import { resolve } from "./kinds.js";
import { optionFields } from "./options.js";

const GOALS = [[undefined, "Within limits"], ["maximize", "Maximize"], ["minimize", "Minimize"], ["target", "Hit target"]];

export const itemSchema = (kind, key) => resolve(resolve(kind.takes[key]).items);

/** Without the options that this kind does not take. */
export function takenBy(schema, spec) {
  return Object.fromEntries(Object.entries(spec).filter(([key]) => key in schema.properties));
}

export function factorFields(kind, spec, tested, hidden = []) {
  const numeric = (label, key, placeholder) => [key, labelled(label, numberInput(spec, key, { placeholder }))];
  const main = [
    numeric("Search from", "low", number(tested.low, 7)),
    numeric("to", "high", number(tested.high, 7)),
    numeric("Machine step", "step", "any"),
    numeric("Wander (sd)", "sd", "none"),
  ];
  const shown = tested.low == null ? [] : main.filter(([key]) => key === "sd" || kind.takes.region);
  return fields("factor-fields", itemSchema(kind, "factors"), spec, shown, [...main.map(([key]) => key), ...hidden]);
}

export function responseFields(kind, spec, hidden = []) {
  const numeric = (label, key) => [key, labelled(label, numberInput(spec, key))];
  const goal = ["goal", labelled("Goal", select(spec, "goal", GOALS))];
  const shown = [goal, numeric("Lower limit", "lower"), numeric("Target", "target"), numeric("Upper limit", "upper")];
  return fields("response-fields", itemSchema(kind, "responses"), spec, shown, ["columns", ...hidden]);
}

function fields(style, schema, spec, main, hidden) {
  const isRest = (key) => key !== "name" && !hidden.includes(key) && !main.some(([own]) => own === key);
  return h(
    `div.${style}`,
    main.filter(([key]) => key in schema.properties).map(([, field]) => field),
    Object.keys(schema.properties).some(isRest) && disclosure("More", () => optionFields(schema, spec, isRest)),
  );
}

export function specRow(name, about, ...controls) {
  const title = h("div", h("strong", name), h("p.hint", about));
  return h(controls.length > 1 ? "div.column" : "div.column.fixed-role", { role: "group", "aria-label": name }, title, controls);
}
