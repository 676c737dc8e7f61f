"""Cells and scans that carry a state along a sequence: unrolled, in a Loop or in a Scan."""

import numpy as np
import onnx
from onnx import helper

from claims.builder import Spelt, case

BATCH, WIDTH = 2, 3


def _in_body(g, names, types, work):
    """Return a graph of what `work` adds, given these inputs."""
    start = len(g.nodes)
    results = work(*names)
    nodes, g.nodes[start:] = g.nodes[start:], []
    for node in nodes:  # or the next outer node would take the same name
        for values in (node.input, node.output):
            values[:] = [
                f"b{v}" if v[0] == "v" and int(v[1:].split("_")[0]) >= start else v for v in values
            ]
    inputs = [helper.make_tensor_value_info(name, *each) for name, each in zip(names, types)]
    return helper.make_graph(
        nodes, "body", inputs, [onnx.ValueInfoProto(name=f"b{v}") for v in results]
    )


def _element(g, x, position, length, way):
    if way == "gather":
        return g.Gather(x, position)
    if way == "slice":
        return g.Squeeze(g.Slice(x, [position], [position + 1], [0]), [0])
    return g.Gather(x, position - length)


def along(g, way, sequences, length, states, update, is_reversed=False):
    """Run `update(states, elements)`, which returns the states and a result. Stack the results."""
    types = [(onnx.TensorProto.FLOAT, state.shape) for state in states]
    names = [f"state{k}" for k in range(len(states))]

    def step(old, elements):
        new, result = update(old, elements)
        return [*new, g.Identity(result)]

    if way == "loop":

        def work(counter, going, *old):
            return [g.Identity(going), *step(old, [g.Gather(x, counter) for x in sequences])]

        body = _in_body(g, ["counter", "going", *names], [(7, ()), (9, ()), *types], work)
        return g.Loop(length, True, *states, body=body, outputs=len(states) + 1)[-1]
    if way == "scan":
        names += (f"element{k}" for k in range(len(sequences)))
        types += [(onnx.TensorProto.FLOAT, None)] * len(sequences)
        body = _in_body(g, names, types, lambda *x: step(x[: len(states)], x[len(states) :]))
        return g.Scan(
            *states,
            *sequences,
            body=body,
            num_scan_inputs=len(sequences),
            scan_input_directions=[int(is_reversed)] * len(sequences),
            scan_output_directions=[int(is_reversed)],
            outputs=len(states) + 1,
        )[-1]
    results = {}
    for position in range(length)[:: -1 if is_reversed else 1]:
        states, result = update(states, [_element(g, x, position, length, way) for x in sequences])
        results[position] = g.Unsqueeze(result, [0])
    return g.Concat(*(results[position] for position in range(length)), axis=0)


def _pieces(g, whole, count, size):
    if g.maybe():
        return g.Split(whole, axis=-1, num_outputs=count, outputs=count)
    return [g.Slice(whole, [k * size], [(k + 1) * size], [1]) for k in range(count)]


def _cell(g, name, gates, update):
    """The rebuilt layer is ONNX's own operator."""
    length, hidden = g.pick(3, 4), g.pick(3, 5)
    way = g.pick("gather", "slice", "negative", *(() if g.miss == "unshared" else ("loop", "scan")))
    is_reversed = way != "loop" and g.maybe()
    x = g.Sin(g.input(length, BATCH, WIDTH))
    entering, looping = g.weight(WIDTH, gates * hidden), g.weight(hidden, gates * hidden)
    w, u, both = map(g.name, (entering, looping, np.vstack([entering, looping])))
    is_joined = name != "gru" and not g.miss and g.maybe()

    def step(states, elements):
        (given,), state = elements, states[0]
        if is_joined:
            return update(states, g.MatMul(g.Concat(given, state, axis=1), both), None, hidden)
        again = g.MatMul(state, g.unless("unshared", u, g.weight(*looping.shape)))
        again = g.weight(gates * hidden) if g.miss == "no state" else again
        return update(states, g.MatMul(given, w), again, hidden)

    zeros = [np.zeros((BATCH, hidden), np.float32)] * (2 if name == "lstm" else 1)
    y = along(g, way, [x], length, zeros, step, is_reversed)

    def rebuild(facts):
        assert facts["steps"] == length
        settings = {key: facts[key] for key in ("hidden_size", "direction")}
        settings |= {"linear_before_reset": 1} if name == "gru" else {}
        first = entering.T.reshape(1, -1, facts["in_features"])
        return g.Squeeze(
            getattr(g, facts["type"].upper())(x, first, looping.T[None], **settings), [1]
        )

    return Spelt(y, rebuild)


@case("recurrent", "no state", "same gate", "difference", "no tanh")
def lstm_cells(g):
    def update(states, given, again, hidden):
        whole = given if again is None else g.Add(given, again)
        admit, show, forget, candidate = _pieces(g, whole, 4, hidden)
        admit = g.Sigmoid(admit)
        forget = admit if g.miss == "same gate" else g.Sigmoid(forget)
        join = g.unless("difference", g.Add, g.Sub)
        memory = join(g.Mul(forget, states[1]), g.Mul(admit, g.Tanh(candidate)))
        state = g.Mul(g.Sigmoid(show), g.unless("no tanh", g.Tanh, g.Sin)(memory))
        return [state, memory], state

    return _cell(g, "lstm", 4, update)


@case("recurrent", "no state", "no reset", "no blend")
def gru_cells(g):
    def update(states, given, again, hidden):
        (old,), xs = states, _pieces(g, given, 3, hidden)
        hs = _pieces(g, again, 3, hidden) if isinstance(again, str) else np.split(again, 3)
        keep = g.Sigmoid(g.Add(xs[0], hs[0]))
        reset = hs[2] if g.miss == "no reset" else g.Mul(g.Sigmoid(g.Add(xs[1], hs[1])), hs[2])
        new = g.Tanh(g.Add(xs[2], reset))
        if g.miss or g.maybe():
            state = g.Add(g.Mul(g.Sub(g.unless("no blend", 1.0, 2.0), keep), new), g.Mul(keep, old))
        elif g.maybe():
            state = g.Add(new, g.Mul(keep, g.Sub(old, new)))
        else:
            state = g.Sub(new, g.Mul(keep, g.Sub(new, old)))
        return [state], state

    return _cell(g, "gru", 3, update)


@case("recurrent", "no state", "unshared", "no input")
def plain_cells(g):
    def update(states, given, again, hidden):
        given = g.unless("no input", given, states[0])  # a residual block with tied weights
        state = g.Tanh(given if again is None else g.Add(given, again))
        return [state], state

    return _cell(g, "rnn", 1, update)


@case("state_space", "no exponential", "stored decay", "stored readout")
def selective_scan(g):
    """There may be as many channels as states."""
    length, channels, size = g.pick(2, 4), g.pick(3, 4), g.pick(4, 5)
    x, sizes = g.input(length, BATCH, channels), g.Softplus(g.input(length, BATCH, channels))
    into, out = g.input(length, BATCH, size), g.input(length, BATCH, size)
    rates = -np.abs(g.weight(channels, size))
    stored, is_early, reading = g.name(rates), g.maybe(), g.pick("product", "einsum", "sum")

    def discretised(x, sizes, into):
        wide = g.Unsqueeze(sizes, [-1])
        power = g.Mul(wide, stored)
        decay = g.unless("no exponential", g.Exp, g.Sigmoid)(power)
        return decay, g.Mul(g.Mul(wide, g.Unsqueeze(into, [-2])), g.Unsqueeze(x, [-1]))

    def update(states, elements):
        decay, added = elements[:2] if is_early else discretised(*elements[:3])
        decay = np.exp(rates) if g.miss == "stored decay" else decay
        state = g.Add(g.Mul(decay, states[0]), added)
        mix = g.weight(BATCH, size) if g.miss == "stored readout" else elements[-1]
        if reading == "product":
            return [state], g.Squeeze(g.MatMul(state, g.Unsqueeze(mix, [-1])), [-1])
        if reading == "einsum":
            return [state], g.Einsum(state, mix, equation="bdn,bn->bd")
        return [state], g.ReduceSum(g.Mul(state, g.Unsqueeze(mix, [1])), [-1], keepdims=0)

    sequences = [*(discretised(x, sizes, into) if is_early else (x, sizes, into)), out]
    zeros = np.zeros((BATCH, channels, size), np.float32)
    y = along(g, g.pick("gather", "slice", "loop", "scan"), sequences, length, [zeros], update)

    def rebuild(facts):
        given, into_values, out_values = (g.feed[name] for name in (x, into, out))
        (steps,), state, results = g.run(sizes), 0, []
        matrix = rates.reshape(facts["channels"], facts["state_size"])
        for t in range(facts["steps"]):
            added = np.einsum("bd,bn->bdn", steps[t] * given[t], into_values[t])
            state = np.exp(steps[t][..., None] * matrix) * state + added
            results.append(np.einsum("bdn,bn->bd", state, out_values[t]))
        return g.Identity(np.array(results))

    return Spelt(y, rebuild)
