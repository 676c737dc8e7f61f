/**
 * @typedef {object} Box
 * @property {View} view
 * @property {string} id
 * @property {string} kind
 * @property {string} title
 * @property {string} real Its own title, if the author has given it another.
 * @property {boolean} isNoted
 * @property {string} words What it says beside its title.
 * @property {Box | undefined} frame The one that it stands in.
 * @property {number} repeat
 * @property {Terminal[]} ends Of an input, an output or a weight: one, or one for each round.
 * @property {View} [inside]
 * @property {ModelNode[]} own The nodes that no picture shows more closely.
 */

/** @typedef {{bold: string, boldWidth: number, rest: string, restWidth: number}} Line */
/** @typedef {{round: number, values: Value[], lines: Line[]}} Terminal With no lines, it reads as drawn. */
/** @typedef {{value: Value, start: number, stop: number}} Passage With the round at each end of its edge. */
/** @typedef {{from: Box, to: Box, passages: Passage[]}} Edge */

/**
 * @typedef {object} View
 * @property {Box[]} boxes
 * @property {Edge[]} edges
 * @property {string} svg
 * @property {Box} [outside] The box that opens to it.
 * @property {string} [branch] Of a tree.
 */

/**
 * @typedef {object} Value
 * @property {string} name
 * @property {string} facts
 * @property {string} role "input", "weight" or nothing.
 * @property {string} origin In words, if no listed node makes it or hands it in.
 * @property {string} fate Likewise, where it goes beside its readers.
 * @property {boolean} isOutput
 * @property {ModelNode} [owner] Whose subgraph or function it is in.
 * @property {ModelNode} [maker]
 * @property {ModelNode[]} readers
 */

/**
 * @typedef {object} ModelNode
 * @property {number} row
 * @property {string} ref
 * @property {string} op
 * @property {string} domain
 * @property {string} name
 * @property {string} module
 * @property {string} graph The name of its subgraph; in a diff, of its side.
 * @property {string} reference Where it is specified: an address, "standard", or empty.
 * @property {string[]} slots
 * @property {string[][]} attributes
 * @property {string[][]} measured What an overlay says of it, as names with values.
 * @property {(Value | undefined)[]} reads
 * @property {(Value | undefined)[]} makes
 * @property {ModelNode} [owner]
 * @property {ModelNode[]} inner
 * @property {Box} [box]
 * @property {number} round
 * @property {ModelNode} [home] The node itself, if this is its copy in an inset.
 */

/** The views, nodes and values of a figure, as `viewer/view_data.py` wrote them. */
export class Catalogue {
  /**
   * @param {string} json
   * @param {string} operatorUrl
   */
  constructor(json, operatorUrl) {
    const data = JSON.parse(json);
    /** @type {string[]} */
    this.strings = data.strings;
    this.operatorUrl = operatorUrl;
    /** @type {number} */
    this.unlisted = data.unlisted;
    /** @type {Value[]} */
    this.values = Array.from(data.values.name, (name, row) => ({
      name: this.strings[name],
      facts: this.strings[data.values.facts[row]],
      role: this.strings[data.values.role[row]],
      origin: this.strings[data.values.origin[row]],
      fate: this.strings[data.values.fate[row]],
      isOutput: Boolean(data.values.isOutput[row]),
      readers: [],
    }));
    /** @type {Line[]} */
    this.lines = data.lines.map((/** @type {number[]} */ [bold, boldWidth, rest, restWidth]) => (
      { bold: this.strings[bold], boldWidth, rest: this.strings[rest], restWidth }));
    /** @type {View[]} */
    this.views = [];
    for (const view of data.views) this.views.push(this.readView(view));
    const kinds = data.kinds.map((/** @type {any[]} */ kind) => this.readKind(kind));
    /** @type {ModelNode[]} */
    this.nodes = [];
    for (const row of data.nodes.ref.keys()) this.nodes.push(this.readNode(data.nodes, row, kinds));
    for (const [row, value] of this.values.entries()) value.owner = this.nodes[data.values.owner[row]];
    for (const [row, ...said] of data.measured) this.nodes[row].measured.push(this.texts(said));
    for (const [row, view, position, round] of data.copies) {
      const [home, box] = [this.nodes[row], this.views[view].boxes[position]];
      box.own.push({ ...home, box, round, home });
    }
  }

  /** @type {(rows: number[]) => string[]} */
  texts(rows) { return rows.map((row) => this.strings[row]); }

  /** @param {any[]} kind */
  readKind([op, domain, reference, slots, attributes]) {
    [op, domain, reference] = this.texts([op, domain, reference]);
    return { op, domain, reference, slots: this.texts(slots), attributes: attributes.map(this.texts, this) };
  }

  /** @param {any} stored */
  readView({ boxes, edges, svg, parent, box, branch }) {
    /** @type {View} */
    const view = { boxes: [], edges: [], svg: this.strings[svg], outside: this.views[parent]?.boxes[box], branch };
    if (view.outside) view.outside.inside = view;
    for (const [id, kind, title, words, frame, repeat, real, isNoted, rounds = []] of boxes) {
      const ends = rounds.map(this.readTerminal, this);
      const texts = { title: this.strings[title], words: this.strings[words], real: this.strings[real] };
      view.boxes.push({ view, id, kind, ...texts, frame: view.boxes[frame], repeat, isNoted: Boolean(isNoted), ends, own: [] });
    }
    for (const row of edges) {
      view.edges.push({ from: view.boxes[row[0]], to: view.boxes[row[1]], passages: this.readPassages(row.slice(2)) });
    }
    return view;
  }

  /** @type {(stored: [number, number[], ...number[]]) => Terminal} */
  readTerminal([round, values, ...lines]) {
    return { round, values: values.map((row) => this.values[row]), lines: lines.map((row) => this.lines[row]) };
  }

  /** @param {number[]} steps */
  readPassages(steps) {
    const passages = [];
    for (let [at, row, start, stop] = [0, 0, 0, 0]; at < steps.length; at += 3) {
      [row, start, stop] = [row + steps[at], start + steps[at + 1], stop + steps[at + 2]];
      passages.push({ value: this.values[row], start, stop });
    }
    return passages;
  }

  /**
   * @param {any} table
   * @param {number} row
   * @param {any[]} kinds
   */
  readNode(table, row, kinds) {
    /** @type {(rows: number[]) => Value[]} */
    const values = (rows) => rows.map((at) => this.values[at]);
    /** @type {ModelNode} */
    const node = {
      row,
      ref: table.ref[row],
      name: this.strings[table.name[row]],
      module: this.strings[table.module[row]],
      graph: this.strings[table.graph[row]],
      owner: this.nodes[table.owner[row]],
      inner: [],
      measured: [],
      reads: values(table.reads[row]),
      makes: values(table.makes[row]),
      box: this.views[table.view[row]]?.boxes[table.box[row]],
      round: table.round[row],
      ...kinds[table.kind[row]],
    };
    node.box?.own.push(node);
    node.owner?.inner.push(node);
    for (const value of new Set(node.reads)) value?.readers.push(node);
    for (const value of node.makes) if (value) value.maker = node;
    return node;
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

/** @param {ModelNode} node */
export function nameOf(node) { return node.name || `node ${node.ref}`; }
