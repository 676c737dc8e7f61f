"""What the operator schemas say: names of inputs and defaults of attributes."""

import functools
from dataclasses import dataclass, field
from typing import Any

import onnx

from sphinx_onnx.reading.values import value_of

# Defaults that the specification gives in prose, as one value for each axis.
_PER_AXIS = {"dilations": 1, "strides": 1, "pads": 0, "output_padding": 0}


@dataclass(frozen=True)
class Schema:
    inputs: tuple[str, ...] = ()
    variadic: bool = False  # the last input repeats
    defaults: dict[str, Any] = field(default_factory=dict)
    windowed: bool = False  # a convolution or a pool
    element_types: frozenset[str] = frozenset()  # attributes that hold one, as a number

    def slots(self, count: int) -> tuple[str, ...]:
        """Name each input as the operator does, and by position where it does not."""
        named = self.inputs[: len(self.inputs) - self.variadic][:count]
        return (*named, *map(str, range(len(named), count)))

    def is_default(self, name: str, value: Any) -> bool:
        if self.windowed and name in _PER_AXIS and isinstance(value, tuple):
            return all(item == _PER_AXIS[name] for item in value)
        return name in self.defaults and self.defaults[name] == value


@functools.cache
def schema_of(op: str, domain: str, version: int | None) -> Schema:
    try:
        schema = onnx.defs.get_schema(op, min(version or 10_000, 10_000), domain)
    except (onnx.defs.SchemaError, TypeError):
        return Schema()
    variadic = onnx.defs.OpSchema.FormalParameterOption.Variadic
    return Schema(
        tuple(formal.name for formal in schema.inputs),
        bool(schema.inputs) and schema.inputs[-1].option == variadic,
        {
            name: value_of(attribute.default_value)
            for name, attribute in schema.attributes.items()
            if attribute.default_value.type
        },
        "kernel_shape" in schema.attributes,
        frozenset({"to", "dtype", "output_dtype", "output_datatype"} & schema.attributes.keys()),
    )
