// The files of this folder are joined, in order, into one function.

/** Strings among the children become text nodes, so a model's names are never markup. */
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

function parseSvg(text) {
  const parsed = new DOMParser().parseFromString(text, "image/svg+xml");
  return document.importNode(parsed.documentElement, true);
}

function button(content, onclick, attributes = {}) {
  return element("button", { type: "button", onclick, ...attributes }, ...content);
}

function iconButton(label, path, onclick) {
  const icon = parseSvg(
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 14 14" aria-hidden="true"><path d="${path}"/></svg>`,
  );
  return button([icon], onclick, { title: label, "aria-label": label });
}

function quiet(text, tag = "span") {
  return element(tag, { class: "ox-quiet" }, text);
}

