import { hasKey } from "./api.js";
import { button, fill, h } from "./dom.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function command(kind, request) {
  const url = new URL(`v1/analyses/${kind}?wait=60`, document.baseURI).href;
  const key = hasKey() ? ['-H "Authorization: Bearer $SETPOINT_KEY"'] : [];
  const body = quoted(JSON.stringify(request, null, 2));
  return [`curl ${quoted(url)}`, ...key, "-H 'Content-Type: application/json'", `-d ${body}`].join(" \\\n  ");
}

/** `current` gives the kind and the request. Call `refresh` when they change. */
export function curlPanel(current) {
  const text = h("pre", { tabindex: 0 });
  function copy() {
    getSelection().selectAllChildren(text);
    // The clipboard API exists only under HTTPS, which a plant network often lacks.
    document.execCommand("copy");
  }
  const refresh = () => element.open && fill(text, command(...current()));
  const element = h("details.curl", { ontoggle: refresh }, h("summary", "This request as curl"), text, button("Copy", copy));
  return { element, refresh };
}
