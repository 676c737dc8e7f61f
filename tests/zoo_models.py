"""Models whose numbers can be worked out by hand."""

import numpy as np
from models import model_of, tensor, value
from onnx import helper


def linear(width, height, batch="N"):
    """It has width × height parameters, and as many MACs for each row of its input."""
    nodes = [helper.make_node("MatMul", ["x", "w"], ["z"]), helper.make_node("Relu", ["z"], ["y"])]
    model = model_of(nodes, weights=[tensor("w", np.ones((width, height)))])
    model.graph.input[0].CopyFrom(value("x", (batch, width)))
    model.graph.output[0].CopyFrom(value("y", (batch, height)))
    return model
