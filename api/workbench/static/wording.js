// The API's names in an engineer's words. An option that is not listed shows its own name and description.

import { words } from "./format.js";

/** By option: its label, and a hint where the API's description would not do. */
const OPTIONS = new Map(
  Object.entries({
    alpha: ["Axial distance", "Central composite: in half-ranges."],
    as_number: ["Read as numbers"],
    as_text: ["Read as labels"],
    axial: ["Axial runs", "Central composite. Face centred and inscribed stay within the ranges."],
    balance: ["Making up for rare failures"],
    between: ["Responses to trade"],
    charset: ["Encoding"],
    coefficients: ["Factors"],
    compare_models: ["Also try these methods", "Each gives its own best setting, side by side."],
    compare_objectives: ["Also try these aims", "Each gives its own best setting, side by side."],
    confidence: ["Confidence"],
    contain: ["Must include this setting"],
    copies: ["Rows seen before"],
    cost: ["Cost matrix", "A row and a column for each response. Put semicolons between rows and spaces between numbers."],
    count: ["How many"],
    dataset: ["Data"],
    date_order: ["Dates"],
    decimal: ["Decimal mark"],
    design: ["The plan", "Leave these empty to have a plan chosen for your factors."],
    draws: ["Parts to simulate"],
    drift: ["Drift over time", "Whether the process may drift from row to row. By default the data decide."],
    effect_size: ["Smallest effect to find"],
    exclude: ["Columns not used"],
    exclude_rows: ["Rows left out"],
    fail: ["Failing value"],
    failure_change: ["Change in failures to find", "For a pass/fail response. By default as large as the failures expected."],
    failure_rate: ["Failures expected", "For a pass/fail response. By default 10%."],
    false_alarm_rate: ["False alarms allowed", "The share of good parts that may be flagged when the catch rate is stated."],
    false_discovery_rate: ["False findings allowed", "Among the measurements that are reported."],
    fixed: ["Hold at"],
    group: ["Lot or group"],
    h2: ["Squared kernel width"],
    header_row: ["Row of names"],
    keep: ["Keep as possible causes"],
    lower: ["Lower limit"],
    lssvr: ["Model for the lack-of-fit test", ""],
    max_features: ["Measurements in the model"],
    max_missing: ["Most missing cells"],
    maximum: ["Greatest possible value", "A physical bound, not a limit. By default it is found."],
    measured_settings: ["Settings are readings"],
    min_probability: ["Least share of good parts", ""],
    min_widths: ["Narrowest range you can hold", ""],
    minimum: ["Least possible value", "A physical bound, not a limit. By default it is found."],
    model: ["Model", "By default several kinds of surface are weighed by how well they predict."],
    model_id: ["Model"],
    objective: ["Aim", "By default: the most good parts where every response has a limit, else the best compromise of the goals."],
    observations: ["What the confirmation runs measured"],
    order: ["Effects to estimate"],
    out_of: ["Out of"],
    path: ["the path of steepest ascent"],
    prior: ["Intervals for several responses", "The joint ones are wider."],
    randomize: ["Random order", "Within each block and whole plot."],
    reduce: ["Drop terms above this p-value"],
    region: ["Where to search", ""],
    resolution: ["Resolution"],
    rule: ["Rule", ""],
    runs: ["Most runs"],
    sd: ["Wander (sd)"],
    seed: ["Random seed"],
    shape: ["Strictness"],
    significance: ["Risk of a false alarm"],
    spread: ["Scatter", "By default it is modelled where the data show that it varies."],
    step: ["Machine step"],
    terms: ["Terms", "With commas between them, and * between the factors of one: time, time*heat."],
    time: ["Time order"],
    total: ["Mixture total", "What the parts of the mixture add up to. By default 1."],
    trade_off: ["What to trade", "By default the responses' goals; with one response, loss against good parts."],
    transform: ["Scale", "By default the data decide."],
    upper: ["Upper limit"],
    variance_ratio: ["Variance between over within whole plots"],
    weight: ["Importance"],
    whole_plots: ["Whole plots", "How often the hard-to-change factors are set. By default, enough to test them."],
  }),
);

const CHOICES = new Map(
  Object.entries({
    auto: "Automatic",
    bk_lasso: "BK-Lasso",
    bk_lasso_refit: "BK-Lasso, refitted",
    bma: "Average of likely polynomials",
    box: "Anywhere within the ranges",
    box_behnken: "Box-Behnken",
    box_cox: "Box-Cox power",
    conformance: "Most good parts",
    d_optimal: "D-optimal",
    desirability: "Best compromise of the goals",
    dual_response: "On target with least scatter",
    encompassing: "Encompassing test",
    evidence: "Weight of evidence",
    i_optimal: "I-optimal",
    independent: "Each on its own",
    interactions: "Main effects and interactions",
    jeffreys: "Joint",
    k_split_lasso: "K-split Lasso",
    lack_of_fit: "Lack-of-fit tests (needs repeats)",
    loss: "Least expected loss",
    loss_conformance: "Loss against good parts",
    lssvr: "Support vectors (LS-SVR)",
    mrr1: "Polynomial and smoother mixed (MRR1)",
    mrr2: "Polynomial with smoothed residuals (MRR2)",
    pass_fail: "Pass or fail",
    plackett_burman: "Plackett-Burman",
    rbf: "Radial basis functions",
    sd: "Standard deviation",
    smote: "Synthetic failures (SMOTE)",
    sphere: "The ball inside the ranges",
    sqrt: "Square root",
    svm: "Support vectors",
    t_test: "t test",
    tested: "Where runs were made",
    zscore: "z-scores",
  }),
);

/** The API holds these as shares of 1. */
const PERCENTAGES = ["confidence", "failure_change", "failure_rate", "false_alarm_rate", "false_discovery_rate", "max_missing", "min_probability", "significance", "validation_effort"];

export const isPercentage = (key) => PERCENTAGES.includes(key);
export const labelOf = (key) => OPTIONS.get(key)?.[0] ?? words(key);
export const choiceOf = (value) => (typeof value === "boolean" ? (value ? "Yes" : "No") : (CHOICES.get(value) ?? words(String(value))));

export function hintOf(key, { description = "", enum: choices = [] }) {
  const hint = OPTIONS.get(key)?.[1] ?? description;
  return plainly(hint.replace(/`(\w+)`/g, (code, value) => (choices.includes(value) ? `“${choiceOf(value)}”` : code)));
}

/** What the API writes between backticks, as a form calls it. Null for a formula or other code. */
export function termOf(code) {
  const [, key, value] = code.match(/^(?:[a-z_]+\.)*([a-z][a-z_\d]*)(?:: (\w+))?$/) ?? [];
  if (!key) return null;
  return `“${OPTIONS.has(key) ? labelOf(key) : choiceOf(key)}${value ? `: ${choiceOf(value)}` : ""}”`;
}

export const plainly = (text) => text.replace(/`([^`]+)`/g, (_, code) => termOf(code) ?? code);

const SINGULAR = { factors: "Factor", responses: "Response", constraints: "Constraint", observations: "Run" };
const PLACE = /(?<=^|[.?] )([a-z_]+)(?:\[(\d+)\])?((?:\.\w+|\[\d+\])*): /g;

/** A refusal of `request`, with "factors[0].step" as "Factor 'time', Machine step". */
export function explained(detail, request) {
  function place(_, list, index, rest) {
    const name = request[list]?.[index]?.name;
    const item = index === undefined ? labelOf(list) : `${SINGULAR[list] ?? labelOf(list)} ${name ? `'${name}'` : Number(index) + 1}`;
    const field = rest.match(/[a-z_]\w*(?=[^.]*$)/)?.[0];
    return `${item}${field ? `, ${labelOf(field)}` : ""}: `;
  }
  return detail
    .replace(PLACE, place)
    .replace(/\b(\w+ '[^']*'): \1/g, "$1")
    .replaceAll("Field required", "fill this in")
    .replaceAll("Input should be", "this must be");
}
