import { button, element, inParts, quiet } from "./elements.js";
import { Floating } from "./floating.js";
import { Index } from "./search.js";

/** @import { Viewer } from "./viewer.js" */

const HITS_AT_FIRST = 40;

/** The search field and its results. */
export class Finder {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    /** @type {Index | undefined} */
    this.made = undefined;
    this.hits = element("div", { class: "ox-ui ox-hits", onkeydown: (event) => this.step(event) });
    this.floating = new Floating(this.hits);
    this.floating.maySitBeside = false;
    this.field = element("input", {
      type: "search",
      placeholder: "Find",
      "aria-label": "Find a node, value, module or layer",
      onfocus: () => setTimeout(() => this.index),
      oninput: () => this.list(),
      onkeydown: (event) => this.step(event),
    });
    for (const type of ["pointerdown", "focusin"]) {
      document.addEventListener(type, ({ target }) => {
        if (target !== this.field && !this.hits.contains(/** @type {Node} */ (target))) this.floating.hide();
      });
    }
  }

  get index() { return (this.made ??= new Index(this.viewer.catalogue)); }

  list() {
    const query = this.field.value.trim();
    if (!query) return this.floating.hide();
    const found = this.index.find(query);
    const { unlisted } = this.viewer.catalogue;
    const count = `${found.length || "No"} match${found.length === 1 ? "" : "es"}` +
      (unlisted ? `; ${unlisted} nodes are past the viewer's budget` : "");
    const rows = inParts(found, HITS_AT_FIRST, ({ title, remark, where, place }) => (
      button([element("strong", {}, title), " ", quiet(remark), ...(where ? [quiet(where, "div")] : [])], () => {
        this.floating.hide();
        this.viewer.go(place());
      })));
    this.hits.replaceChildren(element("div", { class: "ox-quiet", role: "status" }, count), ...rows);
    this.floating.show(this.field);
    this.hits.scrollTop = 0;
  }

  /** @param {KeyboardEvent} event */
  step(event) {
    const stops = [this.field, ...this.hits.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!this.floating.isOpen && (step || event.key === "Enter")) this.list();
    else if (step) stops[stops.findIndex((stop) => stop === event.target) + step]?.focus();
    else if (event.key === "Enter" && event.target === this.field) stops[1]?.click();
    else return;
    event.preventDefault();
  }
}
