"""Logarithms and exponentials in float32, for kernels. They are good to about 1e-4.

A call of the C library's functions would keep a loop from being vectorised.
"""

from typing import Any

import numpy as np

from triplet_pald.engine.kernels import inlined

f32 = np.float32

_LN_2, _LOG2_E = 0.69314718, 1.44269504
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_SQRT_HALF_BITS = 0x3F3504F3
"""The layout of a float32, and the bits of √½."""


@inlined
def log(x: Any) -> Any:
    """Write x = m·2ᵉ with m from √½ to √2. Then ln x = e·ln 2 + 2·artanh(t), where t = (m − 1)/(m + 1)."""
    bits = f32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(_SQRT_HALF_BITS)) >> _MANTISSA_BITS)
    mantissa = np.int32(bits - np.int32(exponent << _MANTISSA_BITS)).view(f32)
    t = (mantissa - f32(1)) / (mantissa + f32(1))
    # The series is 2t + ⅔t³ + ⅖t⁵ + …. Raising ⅖ to 0.41 makes up for the terms that are left out.
    return f32(exponent) * f32(_LN_2) + t * (f32(2) + t * t * (f32(2 / 3) + t * t * f32(0.41)))


@inlined
def exp(x: Any) -> Any:
    """Return 2ᵏ·exp(r) for a whole k, with a Taylor series in r. The argument is kept within ±30."""
    log2 = min(max(x, f32(-30)), f32(30)) * f32(_LOG2_E)
    k = np.floor(log2 + f32(0.5))
    r = (log2 - k) * f32(_LN_2)
    series = f32(1) + r * (f32(1) + r * (f32(0.5) + r * (f32(1 / 6) + r * f32(1 / 24))))
    return np.int32(np.int32(np.int32(k) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(f32) * series


@inlined
def logistic(x: Any) -> Any:
    """Return 1 / (1 + exp(−x))."""
    return f32(1) / (f32(1) + exp(-x))
