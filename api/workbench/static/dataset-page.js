import { get } from "./api.js";
import { button, card, disclosure, errorBox, h, noticeList, table } from "./dom.js";
import { count, number, withUnit } from "./format.js";
import { loadKinds } from "./kinds.js";
import { requestForm } from "./request-form.js";
import { earlierRequest } from "./request-pages.js";
import { columnRoles } from "./column-roles.js";
import { fileTaker, latest, readingForm } from "./upload.js";

const PREVIEW_ROWS = 5;
const PREVIEW_COLUMNS = 30;
const MARKS = { ",": "comma", ";": "semicolon", "\t": "tab", " ": "space", ".": "point" };

export async function datasetPage({ parts: [id], query }) {
  const [dataset, { rows }, kinds, earlier] = await Promise.all([
    get(`v1/datasets/${id}`),
    get(`v1/datasets/${id}/rows?limit=${PREVIEW_ROWS}`),
    loadKinds(),
    query.has("example") ? get("workbench/example.json").then((request) => ({ request })) : earlierRequest(query),
  ]);
  const more = fileTaker({ to: `v1/datasets/${id}/rows`, query: query.size ? `?${query}` : "" });
  const offered = kinds.filter((kind) => kind.takes.dataset);
  return [
    h("div.heading", h("h1", dataset.name ?? "Unnamed dataset"), button("Add rows from a file", more.choose)),
    more.outcome,
    readingCard(dataset, rows),
    requestForm(offered, columnRoles(dataset, earlier.request), earlier),
  ];
}

function readingCard(dataset, rows) {
  const [columns, box] = [dataset.columns.slice(0, PREVIEW_COLUMNS), errorBox()];
  const cell = (value, type) => (type === "number" ? number(value, 10) : type === "time" ? value?.replace("T", " ") : value);
  const readAgain = () => [readingForm(latest, box, dataset.reading.sheets), box];
  return card(
    "How the file was read",
    h("p", facts(dataset).map((fact) => h("span.tag", fact))),
    noticeList("Please check", dataset.notices),
    table(columns.map(withUnit), rows.map((row) => columns.map(({ name, type }) => cell(row[name], type)))),
    h("p.hint", `The first ${count(rows.length, "row")}`, columns.length < dataset.columns.length && ` and ${columns.length} columns`, "."),
    latest.id === dataset.id && disclosure("Read it differently", readAgain),
  );
}

function facts({ row_count, columns, reading }) {
  const { sheet, header_row, units_row, delimiter, decimal, charset } = reading;
  return [
    count(row_count, "row"),
    count(columns.length, "column"),
    sheet && `sheet ${sheet}`,
    header_row && `names in row ${header_row}`,
    units_row && `units in row ${units_row}`,
    delimiter && `${MARKS[delimiter] ?? delimiter} between fields`,
    decimal && `decimal ${MARKS[decimal]}`,
    charset,
  ].filter(Boolean);
}
