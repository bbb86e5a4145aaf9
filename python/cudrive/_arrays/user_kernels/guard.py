"""Launching a user's kernel so that it stays inside its arrays, and sees them in one order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cudrive import driver
from cudrive._arrays.algorithms.operands import as_output, coincide, overlaps
from cudrive._arrays.algorithms.transfer import assign, copied
from cudrive._arrays.model.layout import dense_layout
from cudrive._arrays.model.storage import Array, class_of, new_result
from cudrive._arrays.model.streams import can_wait
from cudrive._core import DeviceAllocation, peek_address

from .accesses import Access, Accesses
from .signature import Signature
from .watching import Fault

#: Takes the arguments, `n`, the values of `i`, the stream, and a `Watch`'s arguments or nothing.
Launch: TypeAlias = Callable[[list[Any], int, range, Any, Sequence[Any]], None]

_PLANS_KEPT = 256
_REPORT = dense_layout((), np.dtype(np.uint64))


class _Plan(NamedTuple):
    """All about a call that follows from its indices and its arrays' layouts."""

    n: int
    indices: range
    orders: dict[int, str]  # The arrays for which the kernel gets a copy, and its order.
    is_proved: bool
    #: The values of the steering numbers with which a watched run has stayed inside the arrays.
    passed: set[tuple[bytes, ...]]


class Guard:
    """Makes the calls of one compiled kernel. Arrays are numbered in the order of its pointers."""

    def __init__(self, signature: Signature, accesses: Accesses) -> None:
        self.accesses = accesses
        #: Whether even the calls that need no watching use the watched kernel.
        self.always_watches = False
        self._places, self._declared = zip(*signature.pointers.items(), strict=True)
        self._uses = uses = [accesses.uses[place] for place in self._places]
        self._at_i = [
            use.is_only_at_i(each.dtype.itemsize)
            for use, each in zip(uses, self._declared, strict=True)
        ]
        self._used = [
            nth for nth, use in enumerate(uses) if use.accesses or use.has_unknown_accesses
        ]
        self._written = [nth for nth in self._used if uses[nth].is_written or uses[nth].escapes]
        self.written_places = [self._places[nth] for nth in self._written]
        self._read = [nth for nth in self._used if nth not in self._written]
        self._steering = [place for place in accesses.steering or () if place < signature.count]
        self._plans: dict[Any, _Plan] = {}

    @property
    def may_watch(self) -> bool:
        """False if each call is either proved safe, or refused before it starts."""
        return any(
            use.has_unknown_accesses or not all(access.is_certain for access in use.accesses)
            for use in self._uses
        )

    def run(
        self,
        values: list[Any],
        given: Sequence[Array],
        indices: range | None,
        stream: Any,
        launch: Launch,
        may_stop_early: bool = False,
    ) -> None:
        """Launch for `indices`, or else for those of the first array. `values` is from `bind`."""
        key = (indices, class_of(*given), *[array._layout for array in given])
        plan = self._plans.get(key)
        if plan is None:
            if len(self._plans) >= _PLANS_KEPT:
                self._plans.clear()
            plan = self._plans[key] = self._plan(given, indices, may_stop_early)
        written = []
        for nth in self._written:
            if self._uses[nth].is_written or not given[nth]._read_only:
                as_output(given[nth], stream, f"the array for `{self._declared[nth].name}`", given)
                written.append(nth)

        arrays = self._dense(given, plan.orders, written, stream) if plan.orders else list(given)
        for read in self._read:
            for nth in written:
                one, other = arrays[read].gpudata, arrays[nth].gpudata
                is_apart = type(one) is type(other) is DeviceAllocation and one is not other
                if not is_apart and self._could_spoil(arrays, nth, read):
                    arrays[read] = copied(arrays[read], "K", stream)
        for place, array in zip(self._places, arrays, strict=True):
            values[place] = array.gpudata

        is_safe = plan.is_proved or tuple(values[p] for p in self._steering) in plan.passed
        if is_safe and not self.always_watches:
            launch(values, plan.n, plan.indices, stream, ())
        else:
            self._watch(plan, is_safe, values, arrays, written, stream, launch)
        for nth in written:
            if arrays[nth] is not given[nth]:
                assign(given[nth], arrays[nth], stream)

    def _plan(self, arrays: Sequence[Array], indices: range | None, may_stop_early: bool) -> _Plan:
        n = arrays[0]._layout.size
        if indices is None:
            indices = range(self._stop(arrays) if may_stop_early else n)
        is_proved = not any(use.has_unknown_accesses for use in self._uses)
        for nth, (use, array) in enumerate(zip(self._uses, arrays, strict=True)):
            for access in sorted(use.accesses, reverse=True):
                i = _index_outside(access, indices, n, array)
                if i is not None and access.is_certain and indices:
                    fault = Fault(nth, access.is_write, access.start(i, n))
                    raise ValueError(self._explained(fault, arrays, i))
                is_proved &= i is None
        orders = self._orders(arrays)
        for nth, use in enumerate(self._uses):
            if use.is_published and (nth in orders or not is_proved):
                raise ValueError(
                    f"a kernel that stores the address of `{self._declared[nth].name}` needs "
                    "contiguous arrays, and indices such as i + 1 that are sure to lie inside "
                    "them; or pass the address as an integer"
                )
        return _Plan(n, indices, orders, is_proved, set())

    def _stop(self, arrays: Sequence[Array]) -> int:
        """The number of indices: those of the first array, unless they cannot be what is meant.

        That is so for `b[i] = a[i + 1] - a[i]` with a shorter `b`. If all writes are to element
        `i`, nothing is lost by stopping where the longest output does.
        """
        first, n = self._uses[0], arrays[0]._layout.size
        looks_ahead = 0 in self._read and any(
            access.per_index > 0 and _index_outside(access, range(n), n, arrays[0]) == n - 1
            for access in first.accesses
        )
        writes_at_i = self._written and all(self._at_i[nth] for nth in self._written)
        if not (looks_ahead and writes_at_i) or self.accesses.has_other_effects:
            return n
        return min(n, max(self._length(arrays, nth) for nth in self._written))

    def _length(self, arrays: Sequence[Array], nth: int) -> int:
        length: int = arrays[nth]._layout.nbytes // self._declared[nth].dtype.itemsize
        return length

    def _orders(self, arrays: Sequence[Array]) -> dict[int, str]:
        layouts = [array._layout for array in arrays]
        if not all(layout.c_contiguous or layout.f_contiguous for layout in layouts):
            return {nth: "C" for nth in self._used if not layouts[nth].c_contiguous}
        if class_of(*arrays)._rules.follows_memory:
            return {}
        # Arrays of one shape that are used only as `x[i]` are paired by index.
        paired = [
            nth
            for nth in self._used
            if self._at_i[nth] and self._length(arrays, nth) == layouts[nth].size
        ]
        firsts = {layouts[nth].shape: layouts[nth].order for nth in reversed(paired)}
        orders = {nth: firsts[layouts[nth].shape] for nth in paired}
        return {nth: order for nth, order in orders.items() if order != layouts[nth].order}

    def _dense(
        self, given: Sequence[Array], orders: dict[int, str], written: list[int], stream: Any
    ) -> list[Array]:
        """The arrays, with copies in the place of those in `orders`. Equal views share a copy."""
        arrays, copies = list(given), {}
        for nth, order in orders.items():
            key = (peek_address(given[nth].gpudata), given[nth]._layout, order)
            if key not in copies:
                copies[key] = copied(given[nth], order, stream)
            arrays[nth] = copies[key]
        for nth in orders.keys() & written:
            for other in written:
                if arrays[other] is not arrays[nth] and _share_memory(given[nth], given[other]):
                    raise ValueError(
                        f"the kernel writes to both `{self._declared[nth].name}` and "
                        f"`{self._declared[other].name}`, which have elements in common; "
                        "pass a copy for one of them"
                    )
        return arrays

    def _could_spoil(self, arrays: Sequence[Array], written: int, read: int) -> bool:
        """Whether one thread could write an element that another has yet to read."""
        sizes = {self._declared[nth].dtype.itemsize for nth in (written, read)}
        in_step = self._at_i[written] and self._at_i[read] and len(sizes) == 1
        one, other = arrays[written], arrays[read]
        return overlaps(one, other) and not (in_step and coincide(one, other))

    def _watch(
        self,
        plan: _Plan,
        is_safe: bool,
        values: list[Any],
        arrays: Sequence[Array],
        written: Sequence[int],
        stream: Any,
        launch: Launch,
    ) -> None:
        sizes = []
        for nth, array in enumerate(arrays):
            sizes += [array._layout.nbytes, array._layout.nbytes if nth in written else 0]
        if is_safe or not can_wait(stream):
            launch(values, plan.n, plan.indices, stream, (0, *sizes))
            return
        report = new_result(_REPORT, None, stream)
        driver.memset_d32_async(report.gpudata, 0, 2, stream)
        launch(values, plan.n, plan.indices, stream, (report.gpudata, *sizes))
        if word := int(report.get(stream=stream)):
            raise ValueError(self._explained(Fault.in_report(word), arrays))
        if self.accesses.steering is not None:
            if len(plan.passed) >= _PLANS_KEPT:
                plan.passed.clear()
            plan.passed.add(tuple(values[place] for place in self._steering))

    def _explained(self, fault: Fault, arrays: Sequence[Array], i: int | None = None) -> str:
        """`i` is given for a call that is refused before it starts."""
        outcome = "" if i is not None else " That access was left out, and the others were made."
        if fault.array >= len(arrays):
            return f"the kernel used an index that lies far outside its arrays.{outcome}"
        declared, length = self._declared[fault.array], self._length(arrays, fault.array)
        name, index = declared.name, fault.offset // declared.dtype.itemsize
        if fault.is_write and arrays[fault.array]._read_only:
            return f"the array for `{name}` is read-only, and the kernel writes to it.{outcome}"
        verb = "writes" if fault.is_write else "reads"
        cause = f"i reaches {i}" if i == index else f"the kernel {verb} {name}[{index}]"
        return (
            f"`{name}` has {length} elements, but {cause}. Pass a longer array, test the index in "
            f"the kernel, or run it for fewer indices.{outcome}"
        )


def _index_outside(access: Access, indices: range, n: int, array: Array) -> int | None:
    """The last or the first of `indices`, if `access` then leaves the array."""
    # With no indices, only the code around the loop runs, and that has no `i`.
    ends = (indices[-1], indices[0]) if indices else () if access.per_index else (0,)
    room = array._layout.nbytes - access.size
    return next((i for i in ends if not 0 <= access.start(i, n) <= room), None)


def _share_memory(one: Array, other: Array) -> bool:
    """Whether two arrays have a byte in common. NumPy tells from the addresses alone."""

    def on_host(array: Array) -> Any:
        fields = {"shape": array.shape, "strides": array.strides, "typestr": f"V{array.itemsize}"}
        data = (peek_address(array.gpudata), True)
        return np.asarray(SimpleNamespace(__array_interface__={**fields, "data": data}))

    return overlaps(one, other) and bool(np.shares_memory(on_host(one), on_host(other)))
