import { analysisPage } from "./analysis-page.js";
import { button, fill, h, withCode } from "./dom.js";
import { historyPage } from "./history-page.js";
import { homePage } from "./home-page.js";
import { linesPage } from "./line-list.js";
import { datasetPage, modelPage, planPage, studyPage } from "./study-page.js";

const PAGES = new Map([
  ["", homePage],
  ["plan", planPage],
  ["lines", linesPage],
  ["history", historyPage],
  ["studies", studyPage],
  ["datasets", datasetPage],
  ["models", modelPage],
  ["analyses", analysisPage],
]);
const main = document.querySelector("main");
let visit;

/** A page gets the parts of its address, its query, and a signal that fires when the user leaves it. */
async function show() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, ...parts] = path.split("/");
  const page = PAGES.get(name) ?? homePage;
  const content = await page({ parts: parts.map(encodeURIComponent), query: new URLSearchParams(query), signal }).catch(failure);
  if (signal.aborted) return;
  fill(main, content).focus({ preventScroll: true });
  scrollTo(0, 0);
  main.querySelector(".start-here")?.scrollIntoView();
  document.title = `${main.querySelector("h1").textContent} · Setpoint`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
}

function failure(error) {
  return [h("h1", "This page cannot be shown"), h("p.error", { role: "alert" }, withCode(error.message)), button(error.code === "no_key" ? "Enter a key" : "Try again", show, "primary")];
}

addEventListener("hashchange", show);
// A file dropped beside the target would otherwise replace the workbench.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
show();
