// The report that the service renders, in two parts: what it opens with, and its charts and tables.

import { fill, h, withCode } from "./dom.js";

const HOUSED = ":host { display: block; } .opening > header { display: none; } .opening > :last-child { margin-bottom: 0; } .opening > header + * { margin-top: 0; }";

/** The summary stands in until the report arrives. Its style stays inside a shadow root, and parsed scripts never run. */
export function opening(report, summary) {
  const holder = h("section.card", { "aria-busy": "true" }, h("p.answer", withCode(summary)));
  async function show(blob) {
    const parsed = new DOMParser().parseFromString(await blob.text(), "text/html");
    const [host, content] = [h("div"), parsed.querySelector(".opening")];
    for (const place of content.querySelectorAll("[data-options]")) fill(place, withCode(place.dataset.options));
    host.attachShadow({ mode: "open" }).append(h("style", parsed.querySelector("style").textContent.replaceAll(":root", ":host"), HOUSED), content);
    fill(holder, host).ariaBusy = "false";
  }
  report.then(show, (error) => holder.append(h("p.error", `The caveats to this answer could not be shown. ${error.message}`)));
  return holder;
}

/** In a frame that can reach neither this page nor the key. */
export function evidence(report, signal) {
  const frame = h("iframe", { title: "Charts and tables", sandbox: "allow-scripts allow-downloads" });
  const holder = h("section.card", h("p.hint", "Drawing the charts…"));
  function resize({ source, data }) {
    if (source === frame.contentWindow) frame.style.height = `${Number(data.reportHeight)}px`;
  }
  function show(blob) {
    if (signal.aborted) return;
    fill(holder, Object.assign(frame, { src: URL.createObjectURL(blob) }));
    signal.addEventListener("abort", () => URL.revokeObjectURL(frame.src));
  }
  addEventListener("message", resize, { signal });
  report.then(show, () => holder.remove());
  return holder;
}
