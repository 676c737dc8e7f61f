/** @import { Box, Catalogue, Edge, ModelNode, Terminal, Value, View } from "./catalogue.js" */

/**
 * Where the reader is: in a `view`, or else at a node that is drawn `alone`, among its neighbours.
 * `round` counts through the repeats around `box`, or around the view, the outermost fastest.
 * @typedef {object} Place
 * @property {View} [view]
 * @property {ModelNode} [alone]
 * @property {number} round
 * @property {Box} [box]
 * @property {ModelNode} [node] Whose card is open.
 * @property {Value[]} [values] Likewise.
 * @property {string} [remark] On those values.
 * @property {Edge} [edge] That carries them.
 * @property {ModelNode[]} [marked]
 */

/**
 * From the outermost in, with the box itself if it is one.
 * @type {(box: Box | undefined) => Box[]}
 */
export function framesOf(box) {
  return box ? [...framesOf(box.frame), ...(box.kind === "frame" ? [box] : [])] : [];
}

/**
 * The closed boxes and the frames that lead to a place, from the figure in.
 * @type {(place: Place) => Box[]}
 */
export function trailOf({ view, box }) {
  const trail = framesOf(box);
  for (let outer = view?.outside; outer; outer = outer.view.outside) trail.unshift(...framesOf(outer.frame), outer);
  return trail;
}

/** @type {(view: View, frames?: Box[]) => number} */
export function roundsIn(view, frames = []) {
  const outer = view.outside ? roundsIn(view.outside.view, framesOf(view.outside)) : 1;
  return frames.reduce((count, frame) => count * frame.repeat, outer);
}

/**
 * Which round of one repeat a count through all of them is in.
 * @type {(round: number, frame: Box) => number}
 */
export function roundOf(round, frame) {
  return Math.floor(round / roundsIn(frame.view, framesOf(frame.frame))) % frame.repeat;
}

/**
 * A box of the reader's view is in the same round of each repeat that the two share.
 * @type {(place: Place, box: Box) => number}
 */
export function roundAt(place, box) {
  const shared = framesOf(box).filter((frame) => framesOf(place.box).includes(frame));
  return place.round % roundsIn(box.view, shared);
}

/** @type {(box: Box) => ModelNode[]} */
export function everyNodeOf(box) {
  return [...box.own, ...(box.inside?.boxes.flatMap(everyNodeOf) ?? [])];
}

/** @type {(box: Box, round: number) => ModelNode[]} */
export function nodesOf(box, round) {
  const count = roundsIn(box.view, framesOf(box));
  return everyNodeOf(box).filter((node) => node.round % count === round % count);
}

/**
 * In the order of the file.
 * @type {(view: View, round: number) => ModelNode[]}
 */
export function nodesIn(view, round) {
  const count = roundsIn(view);
  const nodes = view.boxes.flatMap(everyNodeOf).filter((node) => node.round % count === round % count);
  return nodes.sort((a, b) => a.row - b.row);
}

/**
 * The boxes that hold a node, from the figure in.
 * @param {ModelNode} node
 */
export function boxesAround(node) {
  const boxes = [];
  for (let box = node.box; box; box = box.view.outside) boxes.unshift(box);
  return boxes;
}

/**
 * These two nodes, and those through which data flows from the one to the other.
 * @type {(first: ModelNode, last: ModelNode) => ModelNode[]}
 */
export function nodesBetween(first, last) {
  const [after, before] = [new Set([first]), new Set([last])];
  for (const node of after) for (const value of node.makes) for (const reader of value?.readers ?? []) after.add(reader);
  for (const node of before) for (const value of node.reads) if (value?.maker && after.has(value.maker)) before.add(value.maker);
  return [...before.add(first)];
}

/** @type {(node: ModelNode) => Place} */
export function placeOfNode(node) {
  return node.box ? { view: node.box.view, round: node.round, box: node.box, node } : placeAlone(node);
}

/** @type {(node: ModelNode) => Place} */
export function placeAlone(node) { return { alone: node, round: node.round, node }; }

/**
 * The names of the subgraphs that hold a node, from the outermost in.
 * @type {(node: ModelNode | undefined) => string[]}
 */
export function branchesTo(node) { return node?.owner ? [...branchesTo(node.owner), node.graph] : []; }

/**
 * The place of a box, given the round of something that it holds.
 * @type {(box: Box, round: number) => Place}
 */
export function placeOfBox(box, round) {
  return { view: box.view, round: round % roundsIn(box.view, framesOf(box)), box };
}

/**
 * The box of the figure that holds a node or, if no picture shows it, the nearest that it feeds.
 * @type {(node: ModelNode) => Place | undefined}
 */
export function placeInFigure(node) {
  const near = new Set([node]);
  for (const each of near) {
    const [box] = boxesAround(each);
    if (box) return placeOfBox(box, each.round);
    for (const next of each.owner ? [each.owner] : each.makes.flatMap((value) => value?.readers ?? [])) near.add(next);
  }
  return undefined;
}

/**
 * A node that tells the reader's round, where their picture itself has rounds to choose from.
 * @type {(place: Place) => ModelNode | undefined}
 */
export function witnessOf({ view, round, box }) {
  const frame = framesOf(box).findLast(({ repeat }) => repeat > 1);
  if (!view || !box || !frame) return undefined;
  const boxes = [box, ...view.boxes.filter((other) => framesOf(other).findLast(({ repeat }) => repeat > 1) === frame)];
  return boxes.flatMap((each) => nodesOf(each, round))[0];
}

/** @type {(catalogue: Catalogue, value: Value) => Place} */
export function placeOfValue(catalogue, value) {
  const near = value.maker ?? value.readers.find((reader) => reader.box) ?? value.readers[0];
  const [figure] = catalogue.views;
  const end = value.role === "input" && !value.owner &&
    figure.boxes.find((box) => box.kind === "input" && box.ends[0]?.values.includes(value));
  if (end || !near) return { view: figure, round: 0, box: end || undefined, values: [value] };
  return { ...placeOfNode(near), values: [value] };
}

/**
 * The views that show all of these nodes in one round, from the figure in.
 * @param {ModelNode[]} nodes Each has a box.
 */
export function viewsWith(nodes) {
  const trails = nodes.map(boxesAround);
  return trails[0].map((box) => box.view).filter((view, level) => {
    const count = roundsIn(view);
    return trails.every((trail, k) => (
      trail[level]?.view === view && nodes[k].round % count === nodes[0].round % count));
  });
}

/**
 * The outermost picture in which the first of these nodes is in a box that is mostly theirs.
 * @type {(nodes: ModelNode[]) => Place}
 */
export function placeOfNodes(nodes) {
  const [first, ...rest] = nodes.filter((node) => node.box);
  const all = new Set(nodes);
  const box = first && boxesAround(first).find((each) => {
    const held = nodesOf(each, first.round);
    return 4 * held.filter((node) => all.has(node)).length > 3 * held.length;
  });
  if (!box || (!rest.length && !box.inside)) return { ...placeOfNode(first ?? nodes[0]), marked: nodes };
  return { ...placeOfBox(box, first.round), marked: nodes };
}

/**
 * An input, an output or a weight of the reader's view, as it is in their round.
 * @type {(place: Place, box: Box) => Terminal}
 */
export function terminalAt(place, box) {
  const wanted = roundAt(place, box);
  return box.ends.find(({ round }) => round === wanted) ?? box.ends[0];
}

/**
 * The same place in another round. A node gives way to the one that does its work there.
 * @type {(place: Place, round: number) => Place}
 */
export function inRound({ view, box, node, round: before }, round) {
  if (view?.outside && !nodesIn(view, round).length) { // it is spelt in other operators
    const [first] = nodesOf(view.outside, round);
    if (first) return placeAlone(first);
  }
  const [olds, news] = [before, round].map((each) => (box ? nodesOf(box, each) : []));
  return { view, round, box, node: node && news[olds.indexOf(node)] };
}
