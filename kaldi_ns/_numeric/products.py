"""Matrix products in 16-bit integers: twice as fast as BLAS in float32, and far more for one row.

Each row and each column is scaled to one length. By the Cauchy-Schwarz inequality no sum can then
overflow, and about 12 bits of each value survive. Integer sums are exact, so a row's result does
not depend on the rows that come with it.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.fastmath import f32, plus
from kaldi_ns._numeric.jit import helper, inner, kernel

_TILE = 64  # Columns whose sums stay in registers together.
_LENGTH = 32_000
_ROWS = 64  # That meet a tile while it is in the nearest cache.


class Layer(NamedTuple):
    """x @ weights + bias. The columns are padded to whole tiles, and the rows to whole pairs."""

    tiles: Ints  # (tiles, pairs of rows, 2 * columns of a tile), with each pair side by side
    scales: Floats  # (padded columns,)
    bias: Floats  # (columns,)

    @classmethod
    def of(cls, weights: Floats, bias: Floats) -> Layer:
        padded = np.pad(weights, ((0, len(weights) % 2), (0, -len(bias) % _TILE)))
        scales = np.sqrt(np.einsum("ij,ij->j", padded, padded)) / _LENGTH + 1e-30
        whole = np.rint(padded / scales).astype(np.int16).reshape(len(padded) // 2, 2, -1, _TILE)
        tiles = whole.transpose(2, 0, 3, 1).reshape(-1, len(whole), 2 * _TILE)
        return cls(_aligned(tiles), float32(scales), float32(bias))

    def __call__(self, rows: Floats) -> Floats:
        return _product(rows, *self)


def _aligned(values: Ints) -> Ints:
    """A copy that starts on a cache line, so that no vector load straddles two."""
    room = np.empty(values.size + 32, np.int16)
    copy = room[-room.ctypes.data % 64 // 2 :][: values.size].reshape(values.shape)
    copy[:] = values
    return copy


@kernel
def _product(rows: Floats, tiles: Ints, scales: Floats, bias: Floats) -> Floats:
    result = np.empty((len(rows), len(bias)), np.float32)
    for t in range(len(rows)):
        for j in range(len(bias)):
            result[t, j] = bias[j]
    scratch = new_scratch(tiles, min(len(rows), _ROWS))
    for first in range(0, len(rows), _ROWS):
        part = slice(first, first + _ROWS)
        add_product(rows[part], tiles, scales, result[part], scratch)
    return result


@helper
def new_scratch(tiles: Ints, rows: int) -> tuple[Ints, Floats, Ints]:
    whole = np.zeros((rows, 2 * tiles.shape[1]), np.int16)
    return whole, np.empty(rows, np.float32), np.empty(_TILE, np.int32)


@inner
def add_product(
    rows: Floats, tiles: Ints, scales: Floats, out: Floats, scratch: tuple[Ints, Floats, Ints]
) -> None:
    """out += rows @ weights, for the weights of a `Layer`."""
    whole, row_scales, sums = scratch
    for t in range(len(rows)):
        squares = f32(1e-20)
        for k in range(rows.shape[1]):
            squares = plus(squares, rows[t, k] * rows[t, k])
        row_scales[t] = np.sqrt(squares) / f32(_LENGTH)
        factor = f32(1) / row_scales[t]
        for k in range(rows.shape[1]):
            whole[t, k] = np.int32(np.rint(rows[t, k] * factor))
    for i in range(len(tiles)):
        tile, scale = tiles[i], scales[i * _TILE : (i + 1) * _TILE]
        for t in range(len(rows)):
            _tile_sums(whole[t], tile, sums)
            target, row_scale = out[t, i * _TILE : (i + 1) * _TILE], row_scales[t]
            for j in range(len(target)):
                target[j] += f32(sums[j]) * (scale[j] * row_scale)


def _tile_sums_for(_: Any, row: Any, tile: Any, sums: Any) -> Any:
    """sums = row @ tile. Numba cannot keep so many sums in registers, so this is LLVM's own code.

    It names no processor. LLVM turns each pair of products and their sum into one instruction.
    """
    lanes, i16, i32 = 16, ir.IntType(16), ir.IntType(32)
    narrow, wide, total = (
        ir.VectorType(*v) for v in ((i16, 2 * lanes), (i32, 2 * lanes), (i32, lanes))
    )

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> None:
        x, weights, out = (
            context.make_array(kind)(context, build, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def at(array: Any, kind: Any, index: Any) -> Any:
            start = build.bitcast(array.data, kind.as_pointer())
            return build.gep(start, [index], source_etype=kind)

        def picked(vector: Any, indices: Any) -> Any:
            return build.shuffle_vector(vector, vector, ir.Constant(total, list(indices)))

        count = _TILE // lanes
        totals = [cgutils.alloca_once_value(build, ir.Constant(total, None)) for _ in range(count)]
        with cgutils.for_range(build, build.extract_value(weights.shape, 0)) as loop:
            k = loop.index
            pair = build.load(at(x, i32, k), align=2, typ=i32)
            pairs = picked(
                build.insert_element(ir.Constant(total, None), pair, i32(0)), [0] * lanes
            )
            pairs = build.sext(build.bitcast(pairs, narrow), wide)
            for part, running in enumerate(totals):
                index = build.add(build.mul(k, k.type(count)), k.type(part))
                column = build.load(at(weights, narrow, index), align=2, typ=narrow)
                products = build.mul(pairs, build.sext(column, wide))
                halves = (picked(products, range(first, 2 * lanes, 2)) for first in (0, 1))
                build.store(build.add(build.load(running), build.add(*halves)), running)
        for part, running in enumerate(totals):
            build.store(build.load(running), at(out, total, i32(part)), align=4)

    return types.void(row, tile, sums), generate


_tile_sums = intrinsic(_tile_sums_for)
