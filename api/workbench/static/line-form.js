import { get, put } from "./api.js";
import { constraintEditor } from "./constraints.js";
import { attempt, card, errorBox, fill, h, noticeList, table } from "./dom.js";
import { labelled, numberInput, textInput } from "./fields.js";
import { count, withUnit } from "./format.js";
import { isCovariate } from "./line-page.js";

// What a request says about the search, as opposed to the fit.
const CARRIED = ["name", "low", "high", "step", "levels", "fixed", "sd", "lower", "upper", "goal", "target", "weight", "shape"];

const sameName = (one, other) => one.trim().toLowerCase() === other.trim().toLowerCase();

/** A new line starts with the ranges, limits and constraints of the request that it is made from. */
export function lineFormAddress(model, { factors, responses, constraints, region, objective }) {
  const carried = (specs) => specs?.map((spec) => Object.fromEntries(Object.entries(spec).filter(([key]) => CARRIED.includes(key))));
  const settings = JSON.stringify({ factors: carried(factors), responses: carried(responses), constraints, region, objective });
  return `#/lines?${new URLSearchParams({ model: model.id, settings })}`;
}

export async function allLines(cursor) {
  const { items, next } = await get(`v1/lines?${new URLSearchParams({ limit: 1000, ...(cursor && { cursor }) })}`);
  return next ? [...items, ...(await allLines(next))] : items;
}

/** Makes a line on this model. An existing line's name brings in its settings, and moves it. */
export async function lineForm(modelId, name, suggested) {
  const [model, lines] = await Promise.all([get(`v1/models/${encodeURIComponent(modelId)}`), allLines()]);
  const [chosen, fields, outcome, box, submit] = [{ name }, h("div"), h("div"), errorBox(), h("button.primary")];
  let [existing, settings] = [undefined, undefined];
  async function choose() {
    const found = lines.find((line) => line.name === chosen.name);
    if (settings && found === existing) return;
    settings = editable(model, found ? (await get(`v1/lines/${found.name}`)).settings : suggested);
    existing = found;
    const moving = existing && existing.model_id !== model.id;
    fill(submit, moving ? "Move the line to this model" : existing ? "Save" : "Make the line");
    fill(fields, existing && h("p.hint", `This line exists. It keeps its ${count(existing.part_count, "part")}.`), settingFields(model, settings));
  }
  async function save() {
    // A name that was entered just now may be another line's, whose settings must be seen first.
    if (lines.find((line) => line.name === chosen.name) !== existing) return choose();
    const line = await put(`v1/lines/${chosen.name}`, { ...stated(settings), model_id: model.id });
    const address = `#/lines/${line.name}`;
    if (line.notices.length) fill(outcome, noticeList("Saved, but note", line.notices), h("a.button", { href: address }, "Go to the line"));
    else location.hash = address;
  }
  await choose();
  const naming = { required: true, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,99}", list: "line-names", placeholder: "line-3" };
  const form = h(
    "form",
    { onsubmit: attempt(box, save) },
    h("div.line-name", { oninput: () => choose().catch((error) => fill(box, error.message)) }, labelled("Name", textInput(chosen, "name", naming), "Letters, digits, dots and dashes.")),
    h("datalist", { id: "line-names" }, lines.map((line) => h("option", { value: line.name }))),
    fields,
    h("div.actions.run", submit),
  );
  return [h("h1", "Run a line on this model"), card("The line", form, box, outcome)];
}

/** With an entry for each of the model's factors and responses, for the controls to edit. */
function editable(model, settings) {
  const entries = (specs, given = []) => specs.map(({ name }) => ({ ...given.find((each) => sameName(each.name, name)), name }));
  const moves = Object.entries(settings.max_move ?? {}).flatMap(([given, most]) => model.factors.filter(({ name }) => sameName(given, name)).map(({ name }) => [name, most]));
  return {
    ...settings,
    factors: entries(model.factors, settings.factors ?? []),
    responses: entries(model.responses, settings.responses ?? []),
    constraints: structuredClone(settings.constraints ?? []),
    ownConstraints: settings.constraints != null,
    max_move: Object.fromEntries(moves),
  };
}

/** An empty list would lift the model's constraints, so it is sent only where the line had a list of its own. */
function stated({ factors, responses, constraints, ownConstraints, ...others }) {
  const filled = (entries) => entries.filter((entry) => Object.keys(entry).length > 1);
  return { ...others, ...((ownConstraints || constraints.length > 0) && { constraints }), factors: filled(factors), responses: filled(responses) };
}

function settingFields(model, settings) {
  const input = (spec, holder, key, label, usual = spec[key]) => numberInput(holder, key, { placeholder: usual, "aria-label": `${label} of ${spec.name}` });
  const factorRow = (factor, at) => {
    const own = settings.factors[at];
    if (factor.levels || isCovariate(factor)) return [];
    const range = [input(factor, own, "low", "Lowest"), input(factor, own, "high", "Highest"), input(factor, own, "step", "Step")];
    return [[withUnit(factor), ...range, input(factor, settings.max_move, factor.name, "Largest move", "any")]];
  };
  const responseRow = (response, at) => [withUnit(response), input(response, settings.responses[at], "lower", "Lower limit"), input(response, settings.responses[at], "upper", "Upper limit")];
  const fixed = settings.factors.filter((factor) => factor.fixed != null).map((factor) => `${factor.name} stays at ${factor.fixed}. `);
  return [
    table(["Factor", "Lowest", "Highest", "Step", "Largest move"], model.factors.flatMap(factorRow)),
    constraintEditor(settings, () => model.factors.filter((factor) => !isCovariate(factor))),
    table(["Response", "Lower limit", "Upper limit"], model.responses.map(responseRow)),
    h("div.line-name", labelled("Least chance of a good part (%)", numberInput(settings, "min_probability", { scale: 100 }), "An alarm is raised when no setting reaches it.")),
    h("p.hint", fixed, settings.objective && `The objective is ${settings.objective.type.replaceAll("_", " ")}.`),
  ];
}
