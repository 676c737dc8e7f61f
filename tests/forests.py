"""Tree ensembles, built by hand."""

import numpy as np
from models import model_of, tensor, value
from onnx import helper


def _ensemble(op, version, outputs, **attributes):
    node = helper.make_node(op, ["x"], outputs, domain="ai.onnx.ml", **attributes)
    return model_of(
        [node],
        [value("x", ["N", 4])],
        [value(name, None) for name in outputs],
        opsets={"ai.onnx.ml": version},
    )


def classic(rows, labels=None, **more):
    """A row is a leaf's number, or (feature, mode, threshold, true row, false row)."""
    splits = [row if isinstance(row, tuple) else (0, None, 0, 0, 0) for row in rows]
    features, modes, thresholds, trues, falses = zip(*splits)
    leaves = {i: float(row) for i, row in enumerate(rows) if not isinstance(row, tuple)}
    prefix = "class" if labels else "target"
    attributes = {
        "nodes_treeids": [0] * len(rows),
        "nodes_nodeids": range(len(rows)),
        "nodes_featureids": features,
        "nodes_modes": [f"BRANCH_{mode}" if mode else "LEAF" for mode in modes],
        "nodes_values": list(map(float, thresholds)),
        "nodes_truenodeids": trues,
        "nodes_falsenodeids": falses,
        f"{prefix}_treeids": [0] * len(leaves),
        f"{prefix}_nodeids": list(leaves),
        f"{prefix}_ids": [0] * len(leaves),
        f"{prefix}_weights": list(leaves.values()),
    }
    if labels:
        return _ensemble(
            "TreeEnsembleClassifier", 3, ["label", "y"], classlabels_strings=labels, **attributes
        )
    return _ensemble("TreeEnsembleRegressor", 3, ["y"], n_targets=1, **attributes, **more)


def version_5():
    """Two trees over two targets: every mode, and both ways for a missing value."""
    return _ensemble(
        "TreeEnsemble",
        5,
        ["y"],
        n_targets=2,
        aggregate_function=0,
        tree_roots=[0, 4],
        nodes_featureids=[0, 1, 2, 0, 3, 3, 3],
        nodes_modes=tensor("", [0, 1, 2, 3, 6, 4, 5], np.uint8),
        nodes_splits=tensor("", [0.5, 40, 0, -1, 0, 2, 5]),
        membership_values=tensor("", [3, 7, np.nan]),
        nodes_missing_value_tracks_true=[1, 0, 1, 0, 0, 0, 0],
        nodes_truenodeids=[1, 2, 3, 8, 3, 2, 1],
        nodes_trueleafs=[0, 0, 0, 1, 1, 1, 1],
        # onnxruntime 1.23 goes wrong where a node's two ids, one of them a leaf's, are equal.
        nodes_falsenodeids=[7, 6, 5, 4, 5, 6, 0],
        nodes_falseleafs=[1, 1, 1, 1, 0, 0, 1],
        leaf_targetids=[0, 1, 0, 1, 0, 1, 0, 1, 0],
        leaf_weights=tensor("", range(9, 0, -1)),
    )
