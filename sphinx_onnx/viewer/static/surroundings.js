import { shape } from "./elements.js";

/** @import { ModelNode } from "./catalogue.js" */

const [WIDTH, HEIGHT, GAP, PITCH] = [132, 32, 12, 62];
const MOST_ABREAST = 4;

/** @type {(text: string, most: number) => string} */
const ending = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

/** @type {(id: string, title: string, remark: string, x: number, y: number) => SVGElement} */
function drawnBox(id, title, remark, x, y) {
  return shape(
    "g",
    { class: `ox-box ox-neutral ${id.startsWith("more") ? "ox-is-weight" : "ox-is-op"}`, "data-id": id },
    shape("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 4, fill: "#eeeff0", stroke: "#59636e" }),
    shape("text", { class: "ox-ink", x: x + 7, y: y + 13, "font-size": 10.5, "font-weight": "bold" }, ending(title, 19)),
    shape("text", { class: "ox-muted", x: x + 7, y: y + 25, "font-size": 9 }, ending(remark, 23)),
  );
}

/** @type {(from: string, to: string, start: number[], end: number[]) => SVGElement} */
function drawnEdge(from, to, [x, y], [u, v]) {
  return shape(
    "g",
    { class: "ox-edge ox-line", "data-from": from, "data-to": to },
    shape("path", { d: `M${x},${y}V${(y + v) / 2}H${u}V${v - 5}`, fill: "none", stroke: "#66707a" }),
    shape("polygon", { points: `${u},${v} ${u - 2.3},${v - 5.5} ${u + 2.3},${v - 5.5}`, fill: "#66707a" }),
  );
}

/**
 * A node that no picture shows, between its producers and its readers. A box's id is its node's row.
 * @param {ModelNode} node
 */
export function surroundings(node) {
  const rows = [
    node.reads.flatMap((value) => value?.maker ?? []),
    [node],
    node.makes.flatMap((value) => value?.readers ?? []),
  ].map((nodes) => [...new Set(nodes)]).filter((nodes) => nodes.length);
  const width = Math.min(MOST_ABREAST, Math.max(...rows.map((row) => row.length))) * (WIDTH + GAP);
  const own = rows.findIndex((row) => row.length === 1 && row[0] === node);
  const parts = rows.flatMap((row, level) => row.slice(0, MOST_ABREAST).flatMap((each, place, shown) => {
    const [x, y] = [(width + GAP) / 2 + (place - shown.length / 2) * (WIDTH + GAP), 5 + level * PITCH];
    const rest = place === MOST_ABREAST - 1 && row.length > MOST_ABREAST ? row.length - place : 0;
    const id = rest ? `more${level}` : String(each.row);
    const remark = each.name || each.makes[0]?.name || "";
    const box = rest ? drawnBox(id, `${rest} more`, "see the card", x, y) : drawnBox(id, each.op, remark, x, y);
    const [middle, top] = [x + WIDTH / 2, 5 + own * PITCH];
    if (level < own) return [drawnEdge(id, String(node.row), [middle, y + HEIGHT], [width / 2, top]), box];
    return level > own ? [drawnEdge(String(node.row), id, [width / 2, top + HEIGHT], [middle, y]), box] : [box];
  }));
  const height = (rows.length - 1) * PITCH + HEIGHT + 10;
  return /** @type {SVGSVGElement} */ (shape("svg", {
    class: "ox-svg",
    "data-least": Math.ceil(width / 20) * 20,
    width: `${width}pt`,
    height: `${height}pt`,
    viewBox: `0 0 ${width} ${height}`,
    "aria-label": `${node.op}, with what it reads and what reads it`,
    "font-family": "Arial,Liberation Sans,Helvetica,sans-serif",
  }, shape("rect", { class: "ox-page", width, height, fill: "#fff" }), ...parts));
}
