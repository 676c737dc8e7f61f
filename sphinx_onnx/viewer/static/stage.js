import { Camera } from "./camera.js";
import { shape } from "./elements.js";
import { light } from "./lights.js";
import { scrollToMainPath } from "./main_path.js";

/** @import { Line } from "./catalogue.js" */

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

/**
 * The tags and keys on a box's outline. They take the focus after it.
 * @type {(svg: SVGSVGElement, box: SVGGElement) => SVGGElement[]}
 */
function marksOn(svg, { dataset: { id } }) {
  return [.../** @type {NodeListOf<SVGGElement>} */ (svg.querySelectorAll(`.ox-is-tag[data-to="${id}"], .ox-key[data-of="${id}"]`))];
}

/**
 * What a box says. A sign, and an end of an inset, have no words of their own.
 * @type {(svg: SVGSVGElement, id: string | undefined) => string[]}
 */
function wordsOf(svg, id) {
  const box = svg.querySelector(`.ox-title[data-id="${id}"]`) ?? svg.querySelector(`.ox-box[data-id="${id}"]`);
  const words = Array.from(box?.querySelectorAll("text") ?? [], (text) => text.textContent ?? "");
  return words.length ? words : [["input", "output"].find((kind) => box?.matches(`.ox-is-${kind}`)) ?? "join"];
}

/**
 * Firefox scrolls to a shape, but not to a group of them.
 * @param {Element} part
 */
export function centre(part) { part.firstElementChild?.scrollIntoView({ block: "center", behavior: "instant" }); }

/**
 * Write other lines into an input or output, which has the room for them.
 * @param {SVGSVGElement} svg
 * @param {string} id
 * @param {Line[]} lines
 */
export function reword(svg, id, lines) {
  const box = /** @type {SVGGElement} */ (svg.querySelector(`.ox-box[data-id="${id}"]`));
  const [left, top, width, height] = ["x", "y", "width", "height"].map((name) => Number(box.firstElementChild?.getAttribute(name)));
  const [ink, muted] = [box.querySelector("text"), svg.querySelector("text.ox-muted")].map((text) => text?.getAttribute("fill"));
  /** @type {(line: Line) => number} */
  const heightOf = ({ bold }) => (bold ? 13 : 11.5); // as `diagram/diagram.py` sets rows
  for (const text of box.querySelectorAll("text")) text.remove();
  let y = top + (height - lines.reduce((sum, line) => sum + heightOf(line), 0)) / 2 - 3.1;
  for (const line of lines) {
    const x = left + (width - line.boldWidth - line.restWidth) / 2;
    y += heightOf(line);
    /** @type {(text: string, look: Record<string, string | number>) => void} */
    const write = (text, look) => {
      if (text) box.append(shape("text", { y, lengthAdjust: "spacingAndGlyphs", ...look }, text));
    };
    write(line.bold, { class: "ox-ink", fill: ink ?? "", x, textLength: line.boldWidth, "font-size": 10.5, "font-weight": "bold" });
    write(line.rest, { class: "ox-muted", fill: muted ?? ink ?? "", x: x + line.boldWidth, textLength: line.restWidth, "font-size": 9 });
  }
}

/** Shows one picture at a time, and keeps the page from moving when it changes. */
export class Stage {
  /**
   * @param {HTMLElement} root
   * @param {boolean} hasNodes
   */
  constructor(root, hasNodes) {
    this.root = root;
    this.hasNodes = hasNodes;
    this.element = /** @type {HTMLElement} */ (root.querySelector(".ox-stage"));
    const svg = /** @type {SVGSVGElement} */ (this.element.firstElementChild);
    this.original = /** @type {SVGSVGElement} */ (svg.cloneNode(true));
    this.home = this.camera = this.prepare(svg);
    /** @type {HTMLElement} */
    this.bar = root;
    this.drop = 0; // from the stage's top to the picture's
    this.columnWidth = 0;
    scrollToMainPath(this.element, svg);
    addEventListener("scroll", () => this.followScroll(), { capture: true, passive: true });
  }

  get svg() { return this.camera.svg; }
  get boxes() { return stopsOf(this.svg); }
  get stops() {
    const hasMarks = this.svg.querySelector(".ox-is-tag, .ox-key");
    return hasMarks ? this.boxes.flatMap((box) => [box, ...marksOn(this.svg, box)]) : this.boxes;
  }

  get fillsScreen() { return this.root.matches(":fullscreen, .ox-filling"); }

  /**
   * The figure is one tab stop; the arrow keys move within it.
   * @param {SVGSVGElement} svg
   */
  prepare(svg) {
    svg.setAttribute("role", "group");
    for (const [position, box] of stopsOf(svg).entries()) {
      const opens = box.querySelector(".ox-more");
      box.setAttribute("tabindex", position ? "-1" : "0");
      const isButton = opens || this.hasNodes;
      box.setAttribute("role", isButton ? "button" : "img");
      if (opens) box.setAttribute("aria-expanded", "false");
      if (!(isButton && box.querySelector("text"))) box.setAttribute("aria-label", wordsOf(svg, box.dataset.id).join(", "));
    }
    for (const mark of /** @type {NodeListOf<SVGGElement>} */ (svg.querySelectorAll(".ox-is-tag, .ox-key"))) {
      const { tag, key, from } = mark.dataset;
      mark.setAttribute("tabindex", "-1");
      mark.setAttribute("role", "button");
      mark.setAttribute("aria-label", key ? `${key}: go to its inset` : `${tag}: from ${wordsOf(svg, from)[0]}`);
    }
    for (const line of this.hasNodes ? svg.querySelectorAll(".ox-edge > path") : []) {
      line.after(shape("path", { class: "ox-grip", d: line.getAttribute("d") ?? "" }));
    }
    return new Camera(svg, () => this.fillsScreen && this.element.scrollHeight <= this.element.clientHeight + 1);
  }

  /** @param {SVGSVGElement} svg */
  prepareInner(svg) {
    svg.classList.add("ox-inner");
    if (this.root.matches(".ox-sized")) svg.setAttribute("width", this.original.getAttribute("width") ?? "");
    return this.prepare(svg);
  }

  /** @type {(id: string | null | undefined) => SVGGElement | null} */
  boxById(id) { return this.svg.querySelector(`.ox-box[data-id="${id}"]`); }

  /** @param {EventTarget | null} target */
  boxAt(target) {
    return target instanceof Element ? this.boxById(target.closest("[data-id]")?.getAttribute("data-id")) : null;
  }

  /**
   * The tag, the key or else the box that an event is about.
   * @param {EventTarget | null} target
   */
  partAt(target) {
    const mark = target instanceof Element && target.closest("[data-tag], .ox-key");
    return /** @type {SVGGElement | null} */ (mark || this.boxAt(target));
  }

  /**
   * An inside takes the room of the figure, and starts where the reader is looking.
   * @param {Camera} camera
   */
  show(camera) {
    if (camera === this.camera) return;
    const { style } = this.element;
    const before = this.element.getBoundingClientRect();
    const isHome = camera === this.home;
    if (this.camera === this.home && !this.fillsScreen) this.homeHeight = before.height;
    const seen = Math.min(before.height, innerHeight - before.top);
    style.minHeight = isHome ? "" : `${Math.max(this.homeHeight ?? 0, this.fillsScreen ? 0 : seen)}px`;
    this.camera = camera;
    this.element.replaceChildren(this.svg);
    this.setDrop(isHome || this.fillsScreen ? 0 : this.bar.getBoundingClientRect().bottom - before.top);
    this.element.scrollTop = 0;
    scrollToMainPath(this.element, this.svg);
    this.keepSize();
  }

  /** @param {number} pixels */
  setDrop(pixels) {
    this.drop = Math.max(0, pixels);
    this.element.style.paddingTop = `${this.drop}px`;
  }

  /** Keep the toolbar in view, below the theme's own header, also where a box around it defeats `sticky`. */
  followScroll() {
    const { bar } = this;
    const whole = this.root.getBoundingClientRect();
    if (bar.hidden || whole.bottom < 0 || whole.top > innerHeight) return;
    const header = this.fillsScreen ? 0 : this.headerHeight(whole.left + whole.width / 2);
    Object.assign(bar.style, { top: `${header}px`, translate: "" });
    const now = bar.getBoundingClientRect();
    const wanted = Math.min(Math.max(header, whole.top), whole.bottom - now.height);
    const lag = Math.max(0, wanted - now.top);
    if (lag > 1) bar.style.translate = `0 ${lag}px`;
    if (this.drop) this.setDrop(Math.min(this.drop, now.bottom + lag - this.element.getBoundingClientRect().top));
  }

  /** @param {number} x */
  headerHeight(x) {
    let bottom = 0;
    for (let bars = 0; bars < 3; bars += 1) {
      const pinned = document.elementsFromPoint(x, bottom + 1).find((each) => (
        !this.root.contains(each) && each.getBoundingClientRect().height < innerHeight / 3 &&
        ["fixed", "sticky"].includes(getComputedStyle(each).position)));
      bottom = pinned?.getBoundingClientRect().bottom ?? bottom;
    }
    return bottom;
  }

  /** In full screen a picture grows to fit, but is never smaller than in the page. */
  keepSize() {
    const [, , width, height] = this.camera.home;
    const inPage = this.camera === this.home && this.homeScale ? this.homeScale : Math.min(4 / 3, this.columnWidth / width);
    this.element.style.setProperty("--ox-full-width", `${width * Math.max(1, inPage)}px`);
    this.element.style.setProperty("--ox-full-height", `${height * Math.max(1, inPage)}px`);
  }

  /** Phones and embedded pages may have no full screen; there the figure fills the window. */
  toggleFullScreen() {
    if (!this.fillsScreen) {
      this.columnWidth = this.element.clientWidth;
      this.homeScale = this.camera === this.home ? this.svg.getBoundingClientRect().width / this.home.home[2] : 0;
      this.setDrop(0);
      this.keepSize();
      Object.assign(this.bar.style, { top: "", translate: "" });
    }
    if (document.fullscreenElement) document.exitFullscreen();
    else if (document.fullscreenEnabled) this.root.requestFullscreen();
    else this.root.classList.toggle("ox-filling");
  }

  /**
   * Scroll only if none of it can be seen.
   * @param {SVGGraphicsElement} part
   */
  reveal(part) {
    this.camera.reveal(part);
    const [seen, room] = [part, this.element].map((each) => each.getBoundingClientRect());
    const top = this.bar.getBoundingClientRect().bottom;
    if (seen.bottom < top + 8 || seen.top > innerHeight - 8) centre(part);
    else if (seen.left < room.left || seen.right > room.right) {
      this.element.scrollLeft += (seen.left + seen.right - room.left - room.right) / 2;
    }
  }

  /** @param {SVGGElement | null} [wanted] */
  focusBox(wanted) {
    const { stops } = this;
    const box = wanted && stops.includes(wanted) ? wanted : stops[0];
    for (const other of stops) other.setAttribute("tabindex", other === box ? "0" : "-1");
    box.focus({ preventScroll: true });
  }

  /**
   * With no part, a tag whose card is open stays lit: a finger cannot hover.
   * @param {SVGGElement | null} part
   */
  light(part) { light(this.svg, part ?? this.svg.querySelector("[data-tag].ox-chosen")); }
}
