"""Networks of any rank, with the channels first or last, spelt in several ways."""

from claims.builder import Builder

CHANNELS = 4  # some feature maps are as long, so a length does not give the channels away


class Network:
    """With `is_last`, transposes surround each window, as in files from TensorFlow."""

    def __init__(self, seed, rank, is_last, is_symbolic=False, side=16):
        self.g, self.rank, self.is_last = Builder(seed), rank, is_last
        self.axes = tuple(range(2 - is_last, rank + 2 - is_last))
        self.sides = {f"s{k}": side * (1 + k % 2) for k in range(rank)}
        names = self.shape("n", CHANNELS, self.sides) if is_symbolic else ()
        self.input = self.g.input(*self.shape(1, CHANNELS, self.sides.values()), names=names)

    def shape(self, batch, channels, sides):
        return [batch, *sides, channels] if self.is_last else [batch, channels, *sides]

    def window(self, op, x, *weights, **attributes):
        inner = range(1, self.rank + 1)
        x = self.g.Transpose(x, perm=[0, self.rank + 1, *inner]) if self.is_last else x
        x = getattr(self.g, op)(x, *weights, **attributes)
        return self.g.Transpose(x, perm=[0, *(k + 1 for k in inner), 1]) if self.is_last else x

    def conv(self, x, kernel=3, stride=1, given=CHANNELS, made=CHANNELS):
        weight = self.g.weight(made, given, *[kernel] * self.rank)
        pads = [kernel // 2] * 2 * self.rank
        return self.window("Conv", x, weight, pads=pads, strides=[stride] * self.rank)

    def down(self, x):
        two = [2] * self.rank
        match self.g.pick("Conv", "MaxPool", "AveragePool", "Slice"):
            case "Conv":
                return self.conv(x, stride=2)
            case "Slice":
                return self.g.Slice(x, [0] * self.rank, [2**63 - 1] * self.rank, self.axes, two)
            case op:
                return self.window(op, x, kernel_shape=two, strides=two)

    def up(self, x, skip):
        two = [2] * self.rank
        match self.g.pick("scales", "sizes", "transposed"):
            case "scales":
                return self.g.Resize(x, "", self.shape(1.0, 1.0, two))
            case "sizes":
                return self.g.Resize(x, "", "", self.g.Shape(skip))
        return self.window("ConvTranspose", x, self.g.weight(CHANNELS, CHANNELS, *two), strides=two)

    def keep(self, x):
        """Add steps that leave the resolution as it is."""
        g = self.g
        match g.pick("conv", "gate", "tokens"):
            case "conv":
                return g.Relu(self.conv(x))
            case "gate":
                return g.Mul(x, g.Sigmoid(self.conv(g.ReduceMean(x, self.axes), kernel=1)))
        tokens = g.Reshape(x, self.shape(0, CHANNELS, [-1]))
        return g.Add(x, g.Reshape(g.Tanh(tokens), g.Shape(x)))

    def join(self, x, skip):
        if self.g.maybe():
            return self.g.Add(x, skip)
        return self.conv(self.g.Concat(x, skip, axis=-1 if self.is_last else 1), given=2 * CHANNELS)
