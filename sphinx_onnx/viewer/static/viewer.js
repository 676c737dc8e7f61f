import { Camera } from "./camera.js";
import { Catalogue } from "./catalogue.js";
import { Details } from "./details.js";
import { element, parseSvg } from "./elements.js";
import { Toolbar } from "./toolbar.js";

/** @import { ModelNode } from "./catalogue.js" */
const FEW_BOXES = 8; // up to here, a figure with nothing to open needs no toolbar
/** @type {Record<string, number[] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * The boxes that take the focus, from the top down.
 * @param {SVGSVGElement} svg
 */
function stopsOf(svg) {
  /** @param {SVGGElement} box */
  const top = (box) => Number(box.firstElementChild?.getAttribute("y"));
  /** @type {NodeListOf<SVGGElement>} */
  const boxes = svg.querySelectorAll(".ox-box:not(.ox-is-frame), .ox-is-frame.ox-control");
  return [...boxes].sort((a, b) => top(a) - top(b));
}

/** Brings one figure to life. Its data is parsed when it is first used. */
export class Viewer {
  /**
   * @param {Element} root
   * @param {string} json
   * @param {string} operatorUrl
   */
  constructor(root, json, operatorUrl) {
    this.root = root;
    this.json = json;
    this.operatorUrl = operatorUrl;
    this.view = 0;
    /** @type {Catalogue | undefined} */
    this.parsed = undefined;
    this.stage = /** @type {HTMLElement} */ (root.querySelector(".ox-stage"));
    const svg = /** @type {SVGSVGElement} */ (this.stage.firstElementChild);
    this.firstSvg = svg.cloneNode(true);
    this.hasNodes = !json.includes('"ref":[]');
    this.cameras = new Map([[0, this.prepare(svg)]]);
    this.details = new Details(this);
    this.toolbar = new Toolbar(this, this.hasNodes);
    const isSmall = svg.querySelectorAll(".ox-box").length <= FEW_BOXES;
    this.toolbar.bar.hidden = isSmall && !svg.querySelector(".ox-more");
    root.prepend(this.toolbar.bar);
    root.append(this.details.panel);
    root.classList.add("ox-live");
    root.addEventListener("keydown", (event) => this.onKey(/** @type {KeyboardEvent} */ (event)));
    this.stage.addEventListener("click", (event) => this.onClick(event));
    for (const type of ["pointerover", "focusin"]) {
      this.stage.addEventListener(type, (event) => this.lightEdges(this.boxAt(event.target)));
    }
    for (const type of ["pointerleave", "focusout"]) {
      this.stage.addEventListener(type, () => this.lightEdges(null));
    }
  }

  get catalogue() { return (this.parsed ??= new Catalogue(this.json, this.operatorUrl)); }
  get camera() { return /** @type {Camera} */ (this.cameras.get(this.view)); }
  get boxes() { return stopsOf(this.camera.svg); }
  get fillsScreen() { return this.root.matches(":fullscreen, .ox-filling"); }

  /**
   * The figure is one tab stop; the arrow keys move within it.
   * @param {SVGSVGElement} svg
   */
  prepare(svg) {
    svg.setAttribute("role", "group");
    for (const [position, box] of stopsOf(svg).entries()) {
      const texts = svg.querySelectorAll(`[data-id="${box.dataset.id}"] text`);
      const label = [...texts].map((text) => text.textContent).join(", ");
      const opens = box.querySelector(".ox-more");
      const acts = opens || (this.hasNodes && !box.matches(".ox-is-input, .ox-is-output, .ox-is-weight"));
      box.setAttribute("tabindex", position ? "-1" : "0");
      box.setAttribute("role", acts ? "button" : "img");
      box.setAttribute("aria-label", opens ? `Open ${label}` : label);
    }
    return new Camera(svg, () => this.fillsScreen);
  }

  /** @type {(id: string | null | undefined) => SVGGElement | null} */
  boxById(id) { return this.camera.svg.querySelector(`.ox-box[data-id="${id}"]`); }

  /** @param {EventTarget | null} target */
  boxAt(target) {
    return target instanceof Element ? this.boxById(target.closest("[data-id]")?.getAttribute("data-id")) : null;
  }

  /** @param {SVGGElement | null} box */
  lightEdges(box) {
    for (const edge of /** @type {NodeListOf<SVGGElement>} */ (this.camera.svg.querySelectorAll(".ox-edge"))) {
      edge.classList.toggle("ox-lit", [edge.dataset.from, edge.dataset.to].includes(box?.dataset.id));
    }
  }

  /** @param {SVGGElement | null} [wanted] */
  focusBox(wanted) {
    const box = wanted ?? this.boxes[0];
    for (const other of this.boxes) other.setAttribute("tabindex", other === box ? "0" : "-1");
    this.camera.reveal(box);
    box.focus();
  }

  /** @param {number} view */
  show(view) {
    this.details.close();
    if (!this.cameras.has(view)) {
      const svg = parseSvg(this.catalogue.views[view].svg);
      svg.classList.add("ox-inner");
      this.cameras.set(view, this.prepare(svg));
    }
    this.view = view;
    this.stage.replaceChildren(this.camera.svg);
    this.toolbar.showTrail(view);
    if (this.root.getBoundingClientRect().top < 0) this.toolbar.bar.scrollIntoView({ block: "center" });
  }

  /** @param {number} view */
  goBackTo(view) {
    const trail = this.catalogue.trail(this.view);
    const { box } = this.catalogue.views[trail[trail.indexOf(view) + 1]];
    this.show(view);
    this.focusBox(this.boxById(box));
  }

  /** @param {ModelNode} node */
  goToNode(node) {
    this.show(node.view);
    const box = this.boxById(node.box);
    if (box) this.focusBox(box);
    this.details.showNode(node, box);
  }

  /** @param {SVGGElement} box */
  activate(box) {
    const id = box.dataset.id ?? "";
    const inside = this.catalogue.views[this.view].opens[id];
    const [node] = this.catalogue.nodesOf(this.view, id);
    if (inside) {
      this.show(inside);
      this.focusBox();
    } else if (node && inside === undefined) this.details.showNode(node, box);
    else this.details.showPastBudget(box);
  }

  /** @param {MouseEvent} event */
  onClick(event) {
    if (this.camera.dragged) return;
    const box = this.boxAt(event.target);
    this.toolbar.hits.hidden = true;
    if (box?.getAttribute("role") === "button" && box !== this.details.box) this.activate(box);
    else this.details.close();
  }

  /**
   * Up and down go through every box in turn; left and right go to the nearest on that side.
   * @param {SVGGElement} box
   * @param {number[]} arrow
   */
  neighbour(box, [dx, dy]) {
    if (dy) return this.boxes[this.boxes.indexOf(box) + dy];
    /** @param {SVGGElement} shape */
    const centre = (shape) => {
      const { x, y, width, height } = shape.getBBox();
      return [x + width / 2, y + height / 2];
    };
    const [x, y] = centre(box);
    /** @param {SVGGElement} other */
    const distance = (other) => Math.abs(centre(other)[0] - x) + 3 * Math.abs(centre(other)[1] - y);
    return this.boxes
      .filter((other) => (centre(other)[0] - x) * dx > 1)
      .sort((a, b) => distance(a) - distance(b))[0];
  }

  stepBack() {
    if (!this.toolbar.hits.hidden) {
      this.toolbar.hits.hidden = true;
      this.toolbar.field.focus();
    } else if (this.details.isOpen) this.details.close(true);
    else if (this.view) this.goBackTo(this.catalogue.views[this.view].parent);
    else this.root.classList.remove("ox-filling");
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { key } = event;
    const box = this.boxAt(event.target);
    const arrow = ARROWS[key];
    if (key === "Escape" || (box && key === "Backspace")) this.stepBack();
    else if (!box) return;
    else if (arrow && event.shiftKey) this.camera.pan(-60 * arrow[0], -60 * arrow[1]);
    else if (arrow) this.focusBox(this.neighbour(box, arrow) ?? box);
    else if (key === "Enter" || key === " ") {
      if (box.getAttribute("role") === "button") this.activate(box);
    } else if (key === "+" || key === "=") this.camera.zoom(1.5);
    else if (key === "-") this.camera.zoom(1 / 1.5);
    else if (key === "0") this.camera.reset();
    else if (key === "/") this.toolbar.field.focus();
    else return;
    event.preventDefault();
    event.stopPropagation(); // Sphinx turns the page on an arrow key
  }

  /** Phones and embedded pages may have no full screen; there the figure fills the window. */
  toggleFullScreen() {
    this.details.close();
    if (document.fullscreenElement) document.exitFullscreen();
    else if (document.fullscreenEnabled) this.root.requestFullscreen();
    else this.root.classList.toggle("ox-filling");
  }

  download() {
    const text = this.view
      ? this.catalogue.views[this.view].svg
      : new XMLSerializer().serializeToString(this.firstSvg);
    const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
    element("a", { href, download: "model.svg" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 10000);
  }
}
