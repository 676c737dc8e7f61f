import { cardInRound } from "./edges.js";
import { button, element, iconButton, quiet } from "./elements.js";
import { Finder } from "./finder.js";
import { branchesTo, framesOf, inRound, roundOf, roundsIn, trailOf } from "./places.js";

/** @import { Box } from "./catalogue.js" */
/** @import { Place } from "./places.js" */
/** @import { Viewer } from "./viewer.js" */

const LINK = "M6 8l2-2M5 6L3 8a2.1 2.1 0 0 0 3 3l2-2M9 8l2-2a2.1 2.1 0 0 0-3-3L6 5";

/** The breadcrumb, the search field and the buttons. */
export class Toolbar {
  /**
   * @param {Viewer} viewer
   * @param {boolean} hasNodes
   */
  constructor(viewer, hasNodes) {
    this.viewer = viewer;
    this.finder = new Finder(viewer);
    this.crumbs = element("div", { class: "ox-crumbs", role: "group", "aria-label": "Place in the model" });
    this.notice = element("div", { class: "ox-notice", "aria-live": "polite" });
    const { stage } = viewer;
    const tools = element(
      "div",
      { class: "ox-tools" },
      ...(hasNodes ? [this.finder.field, this.finder.hits] : []),
      iconButton("Zoom in", "M7 2v10M2 7h10", () => stage.camera.zoom(1.5)),
      iconButton("Zoom out", "M2 7h10", () => stage.camera.zoom(1 / 1.5)),
      iconButton("Fit", "M2.5 2.5h9v9h-9z", () => stage.camera.reset()),
      iconButton("Full screen", "M1 5V1h4M9 1h4v4M13 9v4H9M5 13H1V9", () => viewer.toggleFullScreen()),
      ...(viewer.key ? [iconButton("Copy link", LINK, () => viewer.copyLink())] : []),
      iconButton("Download SVG", "M7 1v8M3.5 6L7 9.5 10.5 6M2 12.5h10", () => viewer.download()),
    );
    this.bar = element("div", { class: "ox-ui ox-bar-top" }, this.crumbs, tools, this.notice);
  }

  /** @param {Place} place */
  showTrail(place) {
    const trail = trailOf(place);
    const isHome = place.view && !place.view.outside;
    const last = place.view?.outside;
    /** @type {(title: string, target: Place, isHere: boolean) => HTMLElement} */
    const crumb = (title, target, isHere) => (isHere
      ? element("strong", { "aria-current": "location" }, title)
      : button([title], () => this.viewer.go(target)));
    const crumbs = trail.flatMap((box, level) => {
      const round = place.round % roundsIn(box.view, framesOf(box));
      // A closed repeat opens to a frame of the same name.
      const isSecond = box.kind === "frame" && trail[level - 1]?.title === box.title;
      const target = box.inside ? { view: box.inside, round, box: trail[level + 1] } : { view: box.view, round, box };
      const own = isSecond ? [] : [crumb(box.real ? `${box.title} (${box.real})` : box.title, target, box === last)];
      return box.kind === "frame" && box.repeat > 1 ? [...own, this.roundChoice(place, box)] : own;
    });
    const home = { view: this.viewer.catalogue.views[0], round: 0 };
    if (trail.length) home.round = place.round % roundsIn(home.view, framesOf(trail[0]));
    const first = crumb("Model", { ...home, box: trail.findLast((box) => box.view === home.view) }, Boolean(isHome));
    if (place.alone) crumbs.push(...branchesTo(place.alone).map((name) => quiet(name)), crumb(place.alone.op, place, true));
    this.crumbs.replaceChildren(...(isHome && trail.every((box) => box.repeat === 1) ? [] : [first, ...crumbs]));
  }

  /**
   * @param {Place} place
   * @param {Box} frame
   */
  roundChoice(place, frame) {
    const step = roundsIn(frame.view, framesOf(frame.frame));
    const now = roundOf(place.round, frame);
    const onchange = () => {
      const position = [...this.crumbs.querySelectorAll("select")].indexOf(choice);
      const next = inRound(place, place.round + (choice.selectedIndex - now) * step);
      this.viewer.go({ ...next, ...cardInRound(place, next) });
      this.crumbs.querySelectorAll("select")[position]?.focus();
    };
    const options = Array.from({ length: frame.repeat }, (_, k) => element("option", {}, `${k + 1} of ${frame.repeat}`));
    const choice = element("select", { "aria-label": `Round of ${frame.title}`, onchange }, ...options);
    choice.selectedIndex = now;
    return choice;
  }
}
