"""Where an operator is specified."""

from sphinx_onnx.diagnostics import Error, Subtype, shorten, suggest
from sphinx_onnx.model.graph import Node
from sphinx_onnx.operators.table import TABLE, operator_of

STANDARD = "standard"  # whose address is a setting
_RUNTIME = "com.microsoft"
_RUNTIME_MANUAL = "https://github.com/microsoft/onnxruntime/blob/main/docs/ContribOperators.md"


def reference(node: Node) -> str:
    """Return the address of an operator's specification, `STANDARD` for ONNX's, or nothing."""
    if node.function or node.op not in TABLE.get(node.domain, ()):
        return ""
    if node.domain == _RUNTIME:
        return f"{_RUNTIME_MANUAL}#{node.domain}.{node.op}"
    return "" if operator_of(node).inputs else STANDARD


def look_up(typed: str, standard_url: str) -> tuple[str, str]:
    """Return an operator's name and address. With no domain, the standard's goes first."""
    domain, _, op = typed.replace("::", ".").rpartition(".")
    domains = [domain.lower().removesuffix("ai.onnx")] if domain else list(TABLE)
    known = [(d, name) for d in domains for name in TABLE.get(d, ())]
    found = next((pair for pair in known if pair[1].lower() == op.lower()), None)
    if not found and domain == _RUNTIME and op.isalnum():  # the runtime has more than we know
        return typed, standard_url and f"{_RUNTIME_MANUAL}#{domain}.{op}"
    if not found:
        names = (f"{d}.{name}".lstrip(".") for d in TABLE for name in TABLE[d])
        cause = f"onnx-op: '{shorten(typed, 60)}' is no known operator"
        raise Error(Subtype.SELECT, f"{cause}; {suggest(typed, names)}")
    url = standard_url and reference(Node(found[1], (), (), found[0]))
    if url == STANDARD:
        url = standard_url.replace("{domain}", found[0].replace(".", "")).replace("{op}", found[1])
    return typed[: -len(op)] + found[1], url
