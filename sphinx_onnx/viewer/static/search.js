import { nameOf } from "./catalogue.js";
import { branchesTo, everyNodeOf, framesOf, placeOfNode, placeOfNodes, placeOfValue, roundOf, roundsIn, trailOf } from "./places.js";

/** @import { Box, Catalogue, ModelNode, Value } from "./catalogue.js" */
/** @import { Place } from "./places.js" */

/**
 * @typedef {object} Entry
 * @property {string} title
 * @property {string} remark
 * @property {string[]} names Each is an exact match. In lower case, as is `text`.
 * @property {string} text
 * @property {() => Place} place
 * @property {string} [where] Tells it from others of its title.
 * @property {string} [around] The names of what holds it, which narrow a search.
 * @property {boolean} [isEcho] It is a box in a later round, found only by what is around it.
 */

/** @type {(text: string) => string} */
const plain = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();

/** @type {(title: string, remark: string, names: string[], place: () => Place, more?: string) => Entry} */
function entry(title, remark, names, place, more = "") {
  return { title, remark, names: names.map(plain), text: `${names.join(" ")} ${more}`.toLowerCase(), place };
}

/** @param {ModelNode[]} nodes */
function modulesOf(nodes) {
  /** @type {Map<string, ModelNode[]>} */
  const modules = new Map();
  for (const node of nodes.filter((each) => each.module && !each.owner)) {
    for (let path = node.module; path; path = path.slice(0, Math.max(0, path.lastIndexOf(".")))) {
      if (!modules.get(path)?.push(node)) modules.set(path, [node]);
    }
  }
  return modules;
}

/**
 * The titles that lead to a place, each repeat with its round.
 * @type {(place: Place) => string[]}
 */
function titlesTo(place) {
  return trailOf(place).flatMap((box) => {
    if (box.repeat === 1) return box.title;
    return box.kind === "frame" ? `${box.title}, ${roundOf(place.round, box) + 1} of ${box.repeat}` : [];
  });
}

/**
 * Everything that the figure and the file call the parts around a place, which holds this node.
 * @type {(place: Place, module: string, node: ModelNode | undefined) => string}
 */
function namesAround(place, module, node) {
  return [module, ...branchesTo(node), ...trailOf(place).map(({ title }) => title)].join(" ").toLowerCase();
}

/**
 * A name that is a path tells its module already.
 * @type {(node: ModelNode) => string}
 */
function whereIs(node) {
  const holders = node.module ? [node.module] : titlesTo(placeOfNode(node));
  return [...branchesTo(node), ...(node.name.startsWith("/") ? [] : holders)].join(" › ");
}

/**
 * The innermost module that holds all of these nodes.
 * @type {(nodes: ModelNode[]) => string}
 */
function commonModule(nodes) {
  const [first = [], ...others] = Array.from(new Set(nodes.map(({ module }) => module).filter(Boolean)), (path) => path.split("."));
  const parting = first.findIndex((step, level) => others.some((other) => other[level] !== step));
  return (parting < 0 ? first : first.slice(0, parting)).join(".");
}

/**
 * One entry for each round of a box.
 * @type {(box: Box) => Entry[]}
 */
function entriesOf(box) {
  const count = roundsIn(box.view, framesOf(box));
  const rounds = Array.from({ length: box.kind === "frame" ? 1 : count }, () => /** @type {ModelNode[]} */ ([]));
  for (const node of everyNodeOf(box)) rounds[node.round % rounds.length].push(node);
  return rounds.map((nodes, round) => {
    /** @type {Place} */
    const place = { view: box.view, round, box, node: box.inside ? undefined : box.own.find((node) => node.round === round) };
    const titles = titlesTo({ ...place, box: box.frame });
    const [first] = nodes.sort((a, b) => a.row - b.row);
    return {
      ...entry(box.title, box.real || box.words, [box.title, box.real, ...box.words.split(" · ", 1)], () => place, box.words),
      where: [...titles, ...(first ? [`from ${nameOf(first)}`] : [])].join(" › "),
      around: namesAround(place, commonModule(nodes), first),
      isEcho: round > 0,
    };
  });
}

/**
 * The input or output that stands for a family of tensors, by the name that it prints.
 * @type {(box: Box) => Entry}
 */
function familyEntry(box) {
  const [{ round, values }] = box.ends;
  return entry(box.title, `${values.length} tensors`, [box.title], () => ({ view: box.view, round, box, values }));
}

/**
 * Each subgraph may have a value of the same name.
 * @type {(catalogue: Catalogue, value: Value) => Entry}
 */
function valueEntry(catalogue, value) {
  const role = value.role || (value.isOutput ? "output" : "value");
  const where = branchesTo(value.maker ?? value.readers.find(({ owner }) => owner === value.owner)).join(" › ");
  return { ...entry(value.name, `${role}, ${value.facts}`, [value.name], () => placeOfValue(catalogue, value)), where, around: where.toLowerCase() };
}

/** Everything that has a name: layers and other boxes, modules, nodes and values, in that order. */
export class Index {
  /** @param {Catalogue} catalogue */
  constructor(catalogue) {
    const boxes = catalogue.views.flatMap((view) => view.boxes)
      .filter((box) => box.real || box.isNoted || (!box.ends.length && box.title !== box.own[0]?.op));
    /** @type {Entry[]} */
    this.entries = [
      ...boxes.flatMap(entriesOf),
      ...catalogue.views[0].boxes.filter(({ ends }) => ends[0]?.values[1]).map(familyEntry),
      ...Array.from(modulesOf(catalogue.nodes), ([path, nodes]) => entry(
        path, "module", [path], () => placeOfNodes(nodes), `/${path.replaceAll(".", "/")}`,
      )),
      ...catalogue.nodes.map((node) => ({
        ...entry(
          node.op,
          nameOf(node),
          [node.op, node.name, `%${node.ref}`, ...(node.domain ? [`${node.domain}.${node.op}`] : [])],
          () => placeOfNode(node),
          node.name ? "" : nameOf(node),
        ),
        where: whereIs(node),
        around: namesAround(placeOfNode(node), node.module, node),
      })),
      ...catalogue.values.map((value) => valueEntry(catalogue, value)),
    ];
  }

  /**
   * Each word is in an entry's own text or names something around it, and one at least is its own.
   * First come exact matches, those in the same letter case before others, then names that end in
   * the words, as "encoder.layer.4" does in "layer 4", then entries that one word names exactly.
   * @param {string} query
   */
  find(query) {
    const whole = plain(query).replace(/^(node |index:)(?=\d)/, "%");
    const words = whole.split(/[ …]/).filter(Boolean); // a figure cuts long names with …
    const path = `.${words.join(".")}`;
    /** @type {Entry[][]} */
    const ranks = [[], [], [], [], []];
    for (const each of this.entries) {
      const others = words.filter((word) => !each.text.includes(word));
      if (others.length === words.length || (each.isEcho && !others.length)) continue;
      if (!others.every((word) => each.around?.includes(word))) continue;
      const isExact = each.names.includes(whole);
      const tests = [
        isExact && [each.title, each.remark].includes(query),
        isExact,
        each.names.some((name) => `.${name}`.endsWith(path)),
        words.some((word) => each.names.includes(word)),
        true,
      ];
      ranks[tests.indexOf(true)].push(each);
    }
    return ranks.flat();
  }
}
