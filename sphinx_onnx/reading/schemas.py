"""What the operator schemas say: names of inputs and defaults of attributes."""

import functools
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from sphinx_onnx.operators.table import entry_for
from sphinx_onnx.reading.protos import defs, pb
from sphinx_onnx.reading.values import value_of

# Defaults that the specification gives in prose, as one value for each axis.
_PER_AXIS = {"dilations": 1, "strides": 1, "pads": 0, "output_padding": 0}
_ELEMENT_TYPES = frozenset({"to", "dtype", "output_dtype", "output_datatype", "output_type"})


@dataclass(frozen=True)
class Schema:
    inputs: tuple[str, ...] = ()
    variadic: bool = False  # the last input repeats
    defaults: dict[str, Any] = field(default_factory=dict)
    windowed: bool = False  # a convolution or a pool
    element_types: frozenset[str] = frozenset()  # attributes that hold one, as a number
    input_counts: range = range(2**31)
    output_counts: range = range(2**31)
    required: frozenset[str] = frozenset()  # attributes

    def slots(self, count: int) -> tuple[str, ...]:
        """Name each input as the operator does, and by position where it does not."""
        named = self.inputs[: len(self.inputs) - self.variadic][:count]
        return (*named, *map(str, range(len(named), count)))

    def is_default(self, name: str, value: Any) -> bool:
        if self.windowed and name in _PER_AXIS and isinstance(value, tuple):
            return all(item == _PER_AXIS[name] for item in value)
        return name in self.defaults and self.defaults[name] == value


@functools.cache
def schema_of(op: str, domain: str, version: int) -> Schema:
    if (entry := entry_for(domain, op)).inputs:
        defaults = {
            name: float(np.float32(value)) if isinstance(value, float) else value
            for name, value in entry.defaults.items()
        }
        return Schema(entry.inputs, False, defaults, "auto_pad" in defaults, _ELEMENT_TYPES)
    try:
        schema = defs.get_schema(op, max(1, min(version, 10_000)), domain)
    except (defs.SchemaError, TypeError):
        return Schema()
    variadic = defs.OpSchema.FormalParameterOption.Variadic
    stated = ((name, _default(attribute)) for name, attribute in schema.attributes.items())
    return Schema(
        tuple(formal.name for formal in schema.inputs),
        bool(schema.inputs) and schema.inputs[-1].option == variadic,
        {name: value_of(default) for name, default in stated if default.type},
        "kernel_shape" in schema.attributes,
        _ELEMENT_TYPES.intersection(schema.attributes),
        range(schema.min_input, schema.max_input + 1),
        range(schema.min_output, schema.max_output + 1),
        frozenset(name for name, attribute in schema.attributes.items() if attribute.required),
    )


def _default(attribute: Any) -> pb.AttributeProto:
    if isinstance(stored := getattr(attribute, "_default_value", None), bytes):
        return pb.AttributeProto.FromString(stored)
    import onnx.defs  # noqa: F401 (it adds the public property)

    return cast(pb.AttributeProto, attribute.default_value)
