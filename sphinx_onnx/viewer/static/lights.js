/** @type {(svg: SVGSVGElement, selector: string) => SVGGElement[]} */
const partsOf = (svg, selector) => [.../** @type {NodeListOf<SVGGElement>} */ (svg.querySelectorAll(selector))];

/**
 * What belongs with a part of a picture. A box has its edges, a tag its source and all its readers,
 * and a key its inset. No line leads from a tag or a key, so the boxes at their ends are named too.
 * @type {(svg: SVGSVGElement, part: SVGGElement) => SVGGElement[]}
 */
function companionsOf(svg, part) {
  const { id, tag, key, inset } = part.dataset;
  const own = id ? partsOf(svg, `.ox-edge:is([data-from="${id}"], [data-to="${id}"])`) : [];
  const tagged = tag ? partsOf(svg, `[data-tag="${tag}"]`) : [];
  const keyed = (key ?? inset) ? partsOf(svg, `[data-key="${key ?? inset}"], [data-inset="${key}"]`) : [];
  const marks = [...own, ...tagged, ...keyed];
  const ends = marks.filter((mark) => mark.matches(".ox-is-tag, .ox-key"))
    .flatMap(({ dataset }) => [dataset.from, dataset.to, dataset.of]);
  return [...marks, ...partsOf(svg, ".ox-box").filter((box) => box !== part && ends.includes(box.dataset.id))];
}

/**
 * Light what belongs with a part, and nothing else.
 * @type {(svg: SVGSVGElement, part: SVGGElement | null) => void}
 */
export function light(svg, part) {
  for (const lit of partsOf(svg, ".ox-lit")) lit.classList.remove("ox-lit");
  for (const companion of part ? companionsOf(svg, part) : []) companion.classList.add("ox-lit");
}
