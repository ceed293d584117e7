import { get, send } from "./api.js";
import { attempt, button, card, h } from "./dom.js";
import { studyList } from "./history-page.js";
import { startStudy } from "./study-data.js";
import { dropZone, fileTaker, upload } from "./upload.js";

export async function homePage({ signal }) {
  const { items } = await get("v1/studies?limit=5");
  const taker = fileTaker(() => ({ taken: startStudy }), signal);
  const tryExample = attempt(taker.box, async () => {
    const [table, request] = await Promise.all([send("workbench/example.csv"), get("workbench/example.json")]);
    await upload(new File([await table.blob()], "polymer.csv"), { taken: (dataset) => startStudy(dataset, request) });
  });
  const hint = h("p.hint", "Excel, CSV, TSV or Parquet, as it was saved. One row for each run or part.");
  return [
    h("div.welcome", h("h1", "Which settings give good parts?"), h("p", "Bring the results of an experiment. Get the best setting, and how sure that is.")),
    dropZone(taker, "Drop your data here", "", hint, button("Try the polymer example", tryExample)),
    taker.outcome,
    h("p.hint.centred", "No data yet? ", h("a", { href: "#/plan" }, "Plan an experiment"), " and get a run sheet to fill in."),
    items.length > 0 && card("Recent studies", studyList(items), h("a", { href: "#/history" }, "All studies, analyses and datasets")),
  ];
}
