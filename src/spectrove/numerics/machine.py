"""Machine operations that Numba's Python has no spelling for. Only kernels can call them."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    """Four floats that are added, subtracted or multiplied at once, on any CPU."""


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        models.PrimitiveModel.__init__(self, manager, kind, _VECTOR)


def _operation(signature: Any, emit: Callable[..., Any]) -> Any:
    """A function for kernels, whose body is what `emit(builder, *arguments)` writes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        result = emit(builder, *values)
        return context.get_dummy_value() if signature.return_type == types.void else result

    # Numba takes the number of arguments from the function that gives the signature.
    typers = (
        lambda context, a: (signature, generate),
        lambda context, a, b: (signature, generate),
        lambda context, a, b, c: (signature, generate),
    )
    return intrinsic(typers[len(signature.args) - 1])


def _high_product(builder: Any, a: Any, b: Any) -> Any:
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(a, wide), builder.zext(b, wide))
    return builder.trunc(builder.lshr(product, wide(64)), a.type)


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    vector = _VECTOR(ir.Undefined)
    for lane in range(LANES):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


_word, _float, _row = types.uint64, types.float64, types.float64[::1]

bits_of = _operation(_word(_float), lambda builder, x: builder.bitcast(x, ir.IntType(64)))
from_bits = _operation(_float(_word), lambda builder, x: builder.bitcast(x, ir.DoubleType()))
high_product = _operation(_word(_word, _word), _high_product)
"""The upper 64 bits of a 128-bit product."""
spread = _operation(_lanes(_float), _spread)
"""One float in every lane."""
load = _operation(
    _lanes(_row, types.int64),
    lambda builder, data, index: builder.load(_address(builder, data, index), align=8),
)
"""`load(row, i)` is `row[i : i + LANES]`, with no check of bounds."""
store = _operation(
    types.void(_row, types.int64, _lanes),
    lambda builder, data, index, value: builder.store(value, _address(builder, data, index), 8),
)


def _define(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    apply = _operation(_lanes(_lanes, _lanes), emit)
    overload(operation, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None
    )


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
