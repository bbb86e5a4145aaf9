"""Registered OpenGL objects and their mappings."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, SupportsIndex

from cudrive import _core, driver

if TYPE_CHECKING:
    from typing_extensions import Self


class graphics_map_flags(driver.NamedInteger):
    """How kernels will use an OpenGL object. The last two are for images only."""

    NONE = 0
    READ_ONLY = 1
    WRITE_DISCARD = 2
    SURFACE_LDST = 4
    TEXTURE_GATHER = 8


class _MappedArray(driver.Array):
    def __init__(
        self, owner: RegisteredMapping, index: SupportsIndex, level: SupportsIndex
    ) -> None:
        _core.Array.__init__(self, owner._live(), index, level)
        fields = ("width", "height", "depth", "format", "num_channels", "flags")
        self._fields = dict(zip(fields, _core.describe_array(self), strict=True))
        self._fields["format"] = driver.array_format(self._fields["format"])
        # `image.map().array(0, 0)` must not unmap at once.
        self._mapping = owner


class RegisteredMapping:
    """An OpenGL object while CUDA has it. OpenGL must leave it alone until `unmap`.

    A ``with`` block unmaps it at its end, and so does dropping it.
    """

    def __init__(self, resource: _core.GraphicsResource, stream: Any) -> None:
        self._mapping: _core.GraphicsMapping | None = _core.GraphicsMapping(resource, stream)
        self._stream = stream
        self._arrays: weakref.WeakSet[_MappedArray] = weakref.WeakSet()

    def _live(self) -> _core.GraphicsMapping:
        if self._mapping is None:
            raise driver.LogicError(
                "The mapping cannot be used: it was unmapped. Call map() again."
            )
        return self._mapping

    def unmap(self, stream: Any = None) -> None:
        """Give the object back to OpenGL, after the work on `stream`: by default that of `map`."""
        self._live().unmap(self._stream if stream is None else stream)
        self._mapping = None
        for array in self._arrays:
            array.free()

    def device_ptr_and_size(self) -> tuple[int, int]:
        """A buffer's address and its size in bytes. Each mapping may have another address."""
        return self._live().range()

    def array(self, index: SupportsIndex, level: SupportsIndex) -> driver.Array:
        """One layer or cube face of an image, at one mipmap level. It ends with the mapping."""
        array = _MappedArray(self, index, level)
        self._arrays.add(array)
        return array

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._mapping is not None:
            self.unmap()


class BufferObjectMapping(RegisteredMapping):
    """A mapping of a `BufferObject`."""

    def device_ptr(self) -> int:
        """The buffer's address."""
        return self.device_ptr_and_size()[0]

    def size(self) -> int:
        """The buffer's size in bytes."""
        return self.device_ptr_and_size()[1]


class _Registered:
    _mapping_type = RegisteredMapping

    def __init__(self, name: Any, target: Any, flags: SupportsIndex) -> None:
        # OpenGL packages give names as ctypes integers too.
        name, target = (getattr(number, "value", number) for number in (name, target))
        self._resource: _core.GraphicsResource | None = _core.GraphicsResource(name, target, flags)
        self._name = int(name)
        self._mappings: weakref.WeakSet[RegisteredMapping] = weakref.WeakSet()

    def _live(self) -> _core.GraphicsResource:
        if self._resource is None:
            raise driver.LogicError("The OpenGL object cannot be used: it was unregistered.")
        return self._resource

    def gl_handle(self) -> int:
        """The object's name in OpenGL."""
        return self._name

    def map(self, stream: Any = None) -> RegisteredMapping:
        """Take the object from OpenGL. Later work on `stream` waits for OpenGL's work on it."""
        mapping = self._mapping_type(self._live(), stream)
        self._mappings.add(mapping)
        return mapping

    def unregister(self) -> None:
        """End the sharing, unmapping first if need be. Call it before OpenGL deletes the object."""
        self._live()
        for mapping in self._mappings:
            mapping.__exit__()
        self._resource = None


class RegisteredBuffer(_Registered):
    """The OpenGL buffer whose name is `bufobj`. Register it once, and map it for each frame."""

    def __init__(self, bufobj: Any, flags: SupportsIndex = graphics_map_flags.NONE) -> None:
        super().__init__(bufobj, None, flags)


class RegisteredImage(_Registered):
    """An OpenGL texture or renderbuffer. `target` is its kind, such as ``GL_TEXTURE_2D``."""

    def __init__(
        self, bufobj: Any, target: Any, flags: SupportsIndex = graphics_map_flags.NONE
    ) -> None:
        if target is None:
            raise TypeError("target is an OpenGL constant, such as GL_TEXTURE_2D, not None.")
        super().__init__(bufobj, target, flags)


class BufferObject(RegisteredBuffer):
    """The older form of `RegisteredBuffer`."""

    _mapping_type = BufferObjectMapping

    def handle(self) -> int:
        """The buffer's name in OpenGL."""
        return self.gl_handle()
