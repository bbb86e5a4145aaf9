"""The twelve memset functions: three item sizes, linear or in rows, at once or on a stream."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, SupportsIndex

from cudrive import _core
from cudrive._checks import Span
from cudrive.driver._copy_checks import BARE_ADDRESS, checked_view

if TYPE_CHECKING:
    from cudrive.driver._types import DevicePointer, StreamLike


def _either(count: SupportsIndex | None, size: SupportsIndex | None) -> SupportsIndex:
    """PyCUDA's manual calls the number of items count, but its functions take it as size."""
    if size is None and count is not None:
        return count
    if count is None and size is not None:
        return size
    raise TypeError("Give the number of items once, as count or as size.")


class _Fills:
    def __init__(self, item_size: int) -> None:
        self._item_size = item_size

    def linear(
        self,
        dest: DevicePointer,
        data: SupportsIndex,
        count: SupportsIndex | None = None,
        *,
        size: SupportsIndex | None = None,
    ) -> None:
        """Set `count` (or `size`) items to the unsigned integer `data`."""
        _core.fill(dest, self._item_size, data, _either(count, size), False, None)

    def linear_async(
        self,
        dest: DevicePointer,
        data: SupportsIndex,
        count: SupportsIndex | None = None,
        stream: StreamLike = None,
        *,
        size: SupportsIndex | None = None,
    ) -> None:
        """Queue the setting of `count` (or `size`) items to the unsigned integer `data`."""
        _core.fill(dest, self._item_size, data, _either(count, size), True, stream)

    def rows(
        self,
        dest: DevicePointer,
        pitch: SupportsIndex,
        data: SupportsIndex,
        width: SupportsIndex,
        height: SupportsIndex,
    ) -> None:
        """Set `width` items to `data` in each of `height` rows that are `pitch` bytes apart."""
        self._check_rows(dest, pitch, width, height)
        _core.fill_rows(dest, pitch, self._item_size, data, width, height, False, None)

    def rows_async(
        self,
        dest: DevicePointer,
        pitch: SupportsIndex,
        data: SupportsIndex,
        width: SupportsIndex,
        height: SupportsIndex,
        stream: StreamLike = None,
    ) -> None:
        """Queue the setting of `width` items in each of `height` rows, `pitch` bytes apart."""
        self._check_rows(dest, pitch, width, height)
        _core.fill_rows(dest, pitch, self._item_size, data, width, height, True, stream)

    def _check_rows(self, dest: DevicePointer, *sizes: SupportsIndex) -> None:
        if not isinstance(dest, BARE_ADDRESS):
            pitch, width, height = map(operator.index, sizes)
            checked_view(dest, Span(width * self._item_size, height, pitch), "dest")


_8, _16, _32 = _Fills(1), _Fills(2), _Fills(4)

memset_d8, memset_d8_async = _8.linear, _8.linear_async
memset_d16, memset_d16_async = _16.linear, _16.linear_async
memset_d32, memset_d32_async = _32.linear, _32.linear_async
memset_d2d8, memset_d2d8_async = _8.rows, _8.rows_async
memset_d2d16, memset_d2d16_async = _16.rows, _16.rows_async
memset_d2d32, memset_d2d32_async = _32.rows, _32.rows_async
