// Pages are built from elements and text nodes, never from markup, so users' text stays text.

import { termOf } from "./wording.js";

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** An element from a selector such as "p.hint", optional attributes, and children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return build(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function card(title, ...children) {
  return h("section.card", h("h2", title), children);
}

export function table(columns, rows) {
  const head = h("tr", columns.map((column) => h("th", { scope: "col" }, column)));
  const body = rows.map((row) => h("tr", row.map((cell) => h("td", cell))));
  return h("div.scroll", { tabindex: 0 }, h("table", h("thead", head), h("tbody", body)));
}

/** The service's text, with each option that it names as the form calls it. */
export const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? (termOf(part) ?? h("code", part)) : part));

/** A name such as nozzle_temperature, which may wrap after its underscores. */
export const wrappable = (name) => name.split(/(?<=_)/).map((part) => [part, h("wbr")]);

export function noticeList(title, notices) {
  const items = notices.map((notice) => h("li", withCode(notice.message)));
  return items.length ? h("div.caveats", h("h3", title), h("ul", items)) : null;
}

/** Fills itself when first opened. */
export function disclosure(title, content, open = false) {
  const body = h("div", open && content());
  const ontoggle = () => body.hasChildNodes() || fill(body, content());
  return h("details", { ontoggle, open }, h("summary", title), body);
}

export function errorBox() {
  return h("p.error", { role: "alert" });
}

/** A handler that shows its failure in `box`, and ignores a second click while it works. */
export function attempt(box, work) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    // A form for reading a file again may stand inside a request's form.
    if (event?.type === "submit") event.stopPropagation();
    if (busy) return;
    busy = true;
    fill(box);
    document.body.classList.add("busy");
    try {
      await work(event);
    } catch (error) {
      fill(box, withCode(error.message)).scrollIntoView({ block: "nearest" });
    }
    busy = false;
    document.body.classList.remove("busy");
  };
}

export function button(label, onclick, style = "") {
  return h("button", { type: "button", class: style, onclick }, label);
}
