// A study's data: how the file was read, every row, and which rows are left out.

import { get, post } from "./api.js";
import { attempt, button, disclosure, errorBox, fill, h, noticeList, table } from "./dom.js";
import { labelled, listInput, select } from "./fields.js";
import { count, number, withUnit } from "./format.js";
import { asProduction, intoStudy } from "./study-data.js";
import { takesProduction } from "./study-request.js";
import { isTypedIn } from "./study.js";
import { DECIMAL_MARKS, dropZone, fileTaker, latest, readingForm } from "./upload.js";

const ROWS_A_PAGE = 50;
const MOST_COLUMNS = 40;
const MARKS = { ",": "comma", ";": "semicolon", "\t": "tab", " ": "space", ".": "point" };

/** `reload` shows the study again once it has other data. A file dropped anywhere on the page is taken. */
export async function dataCard(study, reload, signal) {
  const { data, definition } = study;
  const more = fileTaker(() => intoStudy(study, true, reload));
  const isChecking = () => study.model || (data && takesProduction({ name: definition.question }));
  const dropped = fileTaker(() => (isChecking() ? asProduction(study, reload) : intoStudy(study, true, reload)), signal);
  if (study.model) return [h("p.hint", "These questions go to a stored model, which is not refitted."), dropped.outcome];
  if (!data) {
    const deleted = (definition.dataset || definition.model_id) && h("p.error", "The data of this study have been deleted.");
    return [deleted, dropZone(dropped, "Runs made? Drop the filled sheet anywhere on this page.", "slim"), dropped.outcome];
  }
  const [other, box] = [fileTaker(() => intoStudy(study, false, reload)), errorBox()];
  function readAgain() {
    const { to, name, options } = latest.how;
    const taken = (dataset) => (to ? intoStudy(study, true, reload) : intoStudy(forgetRoles(study), false, reload)).taken(dataset);
    return [readingForm({ file: latest.file, how: { to, name, options, taken } }, box, data), box];
  }
  return h(
    "section.card",
    h("div.heading", h("h2", "Data"), h("p.hint", data.name), h("div.actions", button("Add rows from a file", more.choose), button("Replace", other.choose))),
    more.outcome,
    other.outcome,
    dropped.outcome,
    h("p", facts(data).map((fact) => h("span.tag", fact))),
    noticeList("Please check", data.notices),
    await rowGrid(data, definition),
    latest.id === data.id && disclosure("Read it differently", readAgain),
    data.columns.some(isText) && disclosure("Read a text column as numbers", () => numbersForm(study, reload)),
  );
}

const isText = ({ type }) => type === "text";

/** The service does this from the stored cells, so the file is not needed. */
function numbersForm({ data, definition }, reload) {
  const names = data.columns.filter(isText).map(({ name }) => [name, name]);
  const [chosen, box] = [{ column: names[0][0] }, errorBox()];
  const onsubmit = attempt(box, async () => {
    definition.dataset = (await post(`v1/datasets/${data.id}/numbers?${new URLSearchParams(chosen)}`)).id;
    await reload();
  });
  const fields = [labelled("Column", select(chosen, "column", names)), labelled("Decimal mark", select(chosen, "decimal", [[undefined, "As found"], ...DECIMAL_MARKS]))];
  return [h("form.inline", { onsubmit }, fields, h("button", "Read as numbers"), h("span.hint", "Words will count as missing.")), box];
}

/** Roles that were suggested from a misreading, and that nobody has added to, are suggested afresh. */
function forgetRoles(study) {
  const { definition } = study;
  if (![...definition.factors, ...definition.responses].some(isTypedIn)) Object.assign(definition, { factors: [], responses: [], block: undefined, outcome: undefined });
  return study;
}

function facts({ row_count, columns, reading, plan }) {
  const { sheet, header_row, units_row, delimiter, decimal, charset } = reading;
  return [
    count(row_count, "row"),
    count(columns.length, "column"),
    plan && "run sheet with its plan",
    sheet && `sheet ${sheet}`,
    header_row && !plan && `names in row ${header_row}`,
    units_row && `units in row ${units_row}`,
    delimiter && `${MARKS[delimiter] ?? delimiter} between fields`,
    decimal && `decimal ${MARKS[decimal]}`,
    charset,
  ].filter(Boolean);
}

async function rowGrid(data, definition) {
  const columns = data.columns.slice(0, MOST_COLUMNS);
  const [grid, place, leftOut, box] = [h("div.rows"), h("span.hint"), h("div"), errorBox()];
  const cell = (value, type) => (typeof value === "number" ? number(value, 10) : type === "time" ? value?.replace("T", " ") : value);
  let [start, rows] = [0, []];

  function useBox(row) {
    function onchange({ target }) {
      const others = (definition.exclude_rows ?? []).filter((each) => each !== row);
      definition.exclude_rows = target.checked ? others : [...others, row].sort((a, b) => a - b);
      showLeftOut();
    }
    return h("label", row, h("input", { type: "checkbox", checked: !definition.exclude_rows?.includes(row), "aria-label": `Use row ${row}`, onchange }));
  }
  function readRow(text) {
    if (!/^[1-9]\d*$/.test(text) || Number(text) > data.row_count) throw new Error(`Give row numbers from 1 to ${data.row_count}, with commas between.`);
    return Number(text);
  }
  function showLeftOut() {
    fill(leftOut, labelled("Rows left out", listInput(definition, "exclude_rows", readRow, { placeholder: "none", form: "request", onchange: showRows })));
  }
  function showRows() {
    const cells = rows.map((row, at) => [useBox(start + at + 1), ...columns.map(({ name, type }) => cell(row[name], type))]);
    fill(grid, table(["Use", ...columns.map(withUnit)], cells));
  }
  async function turnTo(first) {
    ({ rows } = await get(`v1/datasets/${data.id}/rows?limit=${ROWS_A_PAGE}&cursor=${(start = first)}`));
    showRows();
    fill(place, `Rows ${start + 1} to ${start + rows.length}`, columns.length < data.columns.length && `, first ${columns.length} columns`);
    [back.hidden, on.hidden] = [start === 0, start + rows.length >= data.row_count];
  }
  const back = button("Earlier rows", attempt(box, () => turnTo(Math.max(0, start - ROWS_A_PAGE))), "quiet");
  const on = button("Later rows", attempt(box, () => turnTo(start + rows.length)), "quiet");
  const goTo = attempt(box, ({ target }) => turnTo(readRow(target.value.trim()) - 1));
  const jump = data.row_count > ROWS_A_PAGE && labelled("Go to row", h("input", { inputmode: "numeric", onchange: goTo }));
  await turnTo(0);
  showLeftOut();
  return [grid, h("div.inline.paging", leftOut, jump, place, back, on), box];
}
