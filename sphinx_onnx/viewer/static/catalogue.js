/**
 * @typedef {object} View
 * @property {Record<string, number | null>} opens The view inside each closed box, if it was made.
 * @property {string} svg
 * @property {string} title
 * @property {number} parent
 * @property {string} box The box of the parent view that opens to this one.
 */

/** @typedef {{label: string, value: string}} Fact */

/**
 * @typedef {object} ModelNode
 * @property {string} ref
 * @property {number} view
 * @property {string} box Empty where the node is not drawn.
 * @property {boolean} hasOwnBox
 * @property {string} op
 * @property {string} domain
 * @property {string} name
 * @property {string} reference Where it is specified: an address, "standard", or empty.
 * @property {Fact[]} attributes
 * @property {Fact[]} inputs
 * @property {Fact[]} outputs
 */

/** The views and the nodes of a figure, as `figure/explorer.py` wrote them. */
export class Catalogue {
  /**
   * @param {string} json
   * @param {string} operatorUrl
   */
  constructor(json, operatorUrl) {
    const { strings, views, nodes, facts, unlisted } = JSON.parse(json);
    /** @type {(rows: number[]) => Fact[]} */
    const factsAt = (rows) => rows.map((row) => ({
      label: strings[facts.label[row]],
      value: strings[facts.value[row]],
    }));
    this.operatorUrl = operatorUrl;
    /** @type {number} */
    this.unlisted = unlisted;
    /** @type {View[]} */
    this.views = views.map((/** @type {{svg: number}} */ view) => ({ ...view, svg: strings[view.svg] }));
    /** @type {ModelNode[]} */
    this.nodes = Array.from(nodes.ref, (ref, row) => ({
      ref,
      view: nodes.view[row],
      box: nodes.box[row],
      hasOwnBox: Boolean(nodes.hasOwnBox[row]),
      op: strings[nodes.op[row]],
      domain: strings[nodes.domain[row]],
      name: strings[nodes.name[row]],
      reference: strings[nodes.reference[row]],
      attributes: factsAt(nodes.attributes[row]),
      inputs: factsAt(nodes.inputs[row]),
      outputs: factsAt(nodes.outputs[row]),
    }));
  }

  /**
   * In a repeat, one box stands for a node of each round.
   * @param {number} view
   * @param {string} box
   */
  nodesOf(view, box) {
    return this.nodes.filter((node) => node.view === view && node.box === box && node.hasOwnBox);
  }

  /** @type {(view: number) => number[]} */
  trail(view) {
    return view ? [...this.trail(this.views[view].parent), view] : [0];
  }

  /** @param {string} query */
  find(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    /** @param {ModelNode} node */
    const isExact = (node) => Number(node.op.toLowerCase() === words[0]);
    return this.nodes
      .filter((node) => words.every((word) => `${node.op} ${node.name}`.toLowerCase().includes(word)))
      .sort((a, b) => isExact(b) - isExact(a));
  }

  /** @param {ModelNode} node */
  referenceOf(node) {
    if (!this.operatorUrl) return null;
    if (node.reference !== "standard") return node.reference;
    return this.operatorUrl
      .replaceAll("{domain}", node.domain.replaceAll(".", ""))
      .replaceAll("{op}", encodeURIComponent(node.op));
  }
}
