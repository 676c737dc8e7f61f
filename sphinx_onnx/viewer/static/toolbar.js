import { button, element, iconButton, quiet } from "./elements.js";

/** @import { ModelNode } from "./catalogue.js" */
/** @import { Viewer } from "./viewer.js" */

const MOST_HITS = 40;

/** The breadcrumb, the search field and the buttons. */
export class Toolbar {
  /**
   * @param {Viewer} viewer
   * @param {boolean} hasNodes
   */
  constructor(viewer, hasNodes) {
    this.viewer = viewer;
    this.crumbs = element("nav", { class: "ox-crumbs", "aria-label": "Place in the model" });
    this.hits = element("div", { class: "ox-hits", hidden: "", onkeydown: (event) => this.stepHits(event) });
    this.field = element("input", {
      type: "search",
      placeholder: "Find a node",
      "aria-label": "Find a node by name or type",
      oninput: () => this.listHits(),
      onkeydown: (event) => this.stepHits(event),
    });
    const tools = element(
      "div",
      { class: "ox-tools" },
      ...(hasNodes ? [this.field, this.hits] : []),
      iconButton("Zoom in", "M7 2v10M2 7h10", () => viewer.camera.zoom(1.5)),
      iconButton("Zoom out", "M2 7h10", () => viewer.camera.zoom(1 / 1.5)),
      iconButton("Fit", "M2.5 2.5h9v9h-9z", () => viewer.camera.reset()),
      iconButton("Full screen", "M1 5V1h4M9 1h4v4M13 9v4H9M5 13H1V9", () => viewer.toggleFullScreen()),
      iconButton("Download SVG", "M7 1v8M3.5 6L7 9.5 10.5 6M2 12.5h10", () => viewer.download()),
    );
    this.bar = element("div", { class: "ox-ui ox-bar-top" }, this.crumbs, tools);
  }

  /** @param {number} view */
  showTrail(view) {
    const { catalogue } = this.viewer;
    /** @param {number} step */
    const titleOf = (step) => (step ? catalogue.views[step].title : "Model");
    /** @param {number} step */
    const crumb = (step) => step === view
      ? element("strong", { "aria-current": "location" }, titleOf(step))
      : button([titleOf(step)], () => this.viewer.goBackTo(step));
    this.crumbs.replaceChildren(...(view ? catalogue.trail(view).map(crumb) : []));
  }

  listHits() {
    const { catalogue } = this.viewer;
    const query = this.field.value.trim();
    const found = catalogue.find(query);
    /** @param {ModelNode} node */
    const row = (node) => button([element("strong", {}, node.op), " ", quiet(node.name || `node ${node.ref}`)], () => {
      this.hits.hidden = true;
      this.viewer.goToNode(node);
    });
    const count = `${found.length || "No"} match${found.length === 1 ? "" : "es"}` +
      (found.length > MOST_HITS ? `, the first ${MOST_HITS} listed` : "") +
      (catalogue.unlisted ? `; ${catalogue.unlisted} nodes are past the viewer's budget` : "");
    const status = element("div", { class: "ox-quiet", role: "status" }, count);
    this.hits.replaceChildren(status, ...found.slice(0, MOST_HITS).map(row));
    this.hits.hidden = !query;
  }

  /** @param {KeyboardEvent} event */
  stepHits(event) {
    const stops = [this.field, ...this.hits.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (this.hits.hidden && (step || event.key === "Enter")) this.listHits();
    else if (step) stops[stops.findIndex((stop) => stop === event.target) + step]?.focus();
    else if (event.key === "Enter" && event.target === this.field) stops[1]?.click();
    else return;
    event.preventDefault();
  }
}

