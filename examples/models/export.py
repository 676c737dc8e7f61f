"""Export the networks of this folder, without their weights. Needs torch and onnxscript."""

import tempfile
from itertools import pairwise
from pathlib import Path

import onnx
import torch
from torch import nn

KEPT_METADATA = ("pkg.torch.onnx.name_scopes", "pkg.torch.onnx.class_hierarchy")


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv1 = nn.Conv2d(width, width, 3, padding=1)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x):
        return torch.relu(x + self.conv2(torch.relu(self.conv1(x))))


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 32, 3, stride=2, padding=1)
        self.blocks = nn.Sequential(*(Residual(32) for _ in range(4)))
        self.head = nn.Linear(32, 10)

    def forward(self, image):
        return self.head(self.blocks(self.stem(image)).mean((2, 3)))


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x):
        split = (x.shape[0], x.shape[1], self.heads, -1)
        q = self.query(x).view(split).transpose(1, 2)
        k = self.key(x).view(split).permute(0, 2, 3, 1)
        v = self.value(x).view(split).transpose(1, 2)
        weights = torch.softmax(q @ k / q.shape[-1] ** 0.5, -1)
        return self.out((weights @ v).transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        return self.down(nn.functional.gelu(self.up(x)))


class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm1, self.attention = nn.LayerNorm(width), Attention(width, 6)
        self.norm2, self.mlp = nn.LayerNorm(width), Mlp(width)

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class Patches(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.project = nn.Conv2d(3, width, 16, stride=16)
        self.position = nn.Parameter(torch.randn(1, 196, width))

    def forward(self, image):
        return self.project(image).flatten(2).transpose(1, 2) + self.position


class VisionTransformer(nn.Module):
    def __init__(self, width=384):
        super().__init__()
        self.patches = Patches(width)
        self.layers = nn.Sequential(*(Layer(width) for _ in range(12)))
        self.head = nn.Linear(width, 1000)

    def forward(self, image):
        return self.head(self.layers(self.patches(image)).mean(1))


class DoubleConv(nn.Sequential):
    def __init__(self, narrow, wide):
        first, second = nn.Conv2d(narrow, wide, 3, padding=1), nn.Conv2d(wide, wide, 3, padding=1)
        super().__init__(first, nn.ReLU(), second, nn.ReLU())


class UNet(nn.Module):
    def __init__(self, widths=(32, 64, 128)):
        super().__init__()
        self.down = nn.ModuleList(DoubleConv(a, b) for a, b in zip((3, *widths), widths))
        self.pool, self.middle = nn.MaxPool2d(2), DoubleConv(widths[-1], 2 * widths[-1])
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[::-1])
        self.up = nn.ModuleList(DoubleConv(2 * w, w) for w in widths[::-1])

    def forward(self, x):
        skips = []
        for level in self.down:
            skips.append(level(x))
            x = self.pool(skips[-1])
        x = self.middle(x)
        for grow, level in zip(self.grow, self.up):
            x = level(torch.cat([skips.pop(), grow(x)], 1))
        return x


def convolution(narrow, wide, kernel=3, stride=1):
    return nn.Sequential(nn.Conv2d(narrow, wide, kernel, stride, kernel // 2), nn.ReLU())


class Detector(nn.Module):
    """A backbone, a feature pyramid, and a head for classes and boxes at each of three levels."""

    def __init__(self, widths=(32, 64, 128, 256), neck=96):
        super().__init__()
        self.stem = nn.Sequential(convolution(3, 16, stride=2), convolution(16, 32, stride=2))
        self.shrink = nn.ModuleList(convolution(a, b, stride=2) for a, b in pairwise(widths))
        self.stages = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(count)))
            for width, count in zip(widths[1:], (2, 4, 2))
        )
        self.lateral = nn.ModuleList(nn.Conv2d(width, neck, 1) for width in widths[1:])
        self.heads = nn.ModuleList(
            nn.Sequential(convolution(neck, neck), nn.Conv2d(neck, 24, 1)) for _ in widths[1:]
        )

    def forward(self, image):
        x = self.stem(image)
        maps = [x := stage(shrink(x)) for shrink, stage in zip(self.shrink, self.stages)]
        merged = [lateral(each) for lateral, each in zip(self.lateral, maps)]
        for level in (1, 0):
            merged[level] = merged[level] + nn.functional.interpolate(merged[level + 1], None, 2)
        return torch.cat([head(each).flatten(2) for head, each in zip(self.heads, merged)], 2)


class TimedResidual(Residual):
    def __init__(self, width, time):
        super().__init__(width)
        self.shift = nn.Linear(time, width)

    def forward(self, x, time):
        hidden = nn.functional.silu(self.conv1(x) + self.shift(time)[:, :, None, None])
        return x + self.conv2(hidden)


class Denoiser(nn.Module):
    """A U-Net whose every block is told the time step."""

    def __init__(self, widths=(32, 64, 128), time=64):
        super().__init__()
        self.time = nn.Sequential(nn.Linear(1, time), nn.SiLU(), nn.Linear(time, time))
        self.first, self.last = nn.Conv2d(3, 32, 3, padding=1), nn.Conv2d(32, 3, 3, padding=1)
        self.shrink = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise(widths))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in pairwise(widths))
        self.down, self.up = (
            nn.ModuleList(nn.ModuleList(TimedResidual(w, time) for _ in range(2)) for w in each)
            for each in (widths, widths[:-1])
        )

    def forward(self, sample, step):
        x, time, skips = self.first(sample), self.time(step), []
        for level, blocks in enumerate(self.down):
            x = self.shrink[level - 1](x) if level else x
            for block in blocks:
                x = block(x, time)
            skips.append(x)
        for level in (1, 0):
            x = self.grow[level](x) + skips[level]
            for block in self.up[level]:
                x = block(x, time)
        return self.last(x)


def export(name, network, inputs, output, dynamo=True):
    for parameter in network.parameters():
        nn.init.normal_(parameter)  # or the exporter merges equal tensors
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        names = {"input_names": list(inputs), "output_names": [output]}
        torch.onnx.export(network.eval(), tuple(inputs.values()), path, dynamo=dynamo, **names)
        model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.raw_data) > 16:
            onnx.external_data_helper.set_external_data(tensor, "weights.bin")
            tensor.ClearField("raw_data")
    graph = model.graph
    for holder in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        kept = [entry for entry in holder.metadata_props if entry.key in KEPT_METADATA]
        del holder.metadata_props[:]
        holder.metadata_props.extend(kept)
    Path(__file__).with_name(f"{name}.onnx").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    torch.manual_seed(0)
    image = {"image": torch.randn(1, 3, 224, 224)}
    export("cnn", Cnn(), image, "logits")
    export("cnn_legacy", Cnn(), image, "logits", dynamo=False)
    export("vit", VisionTransformer(), image, "logits")
    export("unet", UNet(), image, "features")
    export("unet_legacy", UNet(), image, "features", dynamo=False)
    export("detector", Detector(), {"image": torch.randn(1, 3, 256, 256)}, "predictions")
    noisy = {"sample": torch.randn(1, 3, 64, 64), "time": torch.randn(1, 1)}
    export("denoiser", Denoiser(), noisy, "noise")
    sequences = {"source": torch.randn(1, 20, 512), "target": torch.randn(1, 12, 512)}
    export("transformer", nn.Transformer(batch_first=True), sequences, "decoded")
