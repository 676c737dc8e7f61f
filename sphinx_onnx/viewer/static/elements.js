/** @typedef {Record<string, string | ((event: any) => void)>} Attributes */

/**
 * Strings among the children become text nodes, so a model's names are never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name.slice("on".length), value);
    else made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * A long list shows a part, and a button for the next.
 * @template T
 * @param {T[]} items
 * @param {number} step
 * @param {(item: T) => HTMLElement} make
 * @returns {HTMLElement[]}
 */
export function inParts(items, step, make) {
  const rest = items.slice(step);
  const more = button([`Show more (${rest.length} left)`], () => {
    const next = inParts(rest, step * 2, make);
    more.replaceWith(...next);
    (next[0].querySelector("button") ?? next[0]).focus();
  }, { class: "ox-link" });
  return [...items.slice(0, step).map(make), ...(rest.length ? [more] : [])];
}

/** @param {string} text */
export function parseSvg(text) {
  const parsed = new DOMParser().parseFromString(text, "image/svg+xml");
  return document.importNode(/** @type {SVGSVGElement} */ (parsed.querySelector("svg")), true);
}

/**
 * @param {(Node | string)[]} content
 * @param {() => void} onclick
 * @param {Attributes} attributes
 */
export function button(content, onclick, attributes = {}) {
  return element("button", { type: "button", onclick, ...attributes }, ...content);
}

/**
 * @param {string} label
 * @param {string} path
 * @param {() => void} onclick
 */
export function iconButton(label, path, onclick) {
  const icon = shape("svg", { viewBox: "0 0 14 14", "aria-hidden": "true" }, shape("path", { d: path }));
  return button([icon], onclick, { title: label, "aria-label": label });
}

/**
 * @param {string} text
 * @param {"span" | "div"} tag
 */
export function quiet(text, tag = "span") {
  return element(tag, { class: "ox-quiet" }, text);
}
