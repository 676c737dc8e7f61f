import { cardsAt } from "./edges.js";
import { boxesAround, nodesBetween, nodesIn, placeAlone, placeOfBox, placeOfNode, placeOfNodes, placeOfValue, roundsIn, viewsWith, witnessOf } from "./places.js";

/** @import { Catalogue, ModelNode, Value } from "./catalogue.js" */
/** @import { Place } from "./places.js" */

/** @typedef {Record<string, string | undefined>} Address The fields of one figure; see docs/viewer.rst. */

const FORMAT = "onnx1";
const FIELDS = ["from", "to", "level", "at", "node", "alone", "value", "last", "branch", "select"];

/**
 * @param {string} figure
 * @param {string} search
 */
export function addressIn(figure, search) {
  const query = new URLSearchParams(search);
  /** @type {Address} */
  const address = {};
  for (const field of FIELDS) {
    const text = query.get(`${FORMAT}.${figure}.${field}`);
    if (text !== null) address[field] = text;
  }
  return address;
}

/**
 * The figure that moved last comes last, so that a link scrolls to it.
 * @param {string} figure
 * @param {Address} address
 */
export function urlWith(figure, address) {
  const url = new URL(location.href);
  for (const field of FIELDS) url.searchParams.delete(`${FORMAT}.${figure}.${field}`);
  for (const [field, text] of Object.entries(address)) {
    if (text !== undefined) url.searchParams.append(`${FORMAT}.${figure}.${field}`, text);
  }
  return url;
}

/** @param {string} figure */
export function isLastInAddress(figure) {
  const ours = [...new URLSearchParams(location.search).keys()].filter((key) => key.startsWith(`${FORMAT}.`));
  return ours.at(-1)?.replace(/\.[a-z]+$/, "") === `${FORMAT}.${figure}`;
}

/**
 * Of several things, the one whose key is most like a key that none has.
 * @template T
 * @param {Map<string, T>} things
 * @param {string} wanted
 */
function nearest(things, wanted) {
  let [best, most] = [/** @type {T | undefined} */ (undefined), 2];
  for (const [key, thing] of things) {
    const limit = Math.min(key.length, wanted.length);
    let [start, end] = [0, 0];
    while (start < limit && key[start] === wanted[start]) start += 1;
    while (start + end < limit && key.at(-1 - end) === wanted.at(-1 - end)) end += 1;
    const likeness = start + end / 2;
    if (likeness > most) [best, most] = [thing, likeness];
  }
  return best;
}

/** Turns places into names and back, so that a link outlives changes to the model. */
export class Addresses {
  /**
   * @param {Catalogue} catalogue
   * @param {Record<string, string[]>} selections The nodes of each selector that the site links to.
   */
  constructor(catalogue, selections) {
    this.selections = new Map(Object.entries(selections));
    this.catalogue = catalogue;
    /** @type {Map<ModelNode | Value, string>} */
    this.keys = new Map();
    /** @type {Map<string, ModelNode>} */
    this.nodes = new Map();
    /** @type {Map<string, Value>} */
    this.values = new Map();
    /** @type {Map<string, number>} */
    this.repeats = new Map();
    for (const node of catalogue.nodes) {
      this.file(this.nodes, node, this.prefixOf(node) + (node.name || node.makes.find(Boolean)?.name || node.op));
    }
    for (const value of catalogue.values) {
      const user = value.maker ?? value.readers.find((reader) => reader.owner === value.owner);
      this.file(this.values, value, (user ? this.prefixOf(user) : "") + value.name);
    }
  }

  /** @param {ModelNode} node */
  prefixOf({ owner, graph }) { return owner ? `${this.keys.get(owner)}/${graph}/` : graph; }

  /**
   * @template {ModelNode | Value} T
   * @param {Map<string, T>} things
   * @param {T} thing
   * @param {string} name
   */
  file(things, thing, name) {
    let key = name;
    if (things.has(key)) {
      const counter = `${things === this.nodes} ${name}`;
      this.repeats.set(counter, (this.repeats.get(counter) ?? 1) + 1);
      key = `${name}~${this.repeats.get(counter)}`;
    }
    things.set(key, thing);
    this.keys.set(thing, key);
  }

  /**
   * Views in views may begin and end with the same nodes.
   * @param {ModelNode[]} ends
   */
  viewsEndingIn(ends) {
    return viewsWith(ends).filter((view) => {
      const nodes = view.outside ? nodesIn(view, ends[0].round) : [];
      return nodes[0] === ends[0] && nodes.at(-1) === ends[1];
    });
  }

  /**
   * The inside that has these ends. If no box has them now, the nearest picture around them.
   * @type {(ends: ModelNode[], level: number) => Place}
   */
  placeEndingIn(ends, level) {
    const [first, last = first] = ends;
    const exact = this.viewsEndingIn(ends);
    if (exact.length) {
      const view = exact[level] ?? exact[0];
      return { view, round: first.round % roundsIn(view) };
    }
    const views = viewsWith(ends);
    const box = boxesAround(first)[views.length - 1];
    return { ...placeOfBox(box, first.round), marked: nodesBetween(first, last) };
  }

  /**
   * A place in an inset goes by the nodes that it shows, so its link opens their home.
   * @type {(place: Place) => Address}
   */
  of(place) {
    const { view, alone, round, node, values } = place;
    /** @type {Address} */
    const address = {};
    if (view?.branch) return { branch: view.branch };
    if (values) address.value = this.keys.get(values[0]);
    if (values?.[1]) address.last = this.keys.get(values[values.length - 1]);
    if (alone && (alone.box || !node || values)) address.alone = this.keys.get(alone.home ?? alone);
    if (node && !values) return { ...address, node: this.keys.get(node.home ?? node) };
    const witness = witnessOf(place);
    if (witness) address.at = this.keys.get(witness.home ?? witness);
    const nodes = view?.outside ? nodesIn(view, round) : [];
    if (view && nodes.length) {
      const ends = [nodes[0], nodes[nodes.length - 1]].map((end) => end.home ?? end);
      const level = this.viewsEndingIn(ends).indexOf(view);
      [address.from, address.to] = ends.map((end) => this.keys.get(end));
      if (level > 0) address.level = String(level);
    } else if (view && address.value) address.level = "0";
    return address;
  }

  /**
   * @param {Address} address
   * @returns {{place: Place, isExact: boolean}}
   */
  find({ from, to, level, at, node, alone, value, last, branch, select }) {
    const { views } = this.catalogue;
    let isExact = true;
    /** @type {<T>(things: Map<string, T>, key: string | undefined) => T | undefined} */
    const look = (things, key) => {
      if (key === undefined) return undefined;
      isExact &&= things.has(key);
      return things.get(key) ?? nearest(things, key);
    };
    /** @type {Place} */
    let place = { view: views[0], round: 0 };
    const [chosen, lone, tensor] = [look(this.nodes, node), look(this.nodes, alone), look(this.values, value)];
    const ends = [from, to].flatMap((key) => look(this.nodes, key) ?? []).filter((end) => end.box);
    const refs = new Set(look(this.selections, select));
    const marked = this.catalogue.nodes.filter((each) => refs.has(each.ref));
    if (branch) {
      place.view = views.findLast((view) => branch.startsWith(view.branch ?? "?"));
      isExact = place.view?.branch === branch;
      place.view ??= views[0];
    } else if (lone) place = { ...placeAlone(lone), node: chosen };
    else if (chosen) place = placeOfNode(chosen);
    else if (marked.length) place = placeOfNodes(marked);
    else if (ends.length) place = this.placeEndingIn(ends, Number(level));
    else if (tensor && !level) place = placeOfValue(this.catalogue, tensor);
    const witness = look(this.nodes, at);
    const box = witness && boxesAround(witness).find(({ view }) => view === place.view);
    if (box) place = { ...place, ...placeOfBox(box, witness.round) };
    if (!tensor) return { place, isExact };
    const end = look(this.values, last) ?? tensor;
    const card = cardsAt(place).find(({ values }) => values[0] === tensor && values.at(-1) === end);
    return { place: { ...place, ...(card ?? { values: [...new Set([tensor, end])] }) }, isExact };
  }
}
