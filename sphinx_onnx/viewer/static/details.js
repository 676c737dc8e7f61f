import { element, iconButton, quiet } from "./elements.js";

/** @import { ModelNode } from "./catalogue.js" */
/** @import { Viewer } from "./viewer.js" */

/** The card that tells all about one node. */
export class Details {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    /** @type {SVGGElement | null} */
    this.box = null;
    this.panel = element("div", { class: "ox-ui ox-details", role: "dialog", tabindex: "-1", hidden: "" });
  }

  get isOpen() { return !this.panel.hidden; }

  /**
   * @param {ModelNode} node
   * @param {SVGGElement | null} box
   */
  showNode(node, box) {
    const { catalogue } = this.viewer;
    const url = catalogue.referenceOf(node);
    const link = url ? [element("a", { href: url, target: "_blank", rel: "noopener" }, "Reference")] : [];
    const title = node.domain ? `${node.domain}.${node.op}` : node.op;
    /** @type {HTMLElement[]} */
    const rows = [this.nameOf(node, node.hasOwnBox ? catalogue.nodesOf(node.view, node.box) : [], box)];
    if (!node.box) rows.push(quiet("Not drawn: a constant, a shape or a hidden node.", "div"));
    const sections = { Attributes: node.attributes, Inputs: node.inputs, Outputs: node.outputs };
    for (const [heading, facts] of Object.entries(sections)) {
      if (facts.length) rows.push(element("div", { class: "ox-section" }, heading));
      rows.push(...facts.map(({ label, value }) => element("div", { class: "ox-fact" }, `${label} `, quiet(value))));
    }
    this.show(title, link, rows, box);
  }

  /**
   * @param {ModelNode} node
   * @param {ModelNode[]} rounds
   * @param {SVGGElement | null} box
   */
  nameOf(node, rounds, box) {
    /** @param {ModelNode} of */
    const text = (of) => `${of.name} (node ${of.ref})`.trim();
    if (rounds.length < 2) return quiet(text(node), "div");
    const onchange = () => {
      this.showNode(rounds[choice.selectedIndex], box);
      this.panel.querySelector("select")?.focus();
    };
    const options = rounds.map((round) => element("option", {}, text(round)));
    const choice = element("select", { "aria-label": "Round of the repeat", onchange }, ...options);
    choice.selectedIndex = rounds.indexOf(node);
    return choice;
  }

  /** @param {SVGGElement | null} box */
  showPastBudget(box) {
    const text = "This box is past the viewer's budget, so its inside is not in the page. " +
      "The scope option draws it.";
    this.show("Not laid out", [], [element("div", {}, text)], box);
  }

  /**
   * @param {string} title
   * @param {Node[]} beside
   * @param {Node[]} rows
   * @param {SVGGElement | null} box
   */
  show(title, beside, rows, box) {
    this.close();
    this.box = box;
    box?.classList.add("ox-chosen");
    const closer = iconButton("Close", "M2 2l10 10M12 2L2 12", () => this.close(true));
    const head = element("div", { class: "ox-details-head" }, element("strong", {}, title), ...beside, closer);
    this.panel.replaceChildren(head, ...rows);
    this.panel.setAttribute("aria-label", title);
    this.panel.hidden = false;
    this.place(box);
    this.panel.focus({ preventScroll: true });
    this.panel.scrollIntoView({ block: "nearest" });
  }

  /**
   * Beside the box where there is room, else under it.
   * @param {SVGGElement | null} box
   */
  place(box) {
    const figure = this.viewer.root.getBoundingClientRect();
    const near = (box ?? this.viewer.toolbar.bar).getBoundingClientRect();
    const { offsetWidth: width, offsetHeight: height } = this.panel;
    const side = [near.right + 8, near.left - 8 - width]
      .find((left) => box && left >= figure.left && left + width <= figure.right);
    const left = side ?? Math.max(figure.left, Math.min(near.left, figure.right - width));
    let top = side === undefined ? near.bottom + 6 : near.top;
    if (this.viewer.fillsScreen) top = Math.max(0, Math.min(top, figure.bottom - height));
    Object.assign(this.panel.style, { left: `${left - figure.left}px`, top: `${top - figure.top}px` });
  }

  close(returnsFocus = false) {
    this.box?.classList.remove("ox-chosen");
    if (returnsFocus) this.viewer.focusBox(this.box);
    this.panel.hidden = true;
    this.box = null;
  }
}
