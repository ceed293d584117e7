import { send } from "./api.js";
import { attempt, h } from "./dom.js";
import { labelled, numberInput, select, textInput } from "./fields.js";

/** The file behind the latest upload, kept so that it can be read again in another way. */
export const latest = { id: null, file: null, options: {} };

export async function upload(file, options = {}, query = "") {
  const parameters = new URLSearchParams({ name: file.name.slice(0, 200), ...options });
  const { id } = await (await send(`v1/datasets?${parameters}`, { method: "POST", body: file })).json();
  Object.assign(latest, { id, file, options });
  location.hash = `#/datasets/${id}${query}`;
}

export function readingForm(file, options, box, sheets = []) {
  const choose = (key, choices) => select(options, key, [[undefined, "As found"], ...choices]);
  const sheet = sheets.length ? choose("sheet", sheets.map((name) => [name, name])) : textInput(options, "sheet");
  return h(
    "form.inline",
    { onsubmit: attempt(box, () => upload(file, options)) },
    labelled("Sheet", sheet),
    labelled("Row of names", numberInput(options, "header_row", { min: 0, step: 1 })),
    labelled("Delimiter", choose("delimiter", [[",", "Comma"], [";", "Semicolon"], ["tab", "Tab"], [" ", "Space"], ["|", "Bar"]])),
    labelled("Decimal mark", choose("decimal", [[".", "Point: 1.5"], [",", "Comma: 1,5"]])),
    labelled("Dates", choose("date_order", [["day_first", "Day first"], ["month_first", "Month first"]])),
    labelled("Encoding", textInput(options, "charset")),
    h("button", "Read again"),
  );
}
