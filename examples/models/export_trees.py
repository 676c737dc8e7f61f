"""Export the decision tree of this folder. Needs scikit-learn and skl2onnx."""

from pathlib import Path

from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

iris = load_iris()
rows = iris.data.astype("float32")
tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(rows, iris.target_names[iris.target])
model = to_onnx(tree, rows[:1], name="iris")
Path(__file__).with_name("iris.onnx").write_bytes(model.SerializeToString())
