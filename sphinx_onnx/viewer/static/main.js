import { Viewer } from "./viewer.js";

// A notebook runs this script once for each figure.
for (const figure of document.querySelectorAll("div.ox-figure:not(.ox-live)")) {
  const data = figure.querySelector("script");
  if (data) new Viewer(figure, data.text, data.dataset.operatorUrl ?? "");
}
