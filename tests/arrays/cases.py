"""Seeded inputs for the array tests, and their comparison with NumPy."""

import os
import zlib

import numpy as np

from cudrive import gpuarray

NUMBERS = [np.dtype(code) for code in "?bhiqBHIQefdFD"]

#: Each kernel costs a compile, so only a soak run tries every operation on every dtype.
SOAK = os.environ.get("CUDRIVE_SOAK") == "1"


def seeded(*labels):
    return np.random.default_rng(zlib.crc32(repr(labels).encode()))


def dtypes(usual):
    """The dtypes named in `usual`, or all of them in a soak run."""
    return [dtype.str[1:] for dtype in NUMBERS] if SOAK else usual.split()


def sample(rng, shape, dtype):
    """Ordinary values: small, of both signs where the dtype has them."""
    dtype = np.dtype(dtype)
    if dtype.names:
        values = np.zeros(shape, dtype)
        for name in dtype.names:
            values[name] = sample(rng, shape, dtype[name])
        return values
    if dtype.kind in "biu":
        low, high = {"b": (0, 2), "i": (-100, 100), "u": (0, 200)}[dtype.kind]
        return np.array(rng.integers(low, high, shape), dtype)
    values = rng.uniform(-4, 4, shape)
    return np.array(values + 1j * rng.uniform(-4, 4, shape) if dtype.kind == "c" else values, dtype)


def awkward(dtype):
    """The values at which arithmetic goes wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        values = [0, 1, 2, 7, info.bits - 1, info.bits, info.max, info.min, -1, -7]
        return np.array([value for value in values if value >= info.min], dtype)
    if dtype.kind == "c":
        return np.array([0, 1, -1, 2, 1j, 1 + 1j, 1 - 1j, 0.5, complex(np.nan, 1)], dtype)
    info = np.finfo(dtype)
    values = [0.0, -0.0, 1, -1, 2, 0.5, 0.1, -7.5, np.inf, -np.inf, np.nan, info.max, info.tiny]
    return np.array(values, dtype)


def operand_pairs(rng, left, right):
    """Two arrays with every pair of awkward values, then ordinary ones."""
    first, second = np.meshgrid(awkward(left), awkward(right))
    return (
        np.concatenate([first.ravel(), sample(rng, 101, left)]),
        np.concatenate([second.ravel(), sample(rng, 101, right)]),
    )


def random_shape(rng, most_axes=4):
    return tuple(int(extent) for extent in rng.integers(1, 6, rng.integers(0, most_axes + 1)))


def random_index(rng, shape):
    """A basic index. It ends in an ellipsis, so NumPy too gives a view and not a scalar."""
    index = []
    for extent in shape[: rng.integers(0, len(shape) + 1)]:
        if rng.random() < 0.1:
            index.append(None)
        if extent and rng.random() < 0.2:
            index.append(int(rng.integers(-extent, extent)))
        else:
            start, stop = (
                int(rng.integers(-extent - 1, extent + 2)) if rng.random() < 0.3 else None
                for _ in range(2)
            )
            index.append(slice(start, stop, int(rng.choice([1, 1, 2, 3, -1, -2]))))
    return (*index, ...)


def scattered(rng, values):
    """`values` on the host and the device, as equal views with random order, gaps and direction.

    Returns the two views and the two arrays that they are views of.
    """
    axes = rng.permutation(values.ndim)
    steps = [int(rng.choice([1, 1, 1, 2, -1, -2])) for _ in axes]
    shape = [values.shape[axis] * abs(step) for axis, step in zip(axes, steps, strict=True)]
    index = (*(slice(None, None, step) for step in steps), ...)
    whole = sample(rng, shape, values.dtype)
    view = whole[index].transpose(np.argsort(axes))
    view[...] = values
    device = gpuarray.to_gpu(whole)
    return view, device[index].transpose(np.argsort(axes)), whole, device


def reduced_by_numpy(name, host, **options):
    """NumPy 2's result. On Windows, NumPy 1 would add and multiply small integers in 32 bits."""
    if name in ("sum", "prod", "cumsum", "cumprod") and host.dtype.kind in "biu":
        options["dtype"] = "u8" if host.dtype.kind == "u" else "i8"
    return getattr(np, name)(host, **options)


def assert_same(device, expected, ulps=0):
    """The shape, the dtype and the values agree: exactly, or to `ulps` rounding errors."""
    actual, expected = device.get(), np.asarray(expected)
    assert (device.shape, device.dtype) == (expected.shape, expected.dtype)
    if ulps and expected.dtype.kind in "fc":
        info = np.finfo(expected.dtype)
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(
                actual, expected, rtol=ulps * float(info.eps), atol=float(info.tiny)
            )
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)
