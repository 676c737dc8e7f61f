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
  const icon = parseSvg(
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 14 14" aria-hidden="true"><path d="${path}"/></svg>`,
  );
  return button([icon], onclick, { title: label, "aria-label": label });
}

/**
 * @param {string} text
 * @param {"span" | "div"} tag
 */
export function quiet(text, tag = "span") {
  return element(tag, { class: "ox-quiet" }, text);
}
