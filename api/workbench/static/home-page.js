import { get, send } from "./api.js";
import { attempt, button, card, errorBox, fill, h } from "./dom.js";
import { analysisList } from "./history-page.js";
import { readingForm, upload } from "./upload.js";

export async function homePage() {
  const { items } = await get("v1/analyses?limit=4");
  const box = errorBox();
  const remedy = h("div");

  const take = attempt(box, async ({ dataTransfer, target }) => {
    const [file] = (dataTransfer ?? target).files;
    zone.classList.remove("over");
    if (!file) return;
    fill(remedy);
    input.value = "";
    await upload(file).catch((error) => {
      fill(remedy, readingForm(file, {}, box));
      throw error;
    });
  });
  const tryExample = attempt(box, async () => {
    const table = await (await send("workbench/example.csv")).blob();
    await upload(new File([table], "polymer.csv"), {}, "?example");
  });

  const input = h("input", { type: "file", hidden: true, onchange: take });
  const zone = h(
    "div.drop",
    { ondrop: take, ondragover: () => zone.classList.add("over"), ondragleave: () => zone.classList.remove("over") },
    h("strong", "Drop your data here"),
    h("p.hint", "Excel, CSV, TSV or Parquet, as it was saved. One row for each run or part."),
    h("div.actions", button("Choose a file", () => input.click(), "primary"), button("Try the polymer example", tryExample)),
    input,
  );
  return [
    h("div.welcome", h("h1", "Which settings give good parts?"), h("p", "Bring the results of an experiment. Get the best setting, and how sure that is.")),
    zone,
    box,
    remedy,
    h("p.hint.centred", "No data yet? ", h("a", { href: "#/plan" }, "Plan an experiment"), " and get a run sheet to fill in."),
    items.length > 0 && card("Recent analyses", analysisList(items), h("a", { href: "#/history" }, "All analyses and datasets")),
  ];
}
