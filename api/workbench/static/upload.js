import { send } from "./api.js";
import { attempt, button, errorBox, fill, h } from "./dom.js";
import { labelled, listInput, numberInput, select, textInput } from "./fields.js";

export const DECIMAL_MARKS = [[".", "Point: 1.5"], [",", "Comma: 1,5"]];

/** The file behind the latest upload, kept so that it can be read again in another way. */
export const latest = { id: null, file: null, how: {} };

/** `to` is the route: a new dataset, or the rows of one to add to. `taken` gets the dataset. */
export async function upload(file, how) {
  const { options = {}, to = "v1/datasets", name = () => file.name, taken } = how;
  const pairs = Object.entries({ name: name(file).slice(0, 200), ...options }).flatMap(([key, value]) => [value].flat().map((each) => [key, each]));
  const dataset = await (await send(`${to}?${new URLSearchParams(pairs)}`, { method: "POST", body: file })).json();
  Object.assign(latest, { id: dataset.id, file, how });
  await taken(dataset);
}

/**
 * Takes a chosen file, as `howNow` says at that moment; until `signal` fires, also one dropped anywhere on the page.
 * If it is refused, `outcome` says why and offers other ways to read it.
 */
export function fileTaker(howNow, signal) {
  const [box, remedy] = [errorBox(), h("div")];
  const take = attempt(box, async ({ dataTransfer, target }) => {
    const [file] = (dataTransfer ?? target).files;
    if (!file) return;
    const how = await howNow();
    fill(remedy);
    input.value = "";
    await upload(file, how).catch((error) => {
      fill(remedy, readingForm({ file, how }, box));
      throw error;
    });
  });
  const input = h("input", { type: "file", hidden: true, onchange: take });
  if (signal) addEventListener("drop", take, { signal });
  return { choose: () => input.click(), box, outcome: [input, box, remedy] };
}

export function dropZone(taker, title, style, ...more) {
  const over = (is) => () => zone.classList.toggle("over", is);
  const choose = button("Choose a file", taker.choose, style ? "" : "primary");
  const [hint, other] = more;
  const zone = h(`div.drop${style ? `.${style}` : ""}`, { ondragover: over(true), ondragleave: over(false), ondrop: over(false) }, h("strong", title), hint, h("div.actions", choose, other));
  return zone;
}

export function readingForm({ file, how }, box, dataset) {
  const options = { ...how.options };
  const choose = (key, choices) => select(options, key, [[undefined, "As found"], ...choices]);
  const sheets = dataset?.reading.sheets ?? [];
  const sheet = sheets.length ? choose("sheet", sheets.map((name) => [name, name])) : textInput(options, "sheet");
  const columns = (key) => listInput(options, key, String, { placeholder: "column names" });
  return h(
    "form.inline",
    { onsubmit: attempt(box, () => upload(file, { ...how, options })) },
    labelled("Sheet", sheet),
    labelled("Row of names", numberInput(options, "header_row", { min: 0, step: 1 })),
    labelled("Delimiter", choose("delimiter", [[",", "Comma"], [";", "Semicolon"], ["tab", "Tab"], [" ", "Space"], ["|", "Bar"]])),
    labelled("Decimal mark", choose("decimal", DECIMAL_MARKS)),
    labelled("Dates", choose("date_order", [["day_first", "Day first"], ["month_first", "Month first"]])),
    labelled("Encoding", textInput(options, "charset")),
    labelled("Read as numbers", columns("as_number")),
    labelled("Read as labels", columns("as_text")),
    how.to && labelled("Rows seen before", select(options, "copies", [[undefined, "Skip"], ["keep", "Keep"]])),
    h("button", "Read again"),
  );
}
