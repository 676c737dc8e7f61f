import { Viewer } from "./viewer.js";

/** @type {Map<string, number>} */
const namesakes = new Map();
// A notebook runs this script once for each figure.
for (const figure of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("div.ox-figure:not(.ox-live)"))) {
  const data = figure.querySelector("script");
  const key = data?.dataset.key ?? "";
  const count = (namesakes.get(key) ?? 0) + 1;
  namesakes.set(key, count);
  if (data) new Viewer(figure, data, key && count > 1 ? `${key}~${count}` : key);
}
