import { get, post, put } from "./api.js";
import { attempt, button, card, errorBox, h } from "./dom.js";
import { allLines, lineForm } from "./line-form.js";
import { alarmName, linePage, progress } from "./line-page.js";

/** The list; with a name, that line; with a `model` in the query, the form. */
export async function linesPage({ parts: [name], query, signal }) {
  if (name) return linePage(name, signal);
  if (query.has("model")) return lineForm(query.get("model"), query.get("line") ?? undefined, JSON.parse(query.get("settings") ?? "{}"));
  const [lines, box] = [await allLines(), errorBox()];
  return [
    h("h1", "Lines"),
    h("p.hint", "A line takes each part's measurements, follows drift and lots, and gives the best setting for the next part."),
    card("Running lines", lines.length ? h("ul.entries", lines.map(entry)) : h("p.hint", "None yet. Open a result, and choose “Run a line”.")),
    card(
      "Try it",
      h("p.hint", "This fits an experiment on a simulated injection moulder, and starts a line on that model."),
      button("Start a simulated line", attempt(box, startSimulated), "primary"),
      box,
    ),
  ];
}

function entry(line) {
  const tags = [line.simulated && h("span.tag", "Simulated"), line.standing.map((code) => h("span.tag.failed", alarmName(code)))];
  return h("li", h("div", h("a", { href: `#/lines/${line.name}` }, line.name), tags, h("p.hint", progress(line))));
}

async function startSimulated() {
  const { rows, factors, responses, settings } = await get("v1/simulated-line");
  const dataset = await post("v1/datasets?name=Simulated+moulder", { rows });
  let fit = await post("v1/analyses/fit?wait=30", { dataset: dataset.id, factors, responses });
  while (["queued", "running"].includes(fit.status)) fit = await get(`v1/analyses/fit/${fit.id}?wait=30`);
  if (!fit.result) throw new Error(fit.error?.detail ?? "The fit was cancelled.");
  const taken = new Set((await allLines()).map(({ name }) => name));
  let number = 1;
  while (taken.has(`moulder-${number}`)) number++;
  const { name } = await put(`v1/lines/moulder-${number}`, { ...settings, model_id: fit.result.model_id, simulated: true });
  await post(`v1/lines/${name}/simulate`, { parts: 60 });
  location.hash = `#/lines/${name}`;
}
