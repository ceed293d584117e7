// Limits on a weighted sum of factors, which every plan and search of the study keeps to.

import { button, fill, h } from "./dom.js";
import { labelled, numberInput } from "./fields.js";
import { number } from "./format.js";

/** `factorsNow` gives the factors, which may have been named since the editor was made. */
export function constraintEditor({ constraints }, factorsNow) {
  const list = h("div");
  function row(constraint) {
    const numeric = factorsNow().filter(({ type }) => type !== "categorical").map(({ name }) => name);
    const coefficients = (constraint.coefficients ??= {});
    const drop = () => [constraints.splice(constraints.indexOf(constraint), 1), show()];
    // A weight stays in view even when its column is no longer a factor.
    const weights = [...new Set([...numeric, ...Object.keys(coefficients)])].map((name) => labelled(`× ${name}`, numberInput(coefficients, name, { placeholder: "0" })));
    const end = (label, key) => labelled(label, numberInput(constraint, key));
    return h("div.constraint", { role: "group", "aria-label": "constraint" }, weights, h("span.hint", "adds up to"), end("At least", "lower"), end("At most", "upper"), button("Remove", drop, "quiet"));
  }
  function show() {
    const add = button("Add a constraint between factors", () => [constraints.push({}), show()], "quiet");
    fill(list, constraints.length > 0 && h("h3", "Constraints"), constraints.map(row), h("p.hint", add));
  }
  show();
  return list;
}

/** The first of `constraints` that `setting` breaks, in words. The slack allows for rounding in what is shown. */
export function brokenConstraint(constraints, setting) {
  for (const { coefficients, lower, upper } of constraints) {
    const terms = Object.entries(coefficients).filter(([, weight]) => weight);
    const parts = terms.map(([name, weight]) => weight * setting[name]);
    const [sum, slack] = [parts.reduce((total, part) => total + part, 0), 1e-4 * Math.max(...parts.map(Math.abs))];
    const limit = sum < (lower ?? -Infinity) - slack ? `at least ${number(lower, 7)}` : sum > (upper ?? Infinity) + slack && `at most ${number(upper, 7)}`;
    if (limit) return `${terms.map(([name, weight]) => (weight === 1 ? name : `${number(weight, 7)} × ${name}`)).join(" + ")} must be ${limit}`;
  }
}
