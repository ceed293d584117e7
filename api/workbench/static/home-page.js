import { get, send } from "./api.js";
import { attempt, button, card, h } from "./dom.js";
import { analysisList, learnDatasetNames } from "./history-page.js";
import { fileTaker, upload } from "./upload.js";

export async function homePage() {
  const [{ items }] = await Promise.all([get("v1/analyses?limit=4"), learnDatasetNames()]);
  const { take, choose, box, outcome } = fileTaker();
  const tryExample = attempt(box, async () => {
    const table = await (await send("workbench/example.csv")).blob();
    await upload(new File([table], "polymer.csv"), { query: "?example" });
  });

  const zone = h(
    "div.drop",
    { ondrop: take, ondragover: () => zone.classList.add("over"), ondragleave: () => zone.classList.remove("over") },
    h("strong", "Drop your data here"),
    h("p.hint", "Excel, CSV, TSV or Parquet, as it was saved. One row for each run or part."),
    h("div.actions", button("Choose a file", choose, "primary"), button("Try the polymer example", tryExample)),
  );
  zone.addEventListener("drop", () => zone.classList.remove("over"));
  return [
    h("div.welcome", h("h1", "Which settings give good parts?"), h("p", "Bring the results of an experiment. Get the best setting, and how sure that is.")),
    zone,
    outcome,
    h("p.hint.centred", "No data yet? ", h("a", { href: "#/plan" }, "Plan an experiment"), " and get a run sheet to fill in."),
    items.length > 0 && card("Recent analyses", analysisList(items), h("a", { href: "#/history" }, "All analyses and datasets")),
  ];
}
