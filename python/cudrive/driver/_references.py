"""Texture and surface references, which CUDA 12 removed, over texture and surface objects.

A reference is a variable of the module, declared in include/cudrive/references.h. The methods here
only record its binding, since a program may set the parts in any order. The next launch makes the
object, and writes its handle into the variable.
"""

from __future__ import annotations

import functools
import operator
import struct
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeVar

import numpy as np

from cudrive import _core
from cudrive._checks import ArrayView, Span, require_contiguous, view_of
from cudrive._image import marked_variables
from cudrive._image.mangling import cpp_name
from cudrive.driver._constants import (
    TRSF_NORMALIZED_COORDINATES,
    TRSF_READ_AS_INTEGER,
    address_mode,
    array_format,
    device_attribute,
    filter_mode,
)
from cudrive.driver._context import Context, wrapped
from cudrive.driver._copy_checks import checked_view
from cudrive.driver._cuda_arrays import Array, ArrayDescriptor, matrix_to_array
from cudrive.driver._memory.device import to_device
from cudrive.driver._texels import Texel, require_kind, texel_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cudrive.driver._types import DevicePointer, Order

_BINDING = struct.Struct("<QQ")  # The object's handle, and the address of a flag.
_VARIABLE = struct.Struct(f"<{_BINDING.size}xBBB?12s")
_MARK = b"cudrive-ref1"
_NOT_FOUND = 500
_FLOATS = (array_format.FLOAT, array_format.HALF)


class _Declaration(NamedTuple):
    """What the source says about a reference. A surface has the format 0."""

    name: str = "(of no module)"
    format: int = array_format.FLOAT
    channels: int = 1
    type: int = 1
    normalized: bool = False


class _Memory(NamedTuple):
    """Linear memory of `width` bytes, or with a `height`, rows of `width` texels."""

    address: int
    width: int
    height: int = 0
    pitch: int = 0


class _Binding(NamedTuple):
    source: Array | _Memory | None = None
    texel: tuple[int, int] = (array_format.FLOAT, 1)
    address_modes: tuple[int, int, int] = (address_mode.CLAMP,) * 3
    filter: int = filter_mode.POINT
    flags: int = 0
    #: The array that linear memory was given as, if it was one.
    view: ArrayView | None = None


class _Reference:
    kind: str

    def __init__(self, declaration: _Declaration | None = None) -> None:
        self._declared = declaration or _Declaration()
        self._binding = _Binding(texel=(self._declared.format, self._declared.channels))

    def __repr__(self) -> str:
        return f"<{self.kind} reference {self._declared.name}>"

    def get_array(self) -> Array:
        """The `Array` that is bound."""
        if not isinstance(self._binding.source, Array):
            raise _core.LogicError(f"{self._title()} is not bound to an Array.")
        return self._binding.source

    def _title(self) -> str:
        return f"The {self.kind} reference {self._declared.name!r}"

    def _is_unmapped(self) -> bool:
        """Whether the `Array` that is bound is an image that OpenGL has taken back."""
        mapping = getattr(self._binding.source, "_mapping", None)
        return mapping is not None and mapping._mapping is None

    def _explain_unbound(self) -> str:
        fault = "its OpenGL image was unmapped" if self._is_unmapped() else "nothing is bound to it"
        return f"{self._title()} was used, but {fault}."

    def _change(self, **parts: Any) -> None:
        self._binding = self._binding._replace(**parts)

    def _bind_array(self, array: Array) -> None:
        if not isinstance(array, Array):
            raise TypeError(
                f"set_array takes an Array, not {type(array).__name__}. np_to_array and "
                "gpuarray_to_array make one."
            )
        self._change(source=array, texel=array._texel, view=None)

    def _make_object(self, binding: _Binding) -> _core.Sampler:
        raise NotImplementedError


class SurfaceReference(_Reference):
    """A ``surface<void, ...>`` variable, from `Module.get_surfref`."""

    kind = "surface"

    def set_array(self, array: Array, flags: int = 0) -> None:
        """Bind an `Array` that was made with the flag ``SURFACE_LDST``, and keep it alive."""
        self._bind_array(array)

    def _make_object(self, binding: _Binding) -> _core.Sampler:
        assert isinstance(binding.source, Array)
        return _core.array_surface(binding.source)


class TextureReference(_Reference):
    """A ``texture<...>`` variable, from `Module.get_texref`.

    A launch sees the binding and the modes that were set before it, in whatever order. The
    reference keeps what is bound alive.
    """

    kind = "texture"
    _owner: DevicePointer = 0

    def set_array(self, array: Array) -> None:
        """Bind an `Array`, which is read in its own format."""
        self._bind_array(array)
        self._owner = 0

    def set_address(
        self, devptr: DevicePointer, bytes: SupportsIndex, allow_offset: bool = False
    ) -> int:
        """Bind linear memory, for ``tex1Dfetch``.

        A texture starts at an aligned address. Returns how many bytes before `devptr` that is,
        which the kernel must add to its index. Any but 0 is an error without `allow_offset`.
        """
        address, size = _core.device_address(devptr), operator.index(bytes)
        if size < 1:
            raise ValueError(f"A texture needs at least one texel, not {size} bytes.")
        view = checked_view(devptr, Span(size), "devptr")
        offset = address % Context.get_device().get_attribute(device_attribute.TEXTURE_ALIGNMENT)
        if offset and not allow_offset:
            raise _core.LogicError(
                f"{self._title()} would start {offset} bytes before this memory, which is not "
                "aligned for a texture. Bind a copy, or pass allow_offset=True and add the "
                "returned offset to each index."
            )
        self._change(source=_Memory(address - offset, offset + size), view=view)
        self._owner = devptr
        return offset

    def set_address_2d(
        self, devptr: DevicePointer, descr: ArrayDescriptor, pitch: SupportsIndex
    ) -> None:
        """Bind rows that start `pitch` bytes apart, with the size and the format in `descr`."""
        sizes = [operator.index(size) for size in (descr.width, descr.height, pitch)]
        if min(sizes) < 1:
            raise ValueError(f"The width, the height and the pitch must be above 0, not {sizes}.")
        texel = Texel(descr.format, descr.num_channels)
        view = checked_view(devptr, Span(sizes[0] * texel.dtype.itemsize, *sizes[1:]), "devptr")
        self.set_format(*texel)
        self._change(source=_Memory(_core.device_address(devptr), *sizes), view=view)
        self._owner = devptr

    def bind_gpuarray(
        self, array: Any, allow_offset: bool = False, channels: int | None = None
    ) -> int:
        """`set_address` for a contiguous GPU array. Returns the offset in its elements.

        With `channels`, this also sets the format: one texel is that many elements.
        """
        view = view_of(array, "The array")
        if view is None:
            raise TypeError(f"A texture is bound to a GPU array, not {type(array).__name__}.")
        require_contiguous(view, "A texture's GPU array", "Bind a copy() of it.")
        if channels is not None:
            format, per_element = texel_of(view.dtype)
            self.set_format(format, per_element * channels)
            if format not in _FLOATS:
                self.set_flags(self.get_flags() | TRSF_READ_AS_INTEGER)
        return self.set_address(array, view.nbytes, allow_offset) // view.dtype.itemsize

    def set_format(self, fmt: int, num_components: int) -> None:
        """Give the `array_format` and the channels of linear memory. The default is as declared."""
        if num_components not in (1, 2, 4):
            raise ValueError(f"A texel has 1, 2 or 4 channels, not {num_components!r}.")
        self._change(texel=(array_format.checked(fmt), int(num_components)))

    def set_address_mode(self, dim: int, am: int) -> None:
        """Choose the `address_mode` of axis 0, 1 or 2."""
        modes = list(self._binding.address_modes)
        modes[_axis(dim)] = address_mode.checked(am)
        self._change(address_modes=tuple(modes))

    def set_filter_mode(self, fm: int) -> None:
        """Choose the `filter_mode`."""
        self._change(filter=filter_mode.checked(fm))

    def set_flags(self, flags: int) -> None:
        """Set the ``TRSF_`` flags. The declaration alone decides whether integers stay integers."""
        self._change(flags=operator.index(flags))

    def get_address(self) -> int:
        """The start of the linear memory that is bound."""
        if not isinstance(self._binding.source, _Memory):
            raise _core.LogicError(f"{self._title()} is not bound to linear memory.")
        return self._binding.source.address

    def get_format(self) -> tuple[array_format, int]:
        """The `array_format` and the number of channels."""
        format, channels = self._binding.texel
        return array_format(format), channels

    def get_address_mode(self, dim: int) -> address_mode:
        """The `address_mode` of one axis."""
        return address_mode(self._binding.address_modes[_axis(dim)])

    def get_filter_mode(self) -> filter_mode:
        """The `filter_mode`."""
        return filter_mode(self._binding.filter)

    def get_flags(self) -> int:
        """The ``TRSF_`` flags."""
        return self._binding.flags

    def _make_object(self, binding: _Binding) -> _core.Sampler:
        source, texel, modes, filter, flags, view = binding
        reads_floats = self._declared.normalized or self._declared.format in _FLOATS
        flags = flags & ~TRSF_READ_AS_INTEGER if reads_floats else flags | TRSF_READ_AS_INTEGER
        if isinstance(source, Array):
            self._require_readable(source._texel, source._source_dtype, reads_floats)
        else:
            if view:
                Texel(*texel).require_same(view.dtype, len(view.shape), self._title())
            self._require_readable(Texel(*texel), view.dtype if view else None, reads_floats)
        if isinstance(source, Array):
            return _core.array_texture(source, (*modes, filter, flags))
        assert source is not None
        _core.device_address(self._owner)  # Raises if it has been freed since.
        if source.height:
            return _core.pitched_texture(*source, *texel, (*modes, filter, flags))
        if self._declared.type != 1:
            raise _core.LogicError("Linear memory has one axis; use set_address_2d or an Array.")
        # tex1Dfetch takes an index, so no mode applies to it.
        sampling = (*modes, filter_mode.POINT, flags & ~TRSF_NORMALIZED_COORDINATES)
        return _core.linear_texture(source.address, source.width, *texel, sampling)

    def _require_readable(
        self, texel: Texel, dtype: np.dtype[Any] | None, reads_floats: bool
    ) -> None:
        held = texel.channel if dtype is None else dtype
        given = texel.kinds_read(dtype, normalized=reads_floats)
        require_kind("f" if reads_floats else "i", given, held, self._title())
        declared = Texel(self._declared.format, self._declared.channels)
        # In either case a read would give only a part of each number.
        is_narrow = not reads_floats and declared.channel.itemsize < texel.channel.itemsize
        lacks_channels = not held.names and declared.channels < texel.channels
        if is_narrow or (lacks_channels and held.itemsize > texel.channel.itemsize):
            raise TypeError(
                f"{self._title()} is declared with {declared.channels} x {declared.channel} in a "
                f"texel, which cannot hold {held}. Declare a wider type, or convert the data with "
                "astype."
            )


def _axis(dim: int) -> int:
    if dim not in (0, 1, 2):
        raise ValueError(f"A texture has the axes 0, 1 and 2, not {dim!r}.")
    return operator.index(dim)


def bind_array_to_texref(ary: Array, texref: TextureReference) -> None:
    """Bind an `Array`, with clamping in x and y and no filtering."""
    texref.set_array(ary)
    texref.set_address_mode(0, address_mode.CLAMP)
    texref.set_address_mode(1, address_mode.CLAMP)
    texref.set_filter_mode(filter_mode.POINT)


def matrix_to_texref(matrix: NDArray[Any], texref: TextureReference, order: Order) -> None:
    """`matrix_to_array`, then `bind_array_to_texref`."""
    bind_array_to_texref(matrix_to_array(matrix, order), texref)


_Kind = TypeVar("_Kind", bound=_Reference)


class References:
    """The references of one module. Each launch of its kernels calls `before_launch`."""

    def __init__(self, module: _core.Module, image: bytes) -> None:
        self._module = module
        self.by_name: dict[str, _Reference] = {}
        for name, content in marked_variables(image, _VARIABLE.size, _MARK).items():
            declared = _Declaration(name, *_VARIABLE.unpack(content)[:-1])
            self.by_name[name] = (TextureReference if declared.format else SurfaceReference)(
                declared
            )
        self._context = _core.current_context() if self.by_name else None
        self._lock = threading.Lock()
        self._written: list[_Binding] = []
        self._objects: dict[str, _core.Sampler] = {}

    @functools.cached_property
    def _flags(self) -> _core.DeviceAllocation:
        """A word for each reference, which a kernel sets if it uses that reference unbound."""
        return to_device(bytes(4 * len(self.by_name)))

    def find(self, name: str, kind: type[_Kind], call: str) -> _Kind:
        known = {key: found for key, found in self.by_name.items() if isinstance(found, kind)}
        # A static variable, or one in a namespace, may have a mangled name.
        mangled = [key for key in known if cpp_name(key).rpartition("::")[2] == name]
        if name in known or len(mangled) == 1:
            return known[name if name in known else mangled[0]]
        listed = f"The module has: {', '.join(known)}." if known else "The module has none."
        error = _core.LogicError(
            f"{call} failed: named symbol not found\n"
            f"There is no {kind.kind} reference named {name!r}. {listed}"
        )
        error.call, error.code = call, _NOT_FOUND
        raise error

    def before_launch(self, capturing: bool) -> Callable[[], None] | None:
        """Write the bindings that have changed. Returns what to call after the launch, if any."""
        if capturing:
            raise _core.LogicError(
                "A graph cannot capture a kernel of a module with texture or surface references: "
                "a replay would not see the bindings of the capture. Pass a TextureObject or a "
                "SurfaceObject."
            )
        with self._lock:
            # An unmapped image counts as no binding, so kernels that do not use it still run.
            wanted = [
                _Binding() if reference._is_unmapped() else reference._binding
                for reference in self.by_name.values()
            ]
            must_wait = wanted != self._written or len(self._objects) < len(wanted)
            if must_wait and _core.is_capturing():
                raise _core.LogicError(
                    "A kernel whose references are newly bound, or not all bound, waits for the "
                    "whole context, which CUDA forbids while any stream is being captured. Launch "
                    "it once before the capture, or pass a TextureObject or a SurfaceObject."
                )
            if wanted != self._written:
                self._write(wanted)
            return None if len(self._objects) == len(wanted) else self._report_unbound

    def _write(self, wanted: list[_Binding]) -> None:
        assert self._context is not None
        with wrapped(self._context):
            objects = dict(self._objects)
            for n, (name, reference) in enumerate(self.by_name.items()):
                if wanted[n].source is None:
                    objects.pop(name, None)
                elif [wanted[n]] != self._written[n : n + 1]:
                    try:
                        objects[name] = reference._make_object(wanted[n])
                    except _core.Error as error:
                        error.args = (f"{error}\n{reference._title()} cannot be bound that way.",)
                        raise
            # Running kernels read the old handles, and a kernel on any stream must see the new.
            Context.synchronize()
            for n, name in enumerate(self.by_name):
                handle = objects[name].handle if name in objects else 0
                binding = _BINDING.pack(handle, int(self._flags) + 4 * n)
                _core.memcpy_htod(self._module.global_variable(name)[0], binding)
            Context.synchronize()
            self._objects, self._written = objects, wanted

    def _report_unbound(self) -> None:
        flags = np.empty(len(self.by_name), np.uint32)
        Context.synchronize()
        _core.memcpy_dtoh(flags, self._flags)
        if flags.any():
            _core.memcpy_htod(self._flags, np.zeros_like(flags))
            Context.synchronize()
            used = [each for each, flag in zip(self.by_name.values(), flags, strict=True) if flag]
            raise _core.LogicError(
                "\n".join(each._explain_unbound() for each in used)
                + "\nThe kernel has run, and such reads gave 0. Bind each reference before the "
                "launch; get_texref and get_surfref return them."
            )
