"""Random histories of views, selections and writes, on rows that are not aligned, against NumPy."""

import numpy as np
import pytest
from arrays.cases import SOAK, assert_same, random_index, sample, seeded

from cudrive.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("context")

STEPS = 40


class Pair:
    """One array on the host and on the device."""

    def __init__(self, host, device):
        self.host, self.device = host, device

    def each(self, function):
        return Pair(function(self.host), function(self.device))


def some_view(rng, pair):
    shape = pair.host.shape
    index, axes = random_index(rng, shape), rng.permutation(len(shape))
    views = [lambda a: a[index]] * 3 + [lambda a: np.transpose(a, axes), lambda a: a.real]
    if pair.host.dtype.kind == "c":
        views.append(lambda a: a.imag)
    if shape and shape[-1] > 1:
        width = int(rng.integers(1, shape[-1]))
        views += [lambda a: a[..., :width], lambda a: np.split(a, [width], -1)[1], np.flip]
    if pair.host.flags.c_contiguous:
        views += [np.ravel, lambda a: a.reshape(shape[::-1])]
    return pair.each(views[rng.integers(len(views))])


def some_index(rng, shape):
    """An index for the host and for the device. Most have masks or positions among the slices."""
    entries, count = [], int(rng.integers(1, 5))
    kinds = rng.choice(["slice", "slice", "positions", "mask", "integer"], len(shape))
    for kind, extent in zip(kinds[: rng.integers(1, 4)], shape, strict=False):
        has_mask = any(np.asarray(each).dtype == bool for each in entries)
        if kind == "slice" or not extent or has_mask:
            entries.append(slice(None, int(rng.integers(1, extent + 2))))
        elif kind == "mask" and all(isinstance(each, slice) for each in entries):
            entries.append(rng.random(extent) < 0.6)
        else:
            entries.append(rng.integers(-extent, extent, () if kind == "integer" else count))
    on_device = rng.random() < 0.7
    moved = [to_gpu(e) if on_device and not isinstance(e, slice) else e for e in entries]
    return (*entries, ...), (*moved, ...)


def some_values(rng, shape, dtype):
    """A number, or an array that broadcasts to `shape` and may start at an odd address."""
    kind = rng.integers(4)
    if kind == 0:
        number = sample(rng, (), dtype).item()
        return Pair(number, number)
    host = sample(rng, (2, *shape[int(kind == 1) :]), dtype)
    return Pair(host[1], host[1] if kind == 2 else to_gpu(host)[1, ...])


def write(rng, pair):
    host, device = pair.host, pair.device
    kind = rng.integers(6)
    if kind == 0:
        host += host.dtype.type(3)
        device += host.dtype.type(3)
    elif kind == 1 and host.ndim:
        host[...], device[...] = host[::-1], device[::-1]
    elif kind == 2 and host.size and host.ndim:
        one, other = (tuple(rng.integers(host.shape)) for _ in range(2))
        for a in (host, device):
            a[one], a[other] = a[other], a[one]
    else:
        index, device_index = some_index(rng, host.shape)
        assert_same(device[device_index], host[index])
        values = some_values(rng, host[index].shape, host.dtype)
        host[index], device[device_index] = values.host, values.device


@pytest.mark.parametrize("seed", range(40 if SOAK else 1))
@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("u1", (7, 19)), ("i2", (3, 4, 5)), ("f4", (9, 3)), ("f4", (4, 3, 6)), ("c8", (6, 5))],
)
def test_a_history_leaves_what_numpy_leaves(dtype, shape, seed):
    rng = seeded(dtype, shape, seed)
    host = sample(rng, shape, dtype)
    pairs = [whole := Pair(host, to_gpu(host))]
    for _ in range(STEPS):
        pair = pairs[rng.integers(len(pairs))] if rng.random() < 0.7 else whole
        if rng.random() < 0.3:
            pairs.append(pair := some_view(rng, pair))
        write(rng, pair)
        assert_same(pair.device, pair.host)
        assert_same(whole.device, whole.host)


@pytest.mark.parametrize(
    ("dtype", "columns", "taken"),
    [("f4", 3, 2), ("f4", 5, 4), ("f4", 6, 4), ("f8", 3, 2), ("u1", 3, 2), ("u1", 17, 16)],
)
def test_assigning_to_the_start_of_selected_rows(dtype, columns, taken):
    host = np.zeros((6, columns), dtype)
    device, values = to_gpu(host), sample(seeded(), (3, taken), dtype)
    for rows in (np.arange(6) % 2 == 1, np.array([4, 0, 1])):
        host[rows, :taken], device[to_gpu(rows), :taken] = values, values
        assert_same(device, host)
