// Go to each stop, click every edge and some boxes there, and report what the cards say.
(stops) => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const click = (target) => target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  const box = (id) => document.querySelector(`.ox-box[data-id="${id}"]`);
  const back = () => document.querySelector(".ox-stage")
    .dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
  const card = document.querySelector(".ox-details");
  history.pushState = () => {}; // browsers slow down or refuse thousands of steps

  function open(target) {
    click(target);
    if (!card.checkVisibility()) return [];
    for (let more; (more = all("button", card).find((each) => each.textContent.startsWith("Show more")));) more.click();
    const tensors = all(".ox-section", card).map((heading) => (
      [heading.firstChild.textContent.slice(0, -1), all(".ox-step", heading.parentNode).map((step) => step.textContent)]));
    back();
    return tensors;
  }

  return stops.map(({ ref, steps, outside, terminals }) => {
    const field = document.querySelector(".ox-tools input");
    field.value = `%${ref}`;
    field.dispatchEvent(new Event("input"));
    document.querySelector(".ox-hits button").click();
    for (let step = 0; step <= steps; step += 1) back();
    if (outside) open(box(outside));
    const edges = all(".ox-edge").map((edge) => (
      [edge.dataset.from, edge.dataset.to, edge.firstChild.getAttribute("stroke-dasharray"), open(edge)]));
    return { edges, terminals: terminals.map((id) => [id, all("text", box(id)).map((text) => text.textContent), open(box(id))]) };
  });
}
