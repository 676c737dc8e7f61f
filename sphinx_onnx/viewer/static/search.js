import { nameOf } from "./catalogue.js";
import { placeOfNode, placeOfNodes, placeOfValue } from "./places.js";

/** @import { Catalogue, ModelNode } from "./catalogue.js" */
/** @import { Place } from "./places.js" */

/**
 * @typedef {object} Entry
 * @property {string} title
 * @property {string} remark
 * @property {string[]} names Each is an exact match. In lower case, as is `text`.
 * @property {string} text
 * @property {() => Place} place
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

/** Everything that has a name: layers and other boxes, modules, nodes and values, in that order. */
export class Index {
  /** @param {Catalogue} catalogue */
  constructor(catalogue) {
    const boxes = catalogue.views.flatMap((view) => view.boxes)
      .filter((box) => box.real || box.isNoted || (!box.ends.length && box.title !== box.own[0]?.op));
    this.entries = [
      ...boxes.map((box) => entry(
        box.title,
        box.real || box.words || box.view.outside?.title || "",
        [box.title, box.real, ...box.words.split(" · ", 1)],
        () => ({ view: box.view, round: 0, box, node: box.inside ? undefined : box.own[0] }),
        box.words,
      )),
      ...Array.from(modulesOf(catalogue.nodes), ([path, nodes]) => entry(
        path, "module", [path], () => placeOfNodes(nodes), `/${path.replaceAll(".", "/")}`,
      )),
      ...catalogue.nodes.map((node) => entry(
        node.op,
        nameOf(node),
        [node.op, node.name, `%${node.ref}`, ...(node.domain ? [`${node.domain}.${node.op}`] : [])],
        () => placeOfNode(node),
        node.name ? "" : nameOf(node),
      )),
      ...catalogue.values.map((value) => entry(
        value.name,
        `${value.role || (value.isOutput ? "output" : "value")}, ${value.facts}`,
        [value.name],
        () => placeOfValue(catalogue, value),
      )),
    ];
  }

  /**
   * Exact matches come first, and before them those in the same letter case.
   * @param {string} query
   */
  find(query) {
    const whole = plain(query).replace(/^(node |index:)(?=\d)/, "%");
    const words = whole.split(/[ …]/).filter(Boolean); // a figure cuts long names with …
    /** @type {Entry[][]} */
    const ranks = [[], [], []];
    for (const each of this.entries) {
      if (!words.every((word) => each.text.includes(word))) continue;
      const isAsTyped = [each.title, each.remark].includes(query);
      ranks[each.names.includes(whole) ? Number(!isAsTyped) : 2].push(each);
    }
    return ranks.flat();
  }
}
