"""The options that place a result in its page."""

from docutils.parsers.rst import directives

from sphinx_onnx.options import Spec
from sphinx_onnx.value_kinds import ValueKind


def _width(value: object) -> str:
    return str(directives.length_or_percentage_or_unitless(str(value).strip().lower(), "px"))


def _align(value: object) -> str:
    return str(directives.choice(str(value), ("left", "center", "right")))


def _classes(value: object) -> list[str]:
    names = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return directives.class_option(names)


_TEXT = ValueKind("text", lambda value: str(value).strip())
_ALIGNMENT = ValueKind("left, center, right", _align)
_LENGTH = ValueKind("a length or a percentage", _width)
PAGE_OPTIONS = {
    spec.name: spec
    for spec in (
        Spec("id", "", _TEXT, "Lets later directives of the page show this model, as @id."),
        Spec("caption", "", _TEXT, "A caption; with it the result is numbered."),
        Spec("name", "", _TEXT, "A label for ref and numref."),
        Spec("class", (), ValueKind("class names", _classes), "CSS classes."),
        Spec("alt", "", _TEXT, "For a figure: text in place of the generated description."),
        Spec("align", "center", _ALIGNMENT, "For a figure: where it stands."),
        Spec("width", "", _LENGTH, "For a figure: its width."),
    )
}
