import { download } from "./api.js";
import { attempt, button, errorBox, h } from "./dom.js";

const FORMATS = { xlsx: "Workbook", st: "Structured Text", c: "C code" };

/** Takes a process model to a spreadsheet, a PLC or a program. */
export function exportLinks(model) {
  const [box, exact] = [errorBox(), h("input", { type: "checkbox" })];
  const save = (format) => download(`v1/models/${model.id}/export?format=${format}&wander=${!exact.checked}`, `model.${format}`);
  const buttons = Object.entries(FORMATS).map(([format, label]) => button(label, attempt(box, () => save(format))));
  const choice = model.factors.some(({ sd }) => sd) && h("label.check", exact, "Without wander");
  return h("div", h("div.actions.next", h("span.hint", "Export the model:"), buttons, choice), box);
}
