// Each column of a study's data, with its role. The roles are read from the study's definition and written to it.

import { button, fill, h } from "./dom.js";
import { labelled, select, textInput } from "./fields.js";
import { number, withUnit } from "./format.js";
import { valueInput } from "./options.js";
import { factorFields, responseFields, specRow } from "./spec-fields.js";
import { FACTOR_ROLES, formulaEditor } from "./spec-lists.js";
import { specOf } from "./study-data.js";
import { isTypedIn, renameFactor } from "./study.js";

const MOST_SHOWN = 30;
const ROW_ROLES = [["time", "Time order"], ["group", "Lot or group"]];
const isFactor = (role) => ["factor", "mixture", "covariate"].includes(role);
const without = (names, name) => names?.filter((each) => each !== name);

/** The roles of columns that describe the rows, which every question shares. */
function rowRoles(definition) {
  return {
    of: (name) => (definition.time === name ? "time" : definition.group?.includes(name) ? "group" : undefined),
    give(name, role) {
      if (definition.time === name || role === "time") definition.time = role === "time" ? name : undefined;
      if (role === "group") definition.group = [...(definition.group ?? []), name];
      else if (definition.group?.includes(name)) definition.group = definition.group.length > 1 ? without(definition.group, name) : undefined;
    },
  };
}

function experimentRoles(study, kind, changed) {
  const { definition, data } = study;
  const { factors, responses } = definition;
  const rows = rowRoles(definition);
  const place = (spec) => data.columns.findIndex(({ name }) => name === spec.name) >>> 0;
  const factorNamed = (name) => factors.find((spec) => spec.name === name);
  const responseOver = (name) => responses.find((spec) => !("formula" in spec) && (spec.columns ?? [spec.name]).includes(name));
  // What was typed for a column comes back with its role.
  const earlier = new Map();

  function of(name) {
    const [factor, response] = [factorNamed(name), responseOver(name)];
    if (factor) return isFactor(factor.role) ? factor.role : "factor";
    if (response) return (response.columns ?? [name])[0] === name ? "response" : "replicate";
    if (responses.some(({ out_of }) => out_of === name)) return "out_of";
    return definition.block === name ? "block" : (rows.of(name) ?? "unused");
  }
  function withdraw(name) {
    const [factor, response] = [factorNamed(name), responseOver(name)];
    if (factor) earlier.set(`factor ${name}`, factors.splice(factors.indexOf(factor), 1)[0]);
    if (of(name) === "replicate") response.columns = response.columns.length > 2 || response.name !== response.columns[0] ? without(response.columns, name) : undefined;
    else if (response) earlier.set(`response ${name}`, { ...responses.splice(responses.indexOf(response), 1)[0], name, columns: undefined });
    for (const spec of responses) if (spec.out_of === name) delete spec.out_of;
    if (definition.block === name) delete definition.block;
  }
  function insert(specs, spec) {
    const next = specs.findIndex((other) => place(other) > place(spec));
    specs.splice(next < 0 ? specs.length : next, 0, spec);
  }
  function give(column, role) {
    const { name } = column;
    withdraw(name);
    rows.give(name, role);
    const above = responses.findLast((spec) => place({ name: spec.columns?.[0] ?? spec.name }) < place(column));
    if (isFactor(role)) insert(factors, { ...(earlier.get(`factor ${name}`) ?? specOf(column)), role: role === "factor" ? undefined : role });
    else if (role === "replicate" && above) above.columns = [...(above.columns ?? [above.name]), name];
    else if (role === "out_of" && above) Object.assign(above, { type: "pass_fail", out_of: name });
    else if (role === "response" || role === "replicate") insert(responses, earlier.get(`response ${name}`) ?? specOf(column, true));
    else if (role === "block") definition.block = name;
  }
  function fields({ name }, role, redraw) {
    if (isFactor(role)) return kind.takes.factors && factorFields(study, kind, factorNamed(name), changed);
    return role === "response" && responseFields(study, kind, responseOver(name), redraw);
  }
  const choices = [
    ...FACTOR_ROLES.map(([role, label]) => [role ?? "factor", label]),
    ...[["response", "Response"], ["replicate", "Replicate of above"], ["out_of", "Parts tested"], ["block", "Block"]],
    ...ROW_ROLES,
    ["unused", "Not used"],
  ];
  return { choices, isUsual: (role) => role === "factor" || role === "unused", of, give, fields };
}

function causeRoles({ definition }) {
  const rows = rowRoles(definition);
  const of = (name) => (definition.outcome?.name === name ? "outcome" : (rows.of(name) ?? (definition.exclude?.includes(name) ? "exclude" : "cause")));
  function give({ name }, role) {
    if (role === "group") delete definition.group;
    rows.give(name, role);
    if (role === "outcome" || definition.outcome?.name === name) definition.outcome = role === "outcome" ? { name } : undefined;
    definition.exclude = [...(without(definition.exclude, name) ?? []), ...(role === "exclude" ? [name] : [])];
  }
  const fail = ({ levels }) => labelled("Failing value", valueInput(definition.outcome, "fail", { type: "categorical", levels }, { placeholder: "as found" }));
  return {
    choices: [["cause", "Possible cause"], ["outcome", "Outcome"], ...ROW_ROLES, ["exclude", "Not used"]],
    isUsual: (role) => role === "cause",
    of,
    give,
    fields: (column, role) => role === "outcome" && h("div.response-fields", fail(column)),
  };
}

export function columnEditor(study, kind, changed) {
  const { columns } = study.data;
  const roles = (kind.takes.outcome ? causeRoles : experimentRoles)(study, kind, changed);
  const [list, search, shown] = [h("div"), {}, new Map()];

  /** One column's new role may take another's away. */
  function redraw() {
    for (const update of shown.values()) update();
    changed();
  }
  function row(column) {
    const [fields, chosen] = [h("div.role-fields"), {}];
    const choice = select(chosen, "role", roles.choices, () => [roles.give(column, chosen.role), redraw()]);
    let drawn;
    shown.set(column, () => {
      const role = roles.of(column.name);
      choice.selectedIndex = roles.choices.findIndex(([each]) => each === role);
      // A response's fields show which column it is out of, and that is a role too.
      const state = `${role} ${study.definition.responses.find(({ name }) => name === column.name)?.out_of}`;
      if (state !== drawn) fill(fields, roles.fields(column, role, redraw));
      drawn = state;
    });
    shown.get(column)();
    return specRow(withUnit(column), about(column), labelled("Role", choice), fields);
  }
  function show() {
    const found = columns.filter(({ name }) => name.toLowerCase().includes(search.text?.toLowerCase() ?? ""));
    // Of many columns, those with a role of their own come first; none of those is ever hidden.
    const isPlain = ({ name }) => roles.isUsual(roles.of(name)) && !study.definition.factors.some((spec) => spec.name === name && isTypedIn(spec));
    const [own, plain] = [found.filter((column) => !isPlain(column)), found.filter(isPlain)];
    const listed = found.length > MOST_SHOWN ? [...own, ...plain.slice(0, MOST_SHOWN / 3)] : found;
    shown.clear();
    fill(list, listed.map(row), found.length > listed.length && h("p.hint", `And ${found.length - listed.length} more columns. Search to change one of them.`));
  }
  show();
  return [
    columns.length > MOST_SHOWN && h("div.inline", { oninput: show }, labelled("Find a column", textInput(search, "text"))),
    list,
    !kind.takes.outcome && [absentRows(study, changed), kind.takes.model && formulaEditor(study, kind, changed)],
  ];
}

/** What the study names but the data lack. A request would be refused for it. */
function absentRows({ definition, data }, changed) {
  const has = (name) => data.columns.some((column) => column.name === name);
  const row = (name, drop) => {
    const element = specRow(name, "The data have no such column.", h("div.absent", button("Remove from the study", () => [drop(), element.remove(), changed()])));
    return element;
  };
  const dropper = (specs, spec) => () => [specs.splice(specs.indexOf(spec), 1), renameFactor(definition, spec.name)];
  const specs = ["factors", "responses"].flatMap((key) =>
    definition[key].filter((spec) => !("formula" in spec) && !(spec.columns ?? [spec.name]).every(has)).map((spec) => row(spec.name ?? "Unnamed", dropper(definition[key], spec))),
  );
  const singles = ["block", "time", "group"].filter((key) => ![definition[key] ?? []].flat().every(has));
  return [specs, singles.map((key) => row(String(definition[key]), () => delete definition[key]))];
}

function about({ type, low, high, missing, levels }) {
  const range = low == null ? (levels?.length && levels.length <= 6 ? levels.join(", ") : type) : `${number(low, 7)} to ${number(high, 7)}`;
  return missing ? `${range}, ${missing} missing` : range;
}
