import { Addresses, addressIn, isLastInAddress, urlWith } from "./addresses.js";
import { Catalogue } from "./catalogue.js";
import { Details } from "./details.js";
import { carriedBy, sentBy } from "./edges.js";
import { element, parseSvg } from "./elements.js";
import { onKey } from "./keys.js";
import { boxesAround, framesOf, nodesOf, placeAlone, placeInFigure, placeOfBox, placeOfNode, roundAt, roundOf, terminalAt, trailOf } from "./places.js";
import { centre, reword, Stage } from "./stage.js";
import { surroundings } from "./surroundings.js";
import { Toolbar } from "./toolbar.js";

/** @import { Camera } from "./camera.js" */
/** @import { ModelNode, Value, View } from "./catalogue.js" */
/** @import { Place } from "./places.js" */

const FEW_BOXES = 8; // up to here, a figure with nothing to open needs no toolbar

/** Brings one figure to life. Its data is parsed when it comes into view, so that a first click need not wait. */
export class Viewer {
  /**
   * @param {HTMLElement} root
   * @param {HTMLScriptElement} data
   * @param {string} key Its name in the page's address; with none, it leaves the address alone.
   */
  constructor(root, data, key) {
    this.data = data;
    this.key = key;
    /** @type {{catalogue?: Catalogue, addresses?: Addresses, place?: Place}} */
    this.state = {};
    this.written = "{}"; // its fields in the address
    /** @type {Map<View | ModelNode, Camera>} */
    this.cameras = new Map();
    const hasNodes = !data.textContent?.includes('"ref":[]');
    const stage = this.stage = new Stage(root, hasNodes);
    this.details = new Details(this);
    this.toolbar = new Toolbar(this, hasNodes);
    stage.bar = this.toolbar.bar;
    stage.bar.hidden = stage.boxes.length <= FEW_BOXES && !stage.svg.querySelector(".ox-more");
    root.prepend(stage.bar);
    root.append(this.details.panel);
    root.classList.add("ox-live");
    root.addEventListener("keydown", (event) => onKey(this, event));
    root.addEventListener("fullscreenchange", () => this.details.floating.raise());
    new IntersectionObserver((entries) => entries.some((each) => each.isIntersecting) && this.addresses).observe(root);
    stage.element.addEventListener("click", (event) => this.onClick(event));
    stage.element.addEventListener("ox-moved", () => this.details.floating.place());
    for (const type of ["pointerover", "focusin"]) {
      stage.element.addEventListener(type, (event) => stage.light(stage.partAt(event.target)));
    }
    for (const type of ["pointerleave", "focusout"]) stage.element.addEventListener(type, () => stage.light(null));
    if (key) {
      addEventListener("popstate", () => this.followAddress(false));
      const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
      this.followAddress(isLastInAddress(key) && arrival?.type === "navigate");
    }
  }

  get catalogue() {
    return (this.state.catalogue ??= new Catalogue(this.data.textContent ?? "", this.data.dataset.operatorUrl ?? ""));
  }

  get addresses() {
    return (this.state.addresses ??= new Addresses(this.catalogue, JSON.parse(this.data.dataset.selections ?? "{}")));
  }

  get place() { return (this.state.place ??= { view: this.catalogue.views[0], round: 0 }); }

  /** @param {boolean} scrolls */
  followAddress(scrolls) {
    const address = addressIn(this.key, location.search);
    if (JSON.stringify(address) === this.written) return;
    this.written = JSON.stringify(address);
    const { place, isExact } = this.addresses.find(address);
    const hadFocus = this.stage.root.contains(document.activeElement);
    const left = [...trailOf(this.place), this.place.box].findLast((box) => box?.view === place.view);
    const shown = this.show(place);
    if (hadFocus) this.stage.focusBox(this.stage.boxById((place.node ? place.box : left ?? place.box)?.id));
    if (!isExact) this.toolbar.notice.textContent = "The model has changed since this link was made. This is the nearest place.";
    // The browser goes to an anchor once the page has loaded; this comes after it.
    const scroll = () => setTimeout(() => centre(shown ?? this.stage.boxes[0]));
    const anchor = document.getElementById(location.hash.slice(1));
    if (scrolls && (!anchor || address.select)) addEventListener("load", scroll, { once: true });
  }

  /**
   * Whatever changes the address is a step in the history.
   * @param {Place} place
   * @param {Element} [edge]
   */
  go(place, edge) {
    const shown = this.show(place, edge);
    if (shown) this.stage.reveal(shown);
    this.stage.focusBox(this.stage.boxById(place.box?.id ?? place.alone?.row.toString()));
    this.details.floating.place();
    if (this.details.floating.isOpen) this.details.panel.focus({ preventScroll: true });
    if (!this.key) return;
    const url = urlWith(this.key, this.addresses.of(place));
    this.written = JSON.stringify(addressIn(this.key, url.search));
    if (url.search === location.search) return;
    url.hash = "";
    history.pushState(history.state, "", url);
  }

  /** @param {Place} place */
  cameraFor({ view, alone }) {
    if (view && !view.outside) return this.stage.home;
    const subject = view ?? /** @type {ModelNode} */ (alone);
    const camera = this.cameras.get(subject) ??
      this.stage.prepareInner("svg" in subject ? parseSvg(subject.svg) : surroundings(subject));
    this.cameras.set(subject, camera);
    return camera;
  }

  /**
   * Return what is chosen in the picture, if anything.
   * @param {Place} place
   * @param {Element} [edge]
   */
  show(place, edge) {
    const { stage, details, toolbar } = this;
    const { view, alone, node, values, marked = [] } = this.state.place = place;
    for (const each of stage.svg.querySelectorAll(".ox-chosen, .ox-found")) each.classList.remove("ox-chosen", "ox-found");
    toolbar.notice.textContent = "";
    toolbar.showTrail(place);
    stage.bar.hidden &&= !toolbar.crumbs.hasChildNodes();
    stage.show(this.cameraFor(place));
    this.wordTerminals(stage.svg);
    for (const box of new Set(marked.flatMap(boxesAround))) {
      if (box.view === view) stage.boxById(box.id)?.classList.add("ox-found");
    }
    const carrier = values && view?.boxes.find((box) => (
      box.ends.some((end) => end.values.includes(values[0])) || box.own.includes(/** @type {ModelNode} */ (values[0].maker))));
    const id = view ? (place.box ?? carrier)?.id : alone?.row.toString();
    const line = place.edge && stage.svg.querySelector(`.ox-edge[data-from="${place.edge.from.id}"][data-to="${place.edge.to.id}"]`);
    const chosen = /** @type {SVGGraphicsElement | null} */ (edge ?? line ?? stage.boxById(id));
    if (values || node) chosen?.classList.add("ox-chosen");
    stage.light(null);
    const anchor = chosen?.matches(".ox-is-frame") ? stage.svg.querySelector(`.ox-title[data-id="${id}"]`) : chosen;
    if (values) details.showValues(values, place.remark, anchor ?? stage.bar);
    else if (node) details.showNode(node, anchor ?? stage.bar);
    else details.floating.hide();
    return chosen;
  }

  /**
   * Let the inputs and outputs of a picture read as they do in the reader's round.
   * @param {SVGSVGElement} svg
   */
  wordTerminals(svg) {
    for (const box of this.place.view?.boxes.filter(({ ends }) => ends[0]?.lines.length) ?? []) {
      reword(svg, box.id, terminalAt(this.place, box).lines);
    }
  }

  /**
   * @param {Place & {values: Value[]}} place
   * @param {Element} [edge]
   */
  showTensors(place, edge) {
    if (place.values.length) return this.go(place, edge);
    this.closeCard();
    this.toolbar.notice.textContent = this.catalogue.unlisted ? "This is past the viewer's budget." : "No tensor is known for this in this round.";
  }

  /** @param {SVGGElement} shape */
  activate(shape) {
    if (shape.matches(".ox-is-tag")) return this.chooseEdge(shape);
    if (shape.dataset.key) return this.showInset(shape.dataset.key);
    const { place, catalogue } = this;
    const box = place.view?.boxes.find(({ id }) => id === shape.dataset.id);
    const near = catalogue.nodes[Number(shape.dataset.id)];
    if (!box) return near && this.go(placeOfNode(near));
    const round = roundAt(place, box);
    const [node] = nodesOf(box, round).sort((a, b) => a.row - b.row);
    // A round that is spelt in other operators is not in the picture of the inside.
    if (box.inside && !box.own.some((own) => own.round === round)) this.go({ view: box.inside, round });
    else if (box.ends.length) this.showTensors({ view: box.view, round, box, values: terminalAt(place, box).values });
    else if (node) this.go(box.kind === "group" ? placeAlone(node) : { view: box.view, round, box, node });
    else if (box.kind === "group") this.toolbar.notice.textContent = "This box is past the viewer's budget.";
  }

  /** @param {string} key */
  showInset(key) {
    const [view] = this.catalogue.views;
    const frame = /** @type {SVGGElement} */ (this.stage.svg.querySelector(`[data-inset="${key}"]`));
    const held = view.boxes.filter((box) => box.kind !== "frame" && framesOf(box)[0]?.id === frame.dataset.id);
    this.stage.camera.reveal(frame);
    frame.firstElementChild?.scrollIntoView({ block: "nearest", behavior: "instant" });
    this.go({ view, round: 0, box: held.find((box) => box.kind === "input") ?? held[0] });
    frame.classList.add("ox-found");
  }

  /** @param {SVGGElement} edge */
  chooseEdge(edge) {
    const { place, catalogue } = this;
    const { from, to } = edge.dataset;
    const found = place.view?.edges.find((each) => each.from.id === from && each.to.id === to);
    if (found) return this.showTensors({ ...place, node: undefined, ...carriedBy(place, found) }, edge);
    const [maker, reader] = [from, to].map((id) => catalogue.nodes[Number(id)]);
    const values = maker?.makes.flatMap((value) => (value && reader?.reads.includes(value) ? value : []));
    if (values?.length) this.go({ ...place, values }, edge);
  }

  /**
   * The letter after a tag's source gives what all its readers get.
   * @param {SVGGElement} letter
   */
  chooseTag(letter) {
    const [view] = this.catalogue.views;
    const mark = this.stage.svg.querySelector(`.ox-is-tag[data-tag="${letter.dataset.tag}"]`);
    const source = view.boxes.find(({ id }) => id === mark?.getAttribute("data-from"));
    if (source) this.showTensors({ view, round: 0, ...sentBy(source) }, letter);
  }

  /** @param {MouseEvent} event */
  onClick({ target }) {
    if (this.stage.camera.dragged) return;
    const box = this.stage.partAt(target);
    const edge = target instanceof Element && target.closest(".ox-edge");
    if (edge) this.chooseEdge(/** @type {SVGGElement} */ (edge));
    else if (box?.dataset.tag && !box.dataset.id) this.chooseTag(box);
    else if (box?.getAttribute("role") === "button" && !box.matches(".ox-chosen")) this.activate(box);
    else if (this.details.floating.isOpen) this.closeCard();
  }

  closeCard() {
    const { view, alone, round, box } = this.place;
    const tag = /** @type {SVGGElement | null} */ (this.stage.svg.querySelector(".ox-is-tag.ox-chosen"));
    this.go({ view, alone, round, box });
    if (tag) this.stage.focusBox(tag);
  }

  stepBack() {
    const { finder } = this.toolbar;
    const { view, alone, round } = this.place;
    const box = view?.outside;
    if (finder.floating.isOpen) {
      finder.floating.hide();
      finder.field.focus();
    } else if (this.details.floating.isOpen) this.closeCard();
    else if (box) this.go(placeOfBox(box, round));
    else if (alone) this.go(placeInFigure(alone) ?? { view: this.catalogue.views[0], round: 0 });
    else this.stage.root.classList.remove("ox-filling");
  }

  toggleFullScreen() {
    this.stage.toggleFullScreen();
    this.details.floating.place();
  }

  async copyLink() {
    const address = this.addresses.of(this.place);
    const url = urlWith(this.key, Object.keys(address).length ? address : { level: "0" });
    url.hash = "";
    const { notice } = this.toolbar;
    try {
      await navigator.clipboard.writeText(url.href);
      notice.textContent = "Link copied";
    } catch { // a page on plain HTTP has no clipboard
      notice.textContent = url.href;
      getSelection()?.selectAllChildren(notice);
    }
  }

  download() {
    const { place, stage } = this;
    const svg = /** @type {SVGSVGElement} */ ((stage.camera === stage.home ? stage.original : stage.svg).cloneNode(true));
    this.wordTerminals(svg);
    const [, , width, height] = stage.camera.home;
    const size = { viewBox: stage.camera.home.join(" "), width: `${width}pt`, height: `${height}pt` };
    for (const [name, value] of Object.entries(size)) svg.setAttribute(name, value);
    for (const grip of svg.querySelectorAll(".ox-grip")) grip.remove();
    const trail = trailOf({ view: place.view, round: 0 });
    const rounds = trail.filter((box) => box.kind === "frame" && box.repeat > 1).map((box) => `${roundOf(place.round, box) + 1} of ${box.repeat}`);
    const titles = place.view ? trail.filter((box) => box.repeat === 1).map((box) => box.title) : [place.alone?.op];
    const words = [...rounds, ...[...new Set(titles)].slice(-2)].join(" ").match(/[\p{L}\p{N}]+/gu) ?? [];
    const href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }));
    element("a", { href, download: `${[this.data.dataset.name, ...words].join("-").slice(0, 100)}.svg` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 10000);
  }
}
