import { send } from "./api.js";
import { attempt, errorBox, fill, h } from "./dom.js";
import { labelled, numberInput, select, textInput } from "./fields.js";

const NEW = "v1/datasets";

/** The file behind the latest upload, kept so that it can be read again in another way. */
export const latest = { id: null, file: null, how: {} };

const openDataset = ({ id }, query) => (location.hash = `#/datasets/${id}${query}`);

/** `to` is the route: a new dataset, or the rows of one to add to. `query` passes on the roles and limits to start from. */
export async function upload(file, how = {}) {
  const { options = {}, query = "", to = NEW, taken = openDataset } = how;
  const parameters = new URLSearchParams({ ...(to === NEW && { name: file.name.slice(0, 200) }), ...options });
  const dataset = await (await send(`${to}?${parameters}`, { method: "POST", body: file })).json();
  Object.assign(latest, { id: dataset.id, file, how });
  taken(dataset, query);
}

/** Takes a chosen or dropped file. If it is refused, `outcome` says why and offers other ways to read it. */
export function fileTaker(how) {
  const [box, remedy] = [errorBox(), h("div")];
  const take = attempt(box, async ({ dataTransfer, target }) => {
    const [file] = (dataTransfer ?? target).files;
    if (!file) return;
    fill(remedy);
    input.value = "";
    await upload(file, how).catch((error) => {
      fill(remedy, readingForm({ file, how }, box));
      throw error;
    });
  });
  const input = h("input", { type: "file", hidden: true, onchange: take });
  return { take, choose: () => input.click(), box, outcome: [input, box, remedy] };
}

export function readingForm({ file, how }, box, sheets = []) {
  const options = { ...how?.options };
  const choose = (key, choices) => select(options, key, [[undefined, "As found"], ...choices]);
  const sheet = sheets.length ? choose("sheet", sheets.map((name) => [name, name])) : textInput(options, "sheet");
  return h(
    "form.inline",
    { onsubmit: attempt(box, () => upload(file, { ...how, options })) },
    labelled("Sheet", sheet),
    labelled("Row of names", numberInput(options, "header_row", { min: 0, step: 1 })),
    labelled("Delimiter", choose("delimiter", [[",", "Comma"], [";", "Semicolon"], ["tab", "Tab"], [" ", "Space"], ["|", "Bar"]])),
    labelled("Decimal mark", choose("decimal", [[".", "Point: 1.5"], [",", "Comma: 1,5"]])),
    labelled("Dates", choose("date_order", [["day_first", "Day first"], ["month_first", "Month first"]])),
    labelled("Encoding", textInput(options, "charset")),
    h("button", "Read again"),
  );
}
