"""IEEE arithmetic by exact fractions, as the reference for every format and rounding mode."""

import math
from fractions import Fraction

ROUNDINGS = ("rn", "rz", "rm", "rp")
TO_INTEGER = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}

# Significant bits, and the exponents of the smallest and largest normal numbers.
FORMATS = {"f16": (11, -14, 15), "f32": (24, -126, 127), "f64": (53, -1022, 1023)}
FORMATS |= {"bf16": (8, -126, 127), "tf32": (11, -126, 127)}


def rounded(value, kind, mode):
    """The number of the format that `value` rounds to, as a Python float."""
    if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
        return value
    digits, lowest, highest = FORMATS[kind]
    top, bottom = value.as_integer_ratio()
    sign, top = (-1 if top < 0 else 1), abs(top)
    exponent = top.bit_length() - bottom.bit_length()
    exponent -= top << max(-exponent, 0) < bottom << max(exponent, 0)
    step = max(exponent, lowest) - digits + 1
    top, bottom = top << max(-step, 0), bottom << max(step, 0)
    steps, rest = divmod(top, bottom)
    outward = mode == ("rp" if sign > 0 else "rm")
    steps += (2 * rest + steps % 2 > bottom) if mode == "rn" else (outward and rest > 0)
    if steps.bit_length() + step > highest + 1:
        largest = math.ldexp(2**digits - 1, highest - digits + 1)
        return sign * (math.inf if outward or mode == "rn" else largest)
    return sign * math.ldexp(steps, step)


def fma(a, b, c, kind, mode):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    if total := Fraction(a) * Fraction(b) + Fraction(c):
        return rounded(total, kind, mode)
    alike = math.copysign(1, a) * math.copysign(1, b) == math.copysign(1, c)
    return c if alike else -0.0 if mode == "rm" else 0.0


def add(a, b, kind, mode):
    return fma(a, 1.0, b, kind, mode)


def subtract(a, b, kind, mode):
    return fma(a, 1.0, -b, kind, mode)


def is_ordinary(*values):
    return all(value != 0 and math.isfinite(value) for value in values)


def multiply(a, b, kind, mode):
    return rounded(Fraction(a) * Fraction(b), kind, mode) if is_ordinary(a, b) else a * b


def divide(a, b, kind, mode):
    if is_ordinary(a, b):
        return rounded(Fraction(a) / Fraction(b), kind, mode)
    return a * math.copysign(math.inf, b) if b == 0 else a / b


def reciprocal(a, kind, mode):
    return divide(1.0, a, kind, mode)


def sqrt(a, kind, mode):
    if a < 0 or not is_ordinary(a):
        return math.nan if a < 0 else a
    scaled = int(Fraction(a) * 4**700)
    root = math.isqrt(scaled)
    return rounded(Fraction(2 * root + (root * root != scaled), 2**701), kind, mode)


def flush(value, kind):
    return math.copysign(0, value) if abs(value) < 2.0 ** FORMATS[kind][1] else value


def flush_result(result, doubled, kind):
    """Flush what would be subnormal had it been rounded to full precision, as `doubled` was."""
    return math.copysign(0, result) if abs(doubled) < 2.0 ** (FORMATS[kind][1] + 1) else result


def saturate(value):
    return min(value, 1.0) if value > 0 else 0.0
