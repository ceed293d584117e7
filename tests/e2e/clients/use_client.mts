// Upload, optimise, poll and predict with openapi-fetch, on the types that openapi-typescript generates.
import createClient from "openapi-fetch";
import type { paths } from "./setpoint.js";

declare const process: { argv: string[] };
const [baseUrl, table] = process.argv.slice(2);
const api = createClient<paths>({ baseUrl });

const { data: dataset } = await api.POST("/v1/datasets", { body: table, bodySerializer: (body) => body });
const { data: submitted } = await api.POST("/v1/analyses/optimize", {
  body: {
    dataset: dataset!.id,
    factors: [{ name: "time" }, { name: "temperature" }, { name: "catalyst" }],
    responses: [
      { name: "conversion", lower: 80, upper: 100 },
      { name: "activity", lower: 55, upper: 60 },
    ],
    model: { method: "polynomial" },
  },
});
const { data: analysis } = await api.GET("/v1/analyses/optimize/{id}", {
  params: { path: { id: submitted!.id }, query: { wait: 60 } },
});
const result = analysis!.result!;
const { data: answer } = await api.POST("/v1/models/{id}/predict", {
  params: { path: { id: result.model_id } },
  body: { points: [result.setting] },
});

// @ts-expect-error A result is typed, so a misspelt field does not compile.
result.probabilty;
const chances: (number | null)[] = [result.probability, answer!.predictions[0].probability];
console.log(JSON.stringify(chances));
