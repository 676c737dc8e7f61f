"""Small networks of well-known kinds. They have no names unless asked, so structure must tell."""

import numpy as np
from claims.builder import Builder
from models import model_of, value


def finished(g, **results):
    """Return the model, with the names of `results` for its outputs."""
    names = {old: new for new, old in results.items()}
    for node in g.nodes:
        for values in (node.input, node.output):
            values[:] = [names.get(name, name) for name in values]
    return model_of(g.nodes, g.inputs, [value(name, None) for name in results], g.stored)


def named_input(g, name, *shape, dtype=np.float32):
    g.input(*shape, values=np.zeros(shape, dtype))
    g.inputs[-1].name = name
    return name


def conv(g, x, before, after, kernel=3, stride=1):
    weight = g.weight(after, before, kernel, kernel)
    return g.Conv(x, weight, pads=[kernel // 2] * 4, strides=[stride] * 2)


def conv_relu(g, *arguments, **settings):
    return g.Relu(conv(g, *arguments, **settings))


def classified(g, x, channels):
    pooled = g.Flatten(g.GlobalAveragePool(x))
    return finished(g, logits=g.Gemm(pooled, g.weight(channels, 10), g.weight(10)))


def inception():
    """Five modules of four branches: two at one resolution, and three at half of it."""
    g = Builder(0)
    x, channels = conv_relu(g, named_input(g, "image", 1, 3, 32, 32), 3, 8, stride=2), 8
    for number, width in enumerate((4, 6, 8, 10, 12)):
        if number == 2:
            x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
        branches = [
            conv_relu(g, x, channels, width, 1),
            conv_relu(g, conv_relu(g, x, channels, 2, 1), 2, width, 3),
            conv_relu(g, conv_relu(g, x, channels, 2, 1), 2, width, 5),
            conv_relu(g, g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), channels, width, 1),
        ]
        x, channels = g.Concat(*branches, axis=1), 4 * width
    return classified(g, x, channels)


def densenet():
    """Dense blocks of three and of four layers, with a transition between them."""
    g = Builder(0)

    def activated(x, channels):
        return g.Relu(g.BatchNormalization(x, *np.abs(g.weight(4, channels))))

    x, channels = conv(g, named_input(g, "image", 1, 3, 32, 32), 3, 8, stride=2), 8
    for layers in (3, 4):
        if layers == 4:
            x = conv(g, activated(x, channels), channels, channels := channels // 2, 1)
            x = g.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2])
        for _ in range(layers):
            narrow = conv(g, activated(x, channels), channels, 16, 1)
            x, channels = g.Concat(x, conv(g, activated(narrow, 16), 16, 4), axis=1), channels + 4
    return classified(g, activated(x, channels), channels)


def encoder_decoder():
    """A transformer. Each of three decoder layers attends to the result of two encoder layers."""
    g, width = Builder(0), 16

    def linear(x, before=width, after=width):
        return g.Add(g.MatMul(x, g.weight(before, after)), g.weight(after))

    def attention(x, memory, mask=None):
        def heads(source, order):
            return g.Transpose(g.Reshape(linear(source), [1, -1, 2, 8]), perm=order)

        scores = g.Div(g.MatMul(heads(x, [0, 2, 1, 3]), heads(memory, [0, 2, 3, 1])), 8**0.5)
        shares = g.Softmax(scores if mask is None else g.Add(scores, mask))
        mixed = g.Transpose(g.MatMul(shares, heads(memory, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return linear(g.Reshape(mixed, [1, -1, width]))

    def add_and_norm(x, branch):
        return g.LayerNormalization(g.Add(x, branch), *g.weight(2, width))

    def feed_forward(x):
        return add_and_norm(x, linear(g.Relu(linear(x, after=32)), before=32))

    def embedded(name, length):
        return g.Gather(g.weight(50, width), named_input(g, name, 1, length, dtype=np.int64))

    memory = embedded("source", 7)
    for _ in range(2):
        memory = feed_forward(add_and_norm(memory, attention(memory, memory)))
    x, causal = embedded("target", 5), g.name(np.triu(np.full((5, 5), -np.inf), 1))
    for _ in range(3):
        x = add_and_norm(x, attention(x, x, causal))
        x = feed_forward(add_and_norm(x, attention(x, memory)))
    return finished(g, logits=linear(x, after=50))


def feature_pyramid():
    """Three stages down; then up again, adding each stage's result. Each level is an output."""
    g = Builder(0)
    x, channels, stages = conv_relu(g, named_input(g, "image", 1, 3, 64, 64), 3, 4, stride=2), 4, {}
    for level in (2, 3, 4):
        x = conv_relu(g, x, channels, channels := 2 * channels, stride=2)
        x = g.Relu(g.Add(x, conv(g, conv_relu(g, x, channels, channels), channels, channels)))
        stages[level] = x, channels
    merged, results = None, {}
    for level in (4, 3, 2):
        lateral = conv(g, *stages[level], 6, 1)
        merged = g.Add(lateral, g.Resize(merged, "", [1.0, 1, 2, 2])) if merged else lateral
        results[f"p{level}"] = conv(g, merged, 6, 6)
    return finished(g, **results)


def diffusion():
    """A U with two skips a level, whose residual blocks each add a projected time step."""
    g, skips = Builder(0), []
    step = g.MatMul(g.Relu(g.MatMul(named_input(g, "time", 1, 1), g.weight(1, 6))), g.weight(6, 6))

    def block(x):
        shift = g.Reshape(g.MatMul(g.Tanh(step), g.weight(6, 4)), [1, 4, 1, 1])
        return g.Add(x, conv(g, g.Relu(g.Add(conv(g, x, 4, 4), shift)), 4, 4))

    x = conv(g, named_input(g, "sample", 1, 3, 32, 32), 3, 4)
    for _ in range(2):
        skips += [x := block(x), x := block(x)]
        x = g.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2])
    x = block(x)
    for _ in range(2):
        x = g.Resize(x, "", [1.0, 1, 2, 2])
        for _ in range(2):
            x = block(conv_relu(g, g.Concat(x, skips.pop(), axis=1), 8, 4, 1))
    return finished(g, noise=conv(g, x, 4, 3))
