"""Vectors whose lanes each hold four bytes, for 8-bit dot products.

Unsigned bytes must stay at or under LEVELS. Then no CPU's instruction saturates, and all of them
give the same sums.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from canthus.kernels.simd import FEATURES, Vector, address_of, shuffle

LEVELS = 127

_INT8, _INT16, _INT32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)


class Quads(types.Type):  # type: ignore[misc]
    def __init__(self, signed: bool, count: int) -> None:
        self.signed, self.count = signed, count
        super().__init__(f"Quads({signed}, {count})")


@register_model(Quads)
class _QuadsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, quads: Quads) -> None:
        super().__init__(manager, quads, ir.VectorType(_INT32, quads.count))


def _read(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    address, _ = address_of(context, builder, signature, values, 4 * count)
    words = ir.VectorType(_INT32, count)
    return builder.load(builder.bitcast(address, words.as_pointer()), align=1, typ=words)


@intrinsic(prefer_literal=True)
def load_quads(_: Any, array: Any, index: Any, count: Any) -> Any:
    """4 * `count` bytes from `index` on."""
    quads = Quads(array.dtype.signed, count.literal_value)
    return quads(array, index, count), lambda *call: _read(*call, quads.count)  # type: ignore[call-arg]


@intrinsic(prefer_literal=True)
def splat_quad(_: Any, array: Any, index: Any, count: Any) -> Any:
    """The four bytes at `index`, in each of `count` lanes."""
    quads = Quads(array.dtype.signed, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = _read(context, builder, signature, values, 1)
        return shuffle(builder, word, word, [0] * quads.count)

    return quads(array, index, count), emit


@intrinsic
def spread_quads(_: Any, array: Any, index: Any, pitch: Any, vector: Any) -> Any:
    """Write whole numbers as bytes, four at a time, each four `pitch` after the last."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        narrow = builder.trunc(values[3], ir.VectorType(_INT8, vector.count))
        words = builder.bitcast(narrow, ir.VectorType(_INT32, vector.count // 4))
        for number in range(words.type.count):
            place = builder.add(values[1], builder.mul(values[2], values[2].type(number)))
            address, _ = address_of(context, builder, signature, (values[0], place), 4)
            word = builder.extract_element(words, _INT32(number))
            builder.store(word, builder.bitcast(address, _INT32.as_pointer()), 1)

    return types.none(array, types.intp, types.intp, vector), emit


@intrinsic
def dot(_: Any, sums: Any, one: Any, other: Any) -> Any:
    """Add each lane's four products to `sums`. One operand is signed and the other is not."""
    if one.signed == other.signed or sums != Vector(types.int32, one.count):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, *operands = values
        return _dot(builder, total, *(operands[::-1] if one.signed else operands))

    return sums(sums, one, other), emit


def _dot(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    words, bits = sums.type, 32 * sums.type.count
    shorts, octets = ir.VectorType(_INT16, bits // 16), ir.VectorType(_INT8, bits // 8)
    call = partial(_call, builder)
    if (bits, True) in ((512, "avx512vnni" in FEATURES), (256, "avxvnni" in FEATURES)):
        return call(f"avx512.vpdpbusd.{bits}", words, sums, unsigned, signed)
    if (bits, True) in ((512, "avx512bw" in FEATURES), (256, "avx2" in FEATURES)):
        of_bytes, of_shorts = {
            512: ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"),
            256: ("avx2.pmadd.ub.sw", "avx2.pmadd.wd"),
        }[bits]
        pairs = call(of_bytes, shorts, *(builder.bitcast(v, octets) for v in (unsigned, signed)))
        return builder.add(sums, call(of_shorts, words, pairs, shorts(1)))
    unsigned, signed = builder.bitcast(unsigned, shorts), builder.bitcast(signed, shorts)
    byte, half = shorts(8), words(16)
    even = builder.mul(
        builder.and_(unsigned, shorts(255)), builder.ashr(builder.shl(signed, byte), byte)
    )
    odd = builder.mul(builder.lshr(unsigned, byte), builder.ashr(signed, byte))
    pairs = builder.bitcast(builder.add(even, odd), words)
    both = builder.add(builder.ashr(builder.shl(pairs, half), half), builder.ashr(pairs, half))
    return builder.add(sums, both)


@intrinsic
def block_corners(_: Any, image: Any, start: Any, pitch: Any, places: Any) -> Any:
    """In each lane, the 2x2 bytes at place 16 * y + x of a 16x8 block. Needs AVX-512 VBMI."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def row(number: int) -> Any:
            place = builder.add(values[1], builder.mul(values[2], values[2].type(number)))
            return _read(context, builder, signature, (values[0], place), 4)

        parts = [row(number) for number in range(8)]
        while len(parts) > 2:
            order = list(range(2 * parts[0].type.count))
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [shuffle(builder, one, other, order) for one, other in pairs]
        words, octets = values[3].type, ir.VectorType(_INT8, 64)
        wanted = builder.add(builder.mul(values[3], words(0x01010101)), words(0x11100100))
        operands = [builder.bitcast(v, octets) for v in (parts[0], wanted, parts[1])]
        return builder.bitcast(_call(builder, "avx512.vpermi2var.qi.512", octets, *operands), words)

    return places(image, types.intp, types.intp, places), emit


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}")
    return builder.call(function, operands)
