import { nameOf } from "./catalogue.js";
import { button, element, iconButton, inParts, quiet } from "./elements.js";
import { Floating } from "./floating.js";
import { inRound, placeOfNode, placeOfValue } from "./places.js";

/** @import { ModelNode, Value } from "./catalogue.js" */
/** @import { Viewer } from "./viewer.js" */

const LISTED_AT_FIRST = 12;

/** @type {(text: string) => HTMLElement} */
const plainStep = (text) => element("div", { class: "ox-step ox-quiet" }, text);

/** @type {(fact: string[]) => HTMLElement} */
const namedFact = ([name, text]) => element("div", { class: "ox-fact" }, `${name} `, quiet(text));

/** The card that tells all about one node, or about the tensors of an edge. */
export class Details {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.panel = element("div", { class: "ox-ui ox-details", role: "dialog", tabindex: "-1" });
    this.floating = new Floating(this.panel);
  }

  /**
   * @param {string} word
   * @param {ModelNode} node
   */
  nodeLink(word, node) {
    const link = button([`${node.op} `, quiet(nameOf(node))], () => this.viewer.go(placeOfNode(node)), { class: "ox-link" });
    return element("div", { class: "ox-step" }, quiet(`${word} `), link);
  }

  /** @param {Value} value */
  origin({ maker, owner, role, origin }) {
    if (maker) return [this.nodeLink("from", maker)];
    if (owner && role === "input") return [this.nodeLink("handed in by", owner)];
    return [plainStep(origin || (this.viewer.catalogue.unlisted ? "from no node within the viewer's budget" : "not defined"))];
  }

  /** @param {Value} value */
  uses({ readers, owner, isOutput, fate }) {
    return [
      ...inParts(readers, LISTED_AT_FIRST, (reader) => this.nodeLink("to", reader)),
      ...(owner && isOutput ? [this.nodeLink("handed back to", owner)] : []),
      ...(fate ? [plainStep(fate)] : []),
    ];
  }

  /**
   * An input's name leads to its producer, and an output's to its reader if it has only one.
   * @param {string} slot Empty for an output.
   * @param {Value} value
   * @param {HTMLElement[]} steps
   */
  valueRow(slot, value, steps) {
    const { viewer } = this;
    const next = slot ? value.maker : value.readers.length === 1 && value.readers[0];
    const go = () => viewer.go(next ? placeOfNode(next) : placeOfValue(viewer.catalogue, value));
    const name = button([value.name], go, { class: "ox-link" });
    return element("div", {}, element("div", { class: "ox-fact" }, slot && `${slot}: `, name, " ", quiet(value.facts)), ...steps);
  }

  /**
   * @param {ModelNode} node
   * @param {Element} anchor
   */
  showNode(node, anchor) {
    const url = this.viewer.catalogue.referenceOf(node);
    const link = url ? [element("a", { href: url, target: "_blank", rel: "noopener" }, "Reference")] : [];
    const extra = node.inner.length ? "captured" : "before"; // a merged diff adds what a node used to read
    const reads = node.reads.flatMap((value, k) => (value ? [{ slot: node.slots[k] ?? extra, value }] : []));
    const sections = {
      Measured: node.measured.map(namedFact),
      Attributes: node.attributes.map(namedFact),
      Inputs: inParts(reads, LISTED_AT_FIRST, ({ slot, value }) => this.valueRow(slot || "input", value, this.origin(value))),
      Outputs: inParts(node.makes.flatMap((value) => value ?? []), LISTED_AT_FIRST,
        (value) => this.valueRow("", value, this.uses(value))),
      Inside: inParts(node.inner, 3, (inner) => this.nodeLink(inner.graph, inner)),
    };
    const rows = Object.entries(sections).flatMap(([heading, lines]) => (
      lines.length ? [element("div", { class: "ox-section" }, heading), ...lines] : []));
    const about = [this.whichNode(node), ...(node.module ? [quiet(`in ${node.module}`, "div")] : [])];
    this.show(node.domain ? `${node.domain}.${node.op}` : node.op, link, [...about, ...rows], anchor);
  }

  /**
   * In a repeat, one box stands for a node of each round.
   * @param {ModelNode} node
   */
  whichNode(node) {
    /** @param {ModelNode} of */
    const text = (of) => `${of.name} (node ${of.ref})`.trim();
    /** @type {Map<number, ModelNode[]>} */
    const rounds = new Map();
    for (const other of (node.box?.own ?? []).filter(({ op }) => op === node.op)) {
      if (!rounds.get(other.round)?.push(other)) rounds.set(other.round, [other]);
    }
    const position = rounds.get(node.round)?.indexOf(node) ?? 0;
    const twins = [...rounds.values()].flatMap((nodes) => nodes[position] ?? []);
    if (twins.length < 2) return quiet(text(node), "div");
    const onchange = () => {
      const twin = twins[choice.selectedIndex];
      this.viewer.go({ ...inRound(this.viewer.place, twin.round), node: twin });
      this.panel.querySelector("select")?.focus();
    };
    const options = twins.map((twin) => element("option", {}, text(twin)));
    const choice = element("select", { "aria-label": "Round of the repeat", onchange }, ...options);
    choice.selectedIndex = twins.indexOf(node);
    return choice;
  }

  /**
   * @param {Value[]} values
   * @param {string | undefined} remark
   * @param {Element} anchor
   */
  showValues(values, remark, anchor) {
    const rows = inParts(values, LISTED_AT_FIRST, (value) => element(
      "div",
      {},
      element("div", { class: "ox-section" }, `${value.name} `, quiet(value.facts)),
      ...this.origin(value),
      ...this.uses(value),
    ));
    this.show(values.length === 1 ? "Tensor" : `${values.length} tensors`, [], [...(remark ? [quiet(remark, "div")] : []), ...rows], anchor);
  }

  /**
   * @param {string} title
   * @param {Node[]} beside
   * @param {Node[]} rows
   * @param {Element} anchor
   */
  show(title, beside, rows, anchor) {
    const closer = iconButton("Close", "M2 2l10 10M12 2L2 12", () => this.viewer.closeCard());
    const head = element("div", { class: "ox-details-head" }, element("strong", {}, title), ...beside, closer);
    const { unlisted } = this.viewer.catalogue;
    const gaps = unlisted ? [quiet(`${unlisted} nodes are past the viewer's budget, and in no card`, "div")] : [];
    this.panel.replaceChildren(head, ...rows, ...gaps);
    this.panel.setAttribute("aria-label", title);
    this.floating.show(anchor);
    this.panel.scrollTop = 0;
  }
}
