import { get, post, remove } from "./api.js";
import { attempt, button, card, errorBox, fill, h, noticeList, table, withCode } from "./dom.js";
import { labelled, numberInput, select, textInput } from "./fields.js";
import { count, moment, number, percent, withUnit } from "./format.js";
import { partChart } from "./line-chart.js";

const REFRESH_MS = 3000;
const ALARM_NAMES = { shift: "Shift", scatter: "More scatter", no_good_setting: "No good setting", model_misfit: "Model no longer fits" };

export const alarmName = (code) => ALARM_NAMES[code] ?? code;
export const isCovariate = ({ role }) => role === "covariate";
export const progress = ({ part_count, last_part_at }) => count(part_count, "part") + (last_part_at ? `, the last on ${moment(last_part_at)}` : "");

const cell = (value) => (typeof value === "string" ? value : number(value, 6));

export async function linePage(name, signal) {
  const path = `v1/lines/${name}`;
  const view = { limit: 200 };
  const [about, standing, state, charts, alarms, box, lost] = [h("p.hint"), h("div"), h("div"), h("div"), h("div"), errorBox(), errorBox()];
  let line = await get(path);
  const recipe = recipeCard(path, line);
  let drawn;
  async function draw(now) {
    const turn = (drawn = Symbol());
    const { items } = await get(`${path}/parts?limit=${view.limit}`);
    if (turn !== drawn) return;
    line = now;
    const last = items.find(({ counted }) => counted);
    fill(about, progress(line), line.uncounted > 0 && ` (${line.uncounted} moved nothing)`, " · ", h("a", { href: `#/models/${line.model_id}` }, "Its model"));
    fill(standing, line.standing_alarms.map((alarm) => h("p.error", { role: "status" }, h("strong", `${alarmName(alarm.code)}. `), withCode(alarm.message))));
    fill(state, capabilityTable(line));
    fill(charts, chartCards(line, items.reverse()));
    fill(alarms, alarmList(line.alarms));
    await recipe.refresh(line, last);
  }
  const reload = async () => draw(await get(path));
  async function watch() {
    try {
      const now = document.hidden ? line : await get(path);
      if (JSON.stringify(now) !== JSON.stringify(line)) await draw(now);
      fill(lost);
    } catch (error) {
      fill(lost, "This page is out of date. ", error.message);
    }
    if (!signal.aborted) timer = setTimeout(watch, REFRESH_MS);
  }
  await draw(line);
  let timer = signal.aborted || setTimeout(watch, REFRESH_MS);
  signal.addEventListener("abort", () => clearTimeout(timer));
  const lengths = [50, 200, 1000].map((limit) => [limit, `The last ${count(limit, "part")}`]);
  return [
    h("div.heading", h("div", h("h1", line.name, " ", line.simulated && h("span.tag", "Simulated")), about), actions(path, () => line, box)),
    box,
    lost,
    standing,
    line.simulated && simulatorCard(path, () => line, reload),
    h("div.line-now", recipe.element, card("Capability now", state)),
    h("div.inline", labelled("Show", select(view, "limit", lengths, attempt(box, reload)))),
    charts,
    card("Alarms", alarms),
  ];
}

function actions(path, current, box) {
  async function refit() {
    location.hash = `#/datasets/${(await post(`${path}/dataset`)).id}`;
  }
  async function erase() {
    if (!confirm(`Delete this line and its ${count(current().part_count, "part")} for good?`)) return;
    await remove(path);
    location.hash = "#/lines";
  }
  const change = () => (location.hash = `#/lines?${new URLSearchParams({ model: current().model_id, line: current().name })}`);
  return h("div.actions", button("Refit on its parts", attempt(box, refit)), button("Settings", change), button("Delete", attempt(box, erase)));
}

function recipeCard(path, line) {
  const [request, answer] = [{ given: {} }, h("div", { "aria-live": "polite" })];
  let asked, lastPart;
  async function refresh(now = line, last = lastPart) {
    [line, lastPart] = [now, last];
    const turn = (asked = Symbol());
    const given = line.factors.filter(isCovariate).map(({ name }) => [name, request.given[name] ?? last?.setting[name]]);
    // An earlier recipe must not stay beside conditions that it is not for.
    const mistyped = form.querySelector("input:invalid");
    if (mistyped) return fill(answer, h("p.error", mistyped.validationMessage));
    const content = await post(`${path}/recipe`, { ...request, given: Object.fromEntries(given) }).then(
      (recipe) => recipeAnswer(line, recipe),
      (error) => h("p.error", withCode(error.message)),
    );
    if (turn === asked) fill(answer, content);
  }
  const condition = (factor) =>
    factor.levels
      ? select(request.given, factor.name, [[undefined, "The last part's"], ...factor.levels.map((level) => [level, level])])
      : numberInput(request.given, factor.name, { placeholder: "the last part's" });
  const form = h(
    "form.inline",
    { onchange: () => refresh(), onsubmit: (event) => event.preventDefault() },
    line.factors.filter(isCovariate).map((factor) => labelled(withUnit(factor), condition(factor))),
    labelled("Lot", textInput(request, "lot", { placeholder: "the last part's" })),
  );
  return { element: card("Next recipe", answer, form), refresh };
}

function recipeAnswer(line, { setting, probability, changed, notices }) {
  const rows = line.factors
    .filter((factor) => factor.name in setting && !isCovariate(factor))
    .map((factor) => {
      const [last, next] = [line.setting?.[factor.name], setting[factor.name]];
      return [withUnit(factor), cell(last), last != null && last !== next ? h("strong.moved", cell(next)) : cell(next)];
    });
  const advice = !line.setting ? "Start here." : changed ? "Move the setting." : "Keep the setting.";
  return [
    h("p.answer", advice, probability != null && ` The chance of a good part is ${percent(probability)}.`),
    table(["Factor", "Last part", "Recipe"], rows),
    noticeList("Before you act on this", notices),
  ];
}

function capabilityTable({ responses, limits, probability }) {
  const rows = responses.map(({ name, offset, mean, sd, ppk, probability }) => [
    withUnit(limits.find((each) => each.name === name)),
    number(offset, 3),
    number(mean, 5),
    number(sd, 3),
    number(ppk, 3),
    percent(probability),
  ]);
  return [
    probability != null && h("p.answer", `At the last part's setting, ${percent(probability)} of parts are good.`),
    table(["Response", "Offset", "Mean", "SD", "Ppk", "In limits"], rows),
    h("p.hint", "The offset is how far the line now runs from its model, through drift and the present lot."),
  ];
}

function chartCards(line, stored) {
  let lot;
  const parts = stored.map((part) => ({ ...part, lot: (lot = part.lot ?? lot) }));
  if (!parts.length) return card("Control charts", h("p.hint", "No parts yet. Post them to ", h("code", `/v1/lines/${line.name}/parts`), "."));
  const places = new Map(parts.map(({ id }, at) => [id, at]));
  const alarms = line.alarms.filter(({ part }) => places.has(part)).map((alarm) => ({ ...alarm, at: places.get(alarm.part) }));
  const key = [["dots", "Measured"], ["forecast", "Forecast"], ["lower", "Control limits"], ["spec", "Specification"], ["alarm", "Alarm"], ["grid", "New lot"]];
  return [
    card("Control charts", h("p.line-key", key.map(([style, label]) => h(`span.${style}`, label))), line.limits.map((each) => responseCharts(each, parts, alarms))),
    card("Recipe moves", h("div.line-settings", line.factors.map((factor) => settingChart(factor, parts)))),
  ];
}

function responseCharts(response, parts, all) {
  const readings = parts.map((part) => part.readings.find(({ name }) => name === response.name));
  if (!readings.some(Boolean)) return null;
  const [points, forecast, lower, upper, offset, wild] = ["value", "forecast", "lower", "upper", "offset", "wild"].map((field) => readings.map((each) => each?.[field]));
  const alarms = all.filter((alarm) => [null, response.name].includes(alarm.response));
  const rules = [{ value: response.lower, label: "Lower limit" }, { value: response.upper, label: "Upper limit" }];
  return h(
    "div.line-response",
    partChart({ title: withUnit(response), parts, height: 200, lines: { lower, upper, forecast }, points, wild, rules, alarms }),
    partChart({ title: `Offset of ${response.name}`, parts, height: 200, lines: { forecast: offset }, rules: [{ value: 0 }] }),
  );
}

function settingChart(factor, parts) {
  const given = parts.map((part) => part.setting[factor.name]);
  const levels = factor.levels && [...new Set(given.filter((level) => level != null).map(String))];
  const values = levels ? given.map((level) => (level == null ? null : levels.indexOf(String(level)))) : given;
  const moves = given.filter((value, at) => at && value !== given[at - 1]).length;
  const title = `${withUnit(factor)}: ${isCovariate(factor) ? "not set" : count(moves, "move")}`;
  return partChart({ title, parts, height: 130, levels, lines: { [isCovariate(factor) ? "covariate" : "forecast"]: values } });
}

function alarmList(alarms) {
  const entry = ({ code, message, part }) => h("li", h("div", h("span.tag.failed", alarmName(code)), h("span.tag", part), withCode(message)));
  return alarms.length ? h("ul.entries", alarms.toReversed().map(entry)) : h("p.hint", "None so far.");
}

function simulatorCard(path, current, reload) {
  const [request, fault, box] = [{ parts: 50, follow: true }, {}, errorBox()];
  async function run() {
    const response = current().responses.find(({ name }) => name === fault.response);
    // The fault keeps its size, though the line's own scatter grows with it.
    if (response) (fault.sizes ??= {})[response.name] ??= 4 * response.sd;
    await post(`${path}/simulate`, { ...request, shift: response ? { [response.name]: fault.sizes[response.name] } : {} });
    await reload();
  }
  const faults = current().responses.filter(({ sd }) => sd > 0).map(({ name }) => [name, `${name} jumps by 4 SD`]);
  return card(
    "Simulator",
    h("p.hint", "An injection moulder whose tool wears, whose resin comes in lots, and which feels the humidity."),
    h(
      "form.inline",
      { onsubmit: attempt(box, run) },
      labelled("Parts", numberInput(request, "parts", { min: 1, max: 1000, step: 1, required: true })),
      labelled("The operator", select(request, "follow", [[true, "follows the recipe"], [false, "keeps the setting"]])),
      labelled("Fault", select(fault, "response", [[undefined, "None"], ...faults])),
      h("button.primary", "Make parts"),
    ),
    box,
  );
}
