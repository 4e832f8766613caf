"""Arithmetic for kernels that becomes vector code.

Numba's own `exp` and `log` call the C library one value at a time. These are in single precision,
have no calls and no branches, and are good to a few units in the last place.
"""

from typing import Any

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints
from kaldi_ns._numeric.jit import in_any_order, inner

# Kernels wrap constants in this, because a Python float would turn a loop to double precision.
f32: Any = np.float32
_i32: Any = np.int32

_LOG_2 = f32(0.6931471805599453)
_MANTISSA_BITS = 23
_BITS_OF_SQRT_HALF = 0x3F3504F3


@inner
def exp(x: Any) -> Any:
    """exp(x), with x held within ±60: far from overflow, and from slow denormal products."""
    x = min(max(x, f32(-60)), f32(60))
    octaves = np.rint(x * f32(1.4426950408889634))
    r = x - octaves * _LOG_2
    tail = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = f32(1) + r * (f32(1) + r * (f32(0.5) + r * (f32(1 / 6) + r * tail)))
    return series * _i32((_i32(octaves) + 127) << _MANTISSA_BITS).view(np.float32)


@inner
def log(x: Any) -> Any:
    """log(x) for positive, normal x, by the series of 2 artanh((m - 1) / (m + 1))."""
    bits = f32(x).view(np.int32)
    octaves = _i32(_i32(bits - _BITS_OF_SQRT_HALF) >> _MANTISSA_BITS)
    mantissa = _i32(bits - (octaves << _MANTISSA_BITS)).view(np.float32)
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    z = s * s
    series = f32(2) + z * (f32(2 / 3) + z * (f32(2 / 5) + z * f32(2 / 7)))
    return f32(octaves) * _LOG_2 + s * series


@in_any_order
def plus(total: Any, term: Any) -> Any:
    """For a running sum, in a loop that stores nothing."""
    return total + term


@in_any_order
def times(product: Any, factor: Any) -> Any:
    """For a running product, in a loop that stores nothing."""
    return product * factor


@inner
def sparse_product(
    vector: Floats, matrix: Floats, importance: Floats, threshold: Any, rows: Ints, out: Floats
) -> None:
    """out = vector @ matrix, over the rows whose importance passes a threshold.

    `rows` is unsigned scratch space. Taking four rows at a time saves loads and stores of `out`.
    """
    count = 0
    for k in range(len(vector)):
        rows[count] = k
        count += importance[k] > threshold
    for k in range(len(out)):
        out[k] = 0
    for i in range(0, count - 3, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        wa, wb, wc, wd = vector[a], vector[b], vector[c], vector[d]
        for k in range(len(out)):
            pair = out[k] + wa * matrix[a, k] + wb * matrix[b, k]
            out[k] = pair + wc * matrix[c, k] + wd * matrix[d, k]
    for i in range(count - count % 4, count):
        a, wa = rows[i], vector[rows[i]]
        for k in range(len(out)):
            out[k] += wa * matrix[a, k]
