"""Pair the layers of two graphs and then their nodes, in the way that leaves the fewest changes."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from sphinx_onnx.diff.edits import Edit, Pairing
from sphinx_onnx.diff.matching import Evidence
from sphinx_onnx.diff.sides import Side
from sphinx_onnx.diff.skeleton import PairedNames, pair_layers, product_nodes
from sphinx_onnx.diff.steps import pair_steps, within_layers
from sphinx_onnx.operators.table import is_heavy


class Attempt(NamedTuple):
    """A pairing with its edits. `cost` counts the unpaired and edited nodes and outputs."""

    cost: int
    pairing: Pairing
    edits: dict[int, list[Edit]]
    rerouted: dict[int, list[Edit]]  # by output


def _attempt(sides: tuple[Side, Side], partners: dict[int, int]) -> Attempt:
    old, new = sides
    pairing = Pairing(sides, partners)
    edits = pairing.node_edits()
    rerouted = {
        a: found
        for a, item in enumerate(old.results)
        if item in partners and (found := list(pairing.operand_edits(item, 0, "")))
    }
    paired = sum(item < len(old.nodes) for item in partners)
    cost = len(old.nodes) + len(new.nodes) - 2 * paired + len(edits) + len(rerouted)
    return Attempt(cost, pairing, edits, rerouted)


def _cheapest(sides: tuple[Side, Side], pairings: Iterable[dict[int, int]]) -> Attempt:
    """Return the attempt of least cost, stopping at one that can hardly be bettered.

    The second wins a tie, since it usually follows the names.
    """
    best = None
    for number, partners in enumerate(pairings):
        attempt = _attempt(sides, partners)
        if best is None or attempt.cost < best.cost + (number == 1):
            best = attempt
        if best.cost <= min(number, 1):
            break
    assert best
    return best


def best_pairing(evidence: Evidence, ports: PairedNames) -> Attempt:
    """Return the pairing that leaves the fewest changes and keeps paired layers together."""
    sides = evidence.sides
    plain = _cheapest(sides, itertools.islice(evidence.pairings({}), 2))
    if plain.cost <= 1:  # so alike that their layers need not be recognised
        return plain
    nets = [side.analysis.net for side in sides]
    sure, guesses = pair_layers(nets, ports)
    fixed = product_nodes(sure)
    guessed = (next(evidence.pairings(product_nodes(guess))) for guess in guesses)
    best = _cheapest(sides, itertools.chain(evidence.pairings(fixed), guessed))
    partners = best.pairing.partners
    may_pair = within_layers(pair_steps(nets, ports, partners))
    if best.cost <= 1 or all(itertools.starmap(may_pair, partners.items())):
        return best
    heavy = (a for a in partners if a < len(sides[0].nodes) and is_heavy(sides[0].nodes[a]))
    fixed |= {a: partners[a] for a in heavy if may_pair(a, partners[a])}
    return _cheapest(sides, itertools.islice(evidence.pairings(fixed, may_pair), 2))
