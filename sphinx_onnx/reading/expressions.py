"""The name of a size in a file becomes a `Size`. Exporters write whole formulas there."""

import ast
import functools
import re
from fractions import Fraction
from typing import Any

from sphinx_onnx.model import sizes
from sphinx_onnx.model.graph import Dim
from sphinx_onnx.model.knowledge import Knowledge, Unknown
from sphinx_onnx.model.sizes import Size

# By onnx, by symbolic inference tools, and by PyTorch after an operator and its output.
_INVENTED = re.compile(r"(unk__|_d)\d+|[A-Z][a-zA-Z]{2}\S+_dim_\d+")
# A hyphen alone, as in "batch-size", makes no formula.
_FORMULA = re.compile(r"[-+*/%(].*\b\d|\b\d.*[-+*/%]|[+*/%(]| - |^\d+$")
_LONGEST_FORMULA = 200


@functools.lru_cache(maxsize=4096)
def parse_size(text: str) -> Dim:
    if text.strip() in ("", "?", "-1", "None"):
        return None
    if _FORMULA.search(text) and not _INVENTED.fullmatch(text):
        if len(text) > _LONGEST_FORMULA:
            return None
        try:
            found = _evaluate(ast.parse(text.strip(), mode="eval").body)
            return found if isinstance(found, Size) or (found >= 0 and found % 1 == 0) else None
        except (SyntaxError, ValueError, Unknown):
            pass  # an odd name, then
    return _symbol(text)


def _symbol(name: str) -> Size:
    return sizes.symbol("unnamed" if _INVENTED.fullmatch(name) else "named", name)


def _evaluate(tree: ast.expr) -> Any:
    found = _apply(tree)
    if found is None or (isinstance(found, Size) and len(found.terms) > 16):
        raise Unknown
    return found


def _apply(tree: ast.expr) -> Any:
    match tree:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id=name):
            return _symbol(name)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate(operand)
        case ast.BinOp(left=left, op=op, right=right):
            return _combine(op, _evaluate(left), _evaluate(right))
        case ast.Call(func=ast.Name(id=name), args=args):
            return _call(name.lower(), list(map(_evaluate, args)))
    return None


def _combine(op: ast.operator, left: Any, right: Any) -> Any:
    match op:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult():
            return left * right
        case ast.Div():
            return sizes.exact_quotient(left, right)
        case ast.FloorDiv() if right != 0 and not isinstance(right, Fraction):
            return sizes.floor_of(left, right)
        case ast.Mod() if right != 0 and not isinstance(right, Fraction):
            return left - right * sizes.floor_of(left, right)
    return None


def _call(name: str, args: list[Any]) -> Any:
    match name, args:
        case "floor", [value]:
            return sizes.floor_of(value)
        case "ceiling" | "ceil", [value]:
            return -sizes.floor_of(-value)
        case "min", [first, second]:
            return Knowledge().min(first, second)
        case "max", [first, second]:
            return Knowledge().max(first, second)
    return None
