// A dataset as the source of a request: each column gets a role, starting from the one suggested.

import { fill, h } from "./dom.js";
import { labelled, select, textInput } from "./fields.js";
import { number, withUnit } from "./format.js";
import { factorFields, itemSchema, responseFields, specRow, takenBy } from "./spec-fields.js";

const MOST_SHOWN = 30;
const SINGLE = ["block", "outcome", "time", "group"];
const EXPERIMENT_ROLES = [["factor", "Factor"], ["response", "Response"], ["replicate", "Replicate of above"], ["block", "Block"], ["time", "Time order"], ["group", "Lot or group"], ["unused", "Not used"]];
const CAUSE_ROLES = [["cause", "Possible cause"], ["outcome", "Outcome"], ["time", "Time order"], ["group", "Lot or group"], ["exclude", "Not used"]];

export function columnRoles(dataset, earlier = {}) {
  const columns = dataset.columns.map((column) => {
    const unit = column.unit ? { unit: column.unit } : {};
    return { ...column, factor: { ...unit }, response: { ...unit }, outcome: {} };
  });
  suggest(columns, dataset.row_count);
  restore(columns, earlier);
  const having = (key, role) => columns.filter((column) => column[key] === role);
  const roleKey = (kind) => (kind.takes.outcome ? "causeRole" : "experimentRole");

  function responses() {
    const specs = [];
    for (const { name, experimentRole, response } of columns) {
      const last = specs.at(-1);
      if (experimentRole === "replicate" && last) last.columns = [...(last.columns ?? [last.name]), name];
      else if (experimentRole === "response" || experimentRole === "replicate") specs.push({ name, ...response });
    }
    return specs;
  }

  function request(kind) {
    const one = (role) => (kind.takes[role] ? having(roleKey(kind), role)[0]?.name : undefined);
    if (kind.takes.outcome) {
      const outcome = { name: one("outcome"), ...having("causeRole", "outcome")[0]?.outcome };
      const exclude = having("causeRole", "exclude").map(({ name }) => name);
      return { dataset: dataset.id, outcome, time: one("time"), group: one("group"), exclude };
    }
    const taken = (key, specs) => specs.map((spec) => takenBy(itemSchema(kind, key), spec));
    const rows = { group: one("group") && [one("group")], time: one("time") };
    if (!kind.takes.factors) return { dataset: dataset.id, responses: taken("responses", responses()), ...rows };
    const factors = having("experimentRole", "factor").map(({ name, factor }) => ({ name, ...factor }));
    return { dataset: dataset.id, factors: taken("factors", factors), responses: taken("responses", responses()), block: one("block"), ...rows };
  }

  return {
    title: "Roles and limits",
    suits: ({ takes }) => takes.outcome || (responses().length > 0 && having("experimentRole", "factor").length <= MOST_SHOWN),
    covers: () => ["dataset", "model_id", "factors", "responses", "exclude", ...SINGLE],
    editor: (kind, changed) => editor(columns, kind, roleKey(kind), changed),
    factors: () => having("experimentRole", "factor").map((column) => ({ ...column, type: column.type === "number" ? column.factor.type : "categorical" })),
    responses,
    request,
  };
}

function suggest(columns, rowCount) {
  const isMeasured = ({ role, missing }) => role === "response" && missing < rowCount;
  // An empty column is a response only in a run sheet that has not been filled in yet.
  const isResponse = columns.some(isMeasured) ? isMeasured : ({ role }) => role === "response";
  const outcome = columns.findLast(isResponse) ?? columns.at(-1);
  const [time, block] = [columns.find(({ type }) => type === "time"), columns.find(({ role }) => role === "block")];
  for (const column of columns) {
    const isUsable = column.role === "factor" || (isResponse(column) && column.type === "number") || column === block;
    column.experimentRole = isUsable ? column.role : "unused";
    column.causeRole = column === outcome ? "outcome" : column === time ? "time" : column.role === "bookkeeping" ? "exclude" : "cause";
  }
}

/** Takes the roles and limits of an earlier request. */
function restore(columns, request) {
  const key = (name) => name?.trim().toLowerCase();
  const byName = new Map(columns.map((column) => [key(column.name), column]));
  const give = (name, changes) => Object.assign(byName.get(key(name)) ?? {}, changes);
  if (request.factors || request.responses) {
    for (const column of columns) column.experimentRole = "unused";
    for (const { name, ...factor } of request.factors ?? []) give(name, { experimentRole: "factor", factor });
    for (const { name, columns: replicates, ...response } of request.responses ?? []) {
      (replicates ?? [name]).forEach((own, at) => give(own, at ? { experimentRole: "replicate" } : { experimentRole: "response", response }));
    }
    for (const role of ["block", "time", "group"]) give([request[role]].flat().at(-1), { experimentRole: role });
  }
  if (request.outcome) {
    const { name, ...outcome } = request.outcome;
    for (const column of columns) column.causeRole = "cause";
    for (const excluded of request.exclude ?? []) give(excluded, { causeRole: "exclude" });
    for (const role of ["time", "group"]) give(request[role], { causeRole: role });
    give(name, { causeRole: "outcome", outcome });
  }
}

function editor(columns, kind, key, changed) {
  const roles = (kind.takes.outcome ? CAUSE_ROLES : EXPERIMENT_ROLES).filter(([role]) => (role === "factor" ? kind.takes.factors : !SINGLE.includes(role) || kind.takes[role]));
  const [usual, unused] = [roles[0][0], roles.at(-1)[0]];
  const [list, search, shown] = [h("div"), {}, new Map()];

  function row(column) {
    const fields = h("div.role-fields");
    const choice = select(column, key, roles, () => {
      const rivals = SINGLE.includes(column[key]) ? columns.filter((other) => other !== column && other[key] === column[key]) : [];
      for (const rival of rivals) rival[key] = unused;
      for (const each of [column, ...rivals]) shown.get(each)?.();
      changed();
    });
    shown.set(column, () => {
      choice.selectedIndex = roles.findIndex(([role]) => role === column[key]);
      if (choice.selectedIndex < 0) choice.selectedIndex = roles.length - 1;
      fill(fields, roleFields(column, column[key], kind));
    });
    shown.get(column)();
    return specRow(withUnit(column), about(column), labelled("Role", choice), fields);
  }

  function show() {
    const found = columns.filter(({ name }) => name.toLowerCase().includes(search.text?.toLowerCase() ?? ""));
    // Of many columns, those with a role of their own come first.
    if (found.length > MOST_SHOWN) found.sort((a, b) => (a[key] === usual) - (b[key] === usual));
    const most = found.length > MOST_SHOWN ? MOST_SHOWN / 3 : MOST_SHOWN;
    fill(list, found.slice(0, most).map(row), found.length > most && h("p.hint", `And ${found.length - most} more columns. Search to change one of them.`));
  }
  show();
  return [columns.length > MOST_SHOWN && h("div.inline", { oninput: show }, labelled("Find a column", textInput(search, "text"))), list];
}

function roleFields(column, role, kind) {
  if (role === "factor") return kind.takes.factors && factorFields(kind, column.factor, column);
  if (role === "response") return responseFields(kind, column.response);
  const fail = () => textInput(column.outcome, "fail", { placeholder: "the rarer" });
  return role === "outcome" && h("div.response-fields", labelled("Failing value", fail()));
}

function about({ type, low, high, missing }) {
  const range = low == null ? type : `${number(low, 7)} to ${number(high, 7)}`;
  return missing ? `${range}, ${missing} missing` : range;
}
