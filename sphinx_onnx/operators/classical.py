"""The operators of classical machine learning, and those on text."""

from collections.abc import Sequence

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim, Tensor, Type
from sphinx_onnx.model.sizes import Extent
from sphinx_onnx.operators.call import Call, Fact, require
from sphinx_onnx.operators.entry import Entries, Operator, Result, each, uncounted

_INTEGER_LABELS = ("classlabels_ints", "classlabels_int64s")
_LIST_TYPES = {"strings": "string", "int64s": "int64", "floats": "float32"}


def _rows(call: Call) -> Dim:
    shape = call.fact(0).type.shape
    return shape[0] if shape and len(shape) > 1 else 1 if shape else None


def _label_type(call: Call) -> str:
    return "string" if call.count("classlabels_strings") else "int64"


def class_count(call: Call) -> int:
    return call.count("classlabels_strings", *_INTEGER_LABELS)


def _classify(call: Call) -> list[Result]:
    return [(_rows(call),), (_rows(call), class_count(call) or None)]


def _linear_classifier(call: Call) -> list[Result]:
    scores = call.count("intercepts")
    is_binary = scores == 1 and class_count(call) == 2
    return [(_rows(call),), (_rows(call), 2 if is_binary else scores or None)]


def _svm_classifier(call: Call) -> list[Result]:
    classes = scores = class_count(call)
    if classes > 2 and call.count("vectors_per_class") and not call.count("prob_a"):
        scores = classes * (classes - 1) // 2  # one for each pair
    return [(_rows(call),), (_rows(call), scores or None)]


def _linear_macs(call: Call, result: Sequence[Extent]) -> Extent:
    require(result)
    return result[0] * call.count("coefficients")


def _encoded_type(call: Call) -> str:
    if isinstance(tensor := call.node.attribute("values_tensor"), Tensor):
        return tensor.dtype
    found = (dtype for name, dtype in _LIST_TYPES.items() if call.count(f"values_{name}"))
    return next(found, "") or _other_kind(call)


def _other_kind(call: Call) -> str:
    return {"string": "int64", "int64": "string"}.get(call.fact(0).type.dtype, "")


def _extract(call: Call) -> Result:
    return (*(call.shape(least=1)[:-1] or (1,)), sizes.product(call.shape(1)))


def _zip_map(call: Call) -> Result:
    inner = Type("map", _label_type(call), inner=Type("tensor", "float32", ()))
    return Fact(Type("sequence", inner=inner))


def _from_map(call: Call) -> Result:
    dtype = (call.fact(0).type.inner or Type()).dtype
    return Fact(Type("tensor", dtype, (1, call.count("string_vocabulary", "int64_vocabulary"))))


def _ngrams(call: Call) -> Result:
    return (*call.shape(least=1)[:-1], max(call.wholes("ngram_indexes"), default=-1) + 1)


def _cast_map_type(call: Call) -> str:
    return {"TO_STRING": "string", "TO_INT64": "int64"}.get(call.text("cast_to", ""), "float32")


_FLOAT = ("float32",)
_CLASSES = (_label_type, "float32")

ENTRIES: Entries = {
    "TreeEnsembleClassifier": Operator("linear", _classify, _CLASSES, estimator="trees"),
    "TreeEnsembleRegressor": Operator(
        "linear", lambda call: (_rows(call), call.whole("n_targets")), _FLOAT, estimator="trees"
    ),
    "TreeEnsemble": Operator(
        "linear", lambda call: (_rows(call), call.whole("n_targets")), estimator="trees"
    ),
    "LinearClassifier": Operator(
        "linear", _linear_classifier, _CLASSES, _linear_macs, estimator="linear_model"
    ),
    "LinearRegressor": Operator(
        "linear",
        lambda call: (_rows(call), call.whole("targets", 1)),
        _FLOAT,
        _linear_macs,
        estimator="linear_model",
    ),
    "SVMClassifier": Operator("linear", _svm_classifier, _CLASSES, uncounted, estimator="svm"),
    "SVMRegressor": Operator(
        "linear", lambda call: (_rows(call), 1), _FLOAT, uncounted, estimator="svm"
    ),
    **each("Scaler Normalizer", Operator("normalization", dtypes=_FLOAT)),
    **each("Binarizer Imputer", Operator("other")),
    "LabelEncoder": Operator("other", dtypes=(_encoded_type,)),
    "CategoryMapper": Operator("other", dtypes=(_other_kind,)),
    "OneHotEncoder": Operator(
        "other", lambda call: (*call.shape(), call.count("cats_strings", "cats_int64s")), _FLOAT
    ),
    "ArrayFeatureExtractor": Operator("layout", _extract),
    "FeatureVectorizer": Operator(
        "layout", lambda call: (_rows(call), sum(call.wholes("inputdimensions"))), _FLOAT
    ),
    "ZipMap": Operator("layout", _zip_map, ("",)),
    "DictVectorizer": Operator("other", _from_map, ("",)),
    "CastMap": Operator("other", lambda call: (1, None), (_cast_map_type,)),
}
TEXT_ENTRIES: Entries = {
    "TfIdfVectorizer": Operator("other", _ngrams, _FLOAT),
    "StringNormalizer": Operator(
        "other", lambda call: (*call.shape(least=1)[:-1], call.known.fresh("data"))
    ),
    "StringSplit": Operator(
        "other",
        lambda call: [(*call.shape(), call.known.fresh("data")), call.shape()],
        ("string", "int64"),
    ),
}
