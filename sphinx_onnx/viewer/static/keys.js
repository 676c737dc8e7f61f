/** @import { Stage } from "./stage.js" */
/** @import { Viewer } from "./viewer.js" */

/** @type {Record<string, number[] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * Up and down go through every box, tag and key in turn; left and right go to the nearest box on that side.
 * @param {Stage} stage
 * @param {SVGGElement} box
 * @param {number[]} arrow
 */
function neighbour({ boxes, stops }, box, [dx, dy]) {
  if (dy) return stops[stops.indexOf(box) + dy];
  /** @param {SVGGElement} other */
  const centre = (other) => {
    const { x, y, width, height } = other.getBBox();
    return [x + width / 2, y + height / 2];
  };
  const [x, y] = centre(box);
  /** @param {SVGGElement} other */
  const distance = (other) => Math.abs(centre(other)[0] - x) + 3 * Math.abs(centre(other)[1] - y);
  return boxes.filter((other) => (centre(other)[0] - x) * dx > 1).sort((a, b) => distance(a) - distance(b))[0];
}

/**
 * @param {Viewer} viewer
 * @param {KeyboardEvent} event
 */
export function onKey(viewer, event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  event.stopPropagation(); // or the theme would turn the page, or open its own search
  const { stage } = viewer;
  const { key, target } = event;
  const box = stage.partAt(target);
  const arrow = ARROWS[key];
  if (key === "Escape" || (box && key === "Backspace")) viewer.stepBack();
  else if (key === "/" && !(target instanceof HTMLInputElement)) viewer.toolbar.finder.field.focus();
  else if (!box) return;
  else if (arrow && event.shiftKey) stage.camera.pan(-60 * arrow[0], -60 * arrow[1]);
  else if (arrow) {
    const next = neighbour(stage, box, arrow) ?? box;
    stage.focusBox(next);
    stage.reveal(next);
  } else if (key === "Enter" || key === " ") viewer.activate(box);
  else if (key === "+" || key === "=") stage.camera.zoom(1.5);
  else if (key === "-") stage.camera.zoom(1 / 1.5);
  else if (key === "0") stage.camera.reset();
  else return;
  event.preventDefault();
}
