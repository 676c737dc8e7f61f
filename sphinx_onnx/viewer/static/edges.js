import { framesOf, roundOf, roundsIn, terminalAt } from "./places.js";

/** @import { Box, Edge, Passage, Value } from "./catalogue.js" */
/** @import { Place } from "./places.js" */

/** @type {(box: Box | undefined) => Box[]} */
const repeatsAround = (box) => framesOf(box).filter((frame) => frame.repeat > 1);

/**
 * In a repeat, an edge is that of the reader's round, or else of the first. One that crosses the
 * frame is that of the reader's round if it has a tensor there, or else of all that have one.
 * @type {(place: Place, edge: Edge) => Passage[]}
 */
function passagesAt(place, edge) {
  const count = roundsIn(edge.from.view);
  let found = edge.passages.filter(({ start }) => start % count === place.round % count);
  const [chosen, starts, stops] = [place.box, edge.from, edge.to].map(repeatsAround);
  for (const frame of new Set([...starts, ...stops])) {
    const isInside = starts.includes(frame) && stops.includes(frame);
    if (!isInside && !chosen.includes(frame)) continue;
    const wanted = chosen.includes(frame) ? roundOf(place.round, frame) : 0;
    const leaving = starts.includes(frame) ? found.filter(({ start }) => roundOf(start, frame) === wanted) : [];
    const arriving = stops.includes(frame) ? found.filter(({ stop }) => roundOf(stop, frame) === wanted) : [];
    found = [leaving, arriving].find((some) => some.length) ?? found;
  }
  return found;
}

/**
 * Name the round that all of these are in, as far as they agree.
 * @type {(numbers: number[], frames: Box[]) => string}
 */
function roundText(numbers, frames) {
  const agreed = [];
  for (const frame of frames) {
    const [round, ...others] = new Set(numbers.map((number) => roundOf(number, frame)));
    if (others.length) break;
    agreed.push(`round ${round + 1} of ${frame.repeat}`);
  }
  return agreed.join(", inner ");
}

/** @typedef {{values: Value[], remark?: string, edge?: Edge}} Card */

/**
 * What an edge carries where the reader is.
 * @type {(place: Place, edge: Edge) => Card}
 */
export function carriedBy(place, edge) {
  const passages = passagesAt(place, edge);
  const made = roundText(passages.map(({ start }) => start), repeatsAround(edge.from));
  const read = roundText(passages.map(({ stop }) => stop), repeatsAround(edge.to));
  return {
    values: [...new Set(passages.map(({ value }) => value))],
    remark: made ? `in ${made}` : read && `into ${read}`,
    edge,
  };
}

/**
 * What all the readers of a box get, as the letter after a tag's source shows it.
 * @type {(source: Box) => Card}
 */
export function sentBy(source) {
  const edges = source.view.edges.filter(({ from, to }) => from === source && to.kind !== "output");
  return { values: [...new Set(edges.flatMap(({ passages }) => passages.map(({ value }) => value)))] };
}

/**
 * Every card of tensors that the reader's picture offers, in the same order in each round.
 * @type {(place: Place) => Card[]}
 */
export function cardsAt(place) {
  const { edges = [], boxes = [] } = place.view ?? {};
  return [
    ...edges.map((edge) => carriedBy(place, edge)),
    ...boxes.filter((box) => box.ends.length).map((box) => ({ values: terminalAt(place, box).values })),
    ...boxes.map(sentBy),
  ];
}

/**
 * The card in another round of the same picture that answers to the one that is open.
 * @type {(before: Place, after: Place) => Card | undefined}
 */
export function cardInRound(before, after) {
  const { values, edge, view } = before;
  if (!values || view !== after.view) return undefined;
  const position = cardsAt(before).findIndex((card) => (
    edge ? card.edge === edge : card.values.length === values.length && card.values[0] === values[0]));
  const card = cardsAt(after)[position];
  return card?.values.length ? card : undefined;
}
