const MARGIN = 16;

/**
 * The ids of the boxes on the longest way through a picture, from its start. Grey ones count less.
 * @param {SVGSVGElement} svg
 */
function mainPath(svg) {
  /** @type {Map<string, string[]>} */
  const readers = new Map();
  for (const edge of /** @type {NodeListOf<SVGGElement>} */ (svg.querySelectorAll(".ox-edge:not(.ox-is-tag)"))) {
    const { from = "", to = "" } = edge.dataset;
    if (!readers.get(from)?.push(to)) readers.set(from, [to]);
  }
  const grey = new Set(Array.from(svg.querySelectorAll(".ox-box.ox-neutral"), (box) => box.getAttribute("data-id")));
  /** @type {(way: string[]) => number} */
  const lengthOf = (way) => way.length - way.filter((id) => grey.has(id)).length / 2;
  /** @type {Map<string, string[]>} */
  const ways = new Map();
  /** @type {(starts: string[]) => string[]} */
  const longest = (starts) => starts.map((id) => {
    if (!ways.has(id)) ways.set(id, []).set(id, [id, ...longest(readers.get(id) ?? [])]); // a loop ends at the first
    return ways.get(id) ?? [];
  }).reduce((best, way) => (lengthOf(way) > lengthOf(best) ? way : best), []);
  return longest([...readers.keys()]);
}

/**
 * Scroll a picture that is too wide to as much of the start of its main path as fits.
 * It goes no further right than it must, since the titles of frames and bands are on the left.
 * @param {HTMLElement} scroller
 * @param {SVGSVGElement} svg
 */
export function scrollToMainPath(scroller, svg) {
  if (scroller.scrollWidth <= scroller.clientWidth) return;
  const room = scroller.getBoundingClientRect();
  let [left, right] = [Infinity, -Infinity];
  for (const id of mainPath(svg)) {
    const box = svg.querySelector(`.ox-box[data-id="${id}"]`)?.getBoundingClientRect();
    if (!box) continue;
    if (left < right && Math.max(right, box.right) - Math.min(left, box.left) > room.width) break;
    [left, right] = [Math.min(left, box.left), Math.max(right, box.right)];
  }
  if (left < right) scroller.scrollLeft += Math.min(right + MARGIN - room.right, left - room.left);
}
