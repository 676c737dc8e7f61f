"""Random walks through a figure: the address holds each place, and Back undoes each step."""

import random

import networks
import pytest
from models import CONTROL_FLOW, VIT, stack

from sphinx_onnx import draw

# What a reader can tell of where they are.
SEEN = """() => {
  const texts = (all) => [...document.querySelectorAll(all)].map((e) => e.value || e.textContent);
  const card = document.querySelector(".ox-details");
  return {
    picture: texts(".ox-stage text"),
    rounds: texts(".ox-crumbs select"),
    card: card.hidden ? null : texts(".ox-details-head strong, .ox-details .ox-section, .ox-fact"),
    notice: texts(".ox-notice").filter((text) => text.includes("changed")),
  };
}"""
COPIED = """() => new Promise((copy) => {
  navigator.clipboard.writeText = copy;
  document.querySelector('[aria-label="Copy link"]').click();
})"""
TARGETS = {
    "box": '.ox-box[role="button"]',
    "edge": ".ox-grip",
    "follow": ".ox-details:not([hidden]) .ox-link",
    "up": ".ox-crumbs button",
    "round": ".ox-crumbs select",
}


def take_step(page, rng):
    """Do one thing that a reader can do here, and return its name."""
    offered = [name for name, selector in TARGETS.items() if page.locator(selector).count()]
    step = rng.choice([*offered, "box", "search", "escape", "full screen"])
    if step == "full screen":
        page.bring_to_front()
        was_full = page.evaluate("!!document.fullscreenElement")
        page.get_by_role("button", name="Full screen").press("Enter")
        page.wait_for_function("(was) => !!document.fullscreenElement !== was", arg=was_full)
    elif step == "escape":
        page.locator(".ox-figure").dispatch_event("keydown", {"key": "Escape"})
    elif step == "search":
        field = page.locator(".ox-tools input")
        field.fill(rng.choice(["a", "e", "mul", "1"]))
        hits = page.locator(".ox-hits button:has(strong)")
        hits.nth(rng.randrange(hits.count())).dispatch_event("click")
    else:
        targets = page.locator(TARGETS[step])
        target = targets.nth(rng.randrange(targets.count()))
        if step == "round":
            target.select_option(index=rng.randrange(target.locator("option").count()))
        else:
            target.dispatch_event("click")
    return step


@pytest.mark.parametrize(
    "make",
    [lambda: VIT, lambda: CONTROL_FLOW, lambda: stack(4), networks.encoder_decoder],
    ids=["vit", "control_flow", "stack", "towers"],
)
def test_the_address_holds_every_place_and_back_undoes_every_step(tmp_path, visit, make):
    draw(make()).save(path := tmp_path / "figure.html")
    page, other, rng, steps = visit(path), visit(path), random.Random(1), []
    page.add_style_tag(content=".ox-ui.ox-bar-top[hidden] { display: flex !important }")
    for _ in range(30):
        before = page.evaluate(SEEN)
        steps.append(take_step(page, rng))
        after, address = page.evaluate(SEEN), page.evaluate("location.href")
        assert after == before or steps[-1] != "full screen"
        for link in dict.fromkeys((address, page.evaluate(COPIED))):
            other.goto(link)
            assert other.evaluate(SEEN) == after, (steps, link)
        if after != before:
            for move, expected in (("back", before), ("forward", after)):
                page.evaluate(
                    "(move) => new Promise((done) => {"
                    " addEventListener('popstate', done, { once: true }); history[move](); })",
                    move,
                )
                assert page.evaluate(SEEN) == expected, (steps, move, address)
    assert "full screen" in steps
