"""Fixed-width vectors for kernels.

numba's own vectoriser gives up on short rows and on accumulators that must stay in registers.
These are LLVM's portable vectors: it splits them into whatever the CPU has. Arrays must be
contiguous, and are indexed flat. `+`, `-` and `*` work between vectors and with scalars.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_SWITCHES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(switch[1:] for switch in _SWITCHES.split(",") if switch.startswith("+"))
# For kernels that fill the register file, and would spill if each vector took two registers.
REGISTER_LANES = 16 if "avx512f" in FEATURES else 8

_INT32 = ir.IntType(32)
_FUSE = ("contract",)


class Vector(types.Type):  # type: ignore[misc]
    """`count` lanes of float32 or int32."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def _lane_type(number: Any) -> Any:
    return types.float32 if isinstance(number, types.Float) else types.int32


def _convert(builder: Any, value: Any, source: Any, target: Any, target_ir: Any) -> Any:
    if source == target:
        return value
    if isinstance(target, types.Float):
        return builder.sitofp(value, target_ir)
    if isinstance(source, types.Float):
        return builder.fptosi(value, target_ir)
    if source.bitwidth > target.bitwidth:
        return builder.trunc(value, target_ir)
    return (builder.sext if source.signed else builder.zext)(value, target_ir)


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INT32, len(order)), order)
    return builder.shuffle_vector(first, second, mask)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    vector_ir = context.get_value_type(vector)
    if isinstance(kind, Vector):
        return _convert(builder, value, kind.dtype, vector.dtype, vector_ir)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(ir.Constant(vector_ir, None), scalar, _INT32(0))
    return shuffle(builder, first, first, [0] * vector.count)


def address_of(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = context.cast(builder, values[1], index_type, types.intp)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    memory = ir.VectorType(context.get_data_type(array_type.dtype), count)
    return builder.bitcast(builder.gep(array.data, [index]), memory.as_pointer()), memory


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """`count` elements from `index` on; small integers widen to int32."""
    vector = Vector(_lane_type(array.dtype), count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, memory = address_of(context, builder, signature, values, vector.count)
        loaded = builder.load(address, align=1, typ=memory)
        return _convert(builder, loaded, array.dtype, vector.dtype, context.get_value_type(vector))

    return vector(array, index, count), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write every lane from `index` on, in the array's type."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, memory = address_of(context, builder, signature, values, vector.count)
        builder.store(_convert(builder, values[2], vector.dtype, array.dtype, memory), address, 1)

    return types.none(array, index, vector), emit


@intrinsic
def at(_: Any, array: Any, index: Any) -> Any:
    """One element by flat index, without the test for a negative one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, memory = address_of(context, builder, signature, values, 1)
        scalar = builder.bitcast(address, memory.element.as_pointer())
        return builder.load(scalar, typ=memory.element)

    return array.dtype(array, index), emit


@intrinsic
def pair_at(_: Any, array: Any, index: Any) -> Any:
    """Two bytes as one number, the first one lowest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, memory = address_of(context, builder, signature, values, 2)
        pair = builder.load(address, align=1, typ=memory)
        return builder.zext(builder.bitcast(pair, ir.IntType(16)), _INT32)

    return types.uint32(array, index), emit


@intrinsic
def pair_sums(_: Any, array: Any, index: Any) -> Any:
    """The sums of 2 * LANES pairs of bytes."""
    vector = Vector(types.int32, 2 * LANES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, memory = address_of(context, builder, signature, values, 2 * vector.count)
        shorts = ir.VectorType(ir.IntType(16), vector.count)
        pairs = builder.bitcast(builder.load(address, align=1, typ=memory), shorts)
        sums = builder.add(builder.and_(pairs, shorts(255)), builder.lshr(pairs, shorts(8)))
        return builder.zext(sums, context.get_value_type(vector))

    return vector(array, index), emit


@intrinsic(prefer_literal=True)
def bits_of(_: Any, vector: Any, first: Any, count: Any) -> Any:
    """The number that some bits of each lane make, counted from the lowest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = values[0].type
        shifted = builder.lshr(values[0], words(first.literal_value))
        return builder.and_(shifted, words((1 << count.literal_value) - 1))

    return vector(vector, first, count), emit


@intrinsic
def exceeding(_: Any, left: Any, right: Any) -> Any:
    """A bit for each lane in which `left` is the greater."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *values), ir.IntType(left.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, right), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, count: Any) -> Any:
    """`value` in each of `count` lanes."""
    vector = Vector(_lane_type(value), count.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], value, vector)

    return vector(value, count), emit


def _lowering(on_floats: Callable[..., Any], on_ints: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = signature.return_type
        operands = [
            _as_vector(context, builder, value, kind, vector)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return (on_floats if vector.dtype == types.float32 else on_ints)(builder, *operands)

    return emit


def _result(left: Any, right: Any) -> Any:
    return next((operand for operand in (left, right) if isinstance(operand, Vector)), None)


def _define_arithmetic(name: str) -> None:
    emit = _lowering(
        lambda builder, a, b: getattr(builder, f"f{name}")(a, b, flags=_FUSE),
        lambda builder, a, b: getattr(builder, name)(a, b),
    )
    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(function)(lambda _: _result)
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *operands)(emit)


for _name in ("add", "sub", "mul"):
    _define_arithmetic(_name)


def _extreme(order: str) -> Any:
    emit = _lowering(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(order, a, b), a, b),
        lambda builder, a, b: builder.select(builder.icmp_signed(order, a, b), a, b),
    )
    return intrinsic(lambda _, left, right: (_result(left, right)(left, right), emit))


# Both give their second operand where the first is NaN.
maximum, minimum = _extreme(">"), _extreme("<")


def _unary(result: Callable[[Vector], Any], build: Callable[..., Any]) -> Any:
    def typed(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return build(builder, values[0], context.get_value_type(signature.return_type))

        return result(vector)(vector), emit

    return intrinsic(typed)


def _square_root(builder: Any, value: Any, kind: Any) -> Any:
    name = f"llvm.sqrt.v{kind.count}f32"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
    return builder.call(function, [value])


def _reduction(combine: Callable[..., Any]) -> Any:
    def build(builder: Any, value: Any, _: Any) -> Any:
        while (count := value.type.count) > 1:
            lower = shuffle(builder, value, value, list(range(count // 2)))
            upper = shuffle(builder, value, value, list(range(count // 2, count)))
            value = combine(builder, lower, upper)
        return builder.extract_element(value, _INT32(0))

    return _unary(lambda v: v.dtype, build)


sqrt = _unary(lambda v: v, _square_root)
reciprocal = _unary(lambda v: v, lambda b, v, kind: b.fdiv(kind(1.0), v))
total = _reduction(lambda builder, a, b: builder.fadd(a, b))
largest = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
truncate = _unary(lambda v: Vector(types.int32, v.count), lambda b, v, kind: b.fptosi(v, kind))
lower_half = _unary(
    lambda v: Vector(v.dtype, v.count // 2),
    lambda b, v, kind: shuffle(b, v, v, list(range(kind.count))),
)
upper_half = _unary(
    lambda v: Vector(v.dtype, v.count // 2),
    lambda b, v, kind: shuffle(b, v, v, list(range(kind.count, 2 * kind.count))),
)
last_lane = _unary(
    lambda v: v.dtype, lambda b, v, _: b.extract_element(v, _INT32(v.type.count - 1))
)
# Lane i moves to lane i + 1, and lane 0 becomes zero.
shift_up = _unary(
    lambda v: v,
    lambda b, v, kind: shuffle(b, v, kind(None), [kind.count, *range(kind.count - 1)]),
)


@intrinsic
def first_lanes(_: Any, vector: Any, count: Any, fill: Any) -> Any:
    """`vector` with `fill` from lane `count` on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        limit = _as_vector(context, builder, values[1], count, Vector(types.int32, vector.count))
        keep = builder.icmp_signed("<", limit.type(list(range(vector.count))), limit)
        return builder.select(
            keep, values[0], _as_vector(context, builder, values[2], fill, vector)
        )

    return vector(vector, count, fill), emit
