// The kinds and their options come from the service's own description of itself.

import { get } from "./api.js";
import { words } from "./format.js";

const QUESTIONS = new Map([
  ["optimize", "Find the best setting"],
  ["fit", "Model the process"],
  ["window", "Find a safe window"],
  ["screen", "Find the factors that matter"],
  ["ctq", "Find what drives failures"],
  ["simulate", "Simulate production"],
  ["pareto", "See the trade-offs"],
  ["confirm", "Check confirmation runs"],
  ["capability", "Check process capability"],
  ["next-runs", "Choose the next runs"],
  ["compare", "Compare modelling methods"],
  ["f-check", "Check the lack-of-fit test"],
  ["design", "Plan an experiment"],
]);

let description;
let loading;

export const isUnfinished = ({ status }) => status === "queued" || status === "running";
export const question = (kind) => QUESTIONS.get(kind) ?? words(kind);

export async function loadKinds() {
  loading ??= get("openapi.json").catch((error) => {
    loading = null;
    throw error;
  });
  description = await loading;
  const order = [...QUESTIONS.keys()];
  return Object.entries(description.paths)
    .filter(([path, methods]) => /^\/v1\/analyses\/[^/]+$/.test(path) && methods.post)
    .map(([path, { post }]) => {
      const schema = resolve(post.requestBody.content["application/json"].schema);
      return { name: path.split("/").pop(), purpose: post.description.split("\n")[0], schema, takes: schema.properties };
    })
    .sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
}

/** A schema without its reference, and without "or null". */
export function resolve({ $ref, ...schema }) {
  if ($ref) return { ...resolve(description.components.schemas[$ref.split("/").pop()]), ...schema };
  const { anyOf, ...rest } = schema;
  const choices = anyOf?.filter((choice) => choice.type !== "null");
  return choices?.length === 1 ? { ...resolve(choices[0]), ...rest } : schema;
}
