from onnx import helper


def build():
    return helper.make_node("Softmax", ["scores"], ["weights"], axis=1)
