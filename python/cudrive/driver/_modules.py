"""Modules of device code, and the linker."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from cudrive import _core, _simulated_card
from cudrive.driver import _images
from cudrive.driver._constants import jit_input_type
from cudrive.driver._references import References, SurfaceReference, TextureReference

if TYPE_CHECKING:
    from cudrive.driver._types import HostBuffer, MessageHandler

_NOT_FOUND = 500
_FILE_NOT_FOUND = 301


def _as_image(buffer: HostBuffer) -> bytes:
    image = buffer.encode() if isinstance(buffer, str) else bytes(memoryview(buffer))
    _images.check_complete(image)
    return _simulated_card.loadable(image)


def _read(filename: str | os.PathLike[str], call: str) -> bytes:
    try:
        return Path(filename).read_bytes()
    except OSError as cause:
        error = _core.RuntimeError(f"{call} failed: {cause}")
        error.call, error.code = call, _FILE_NOT_FOUND
        raise error from None


def _declarations_of(buffer: HostBuffer) -> str:
    """What `cudrive.compiler.compile` returns carries its kernels' headers."""
    return getattr(buffer, "declarations", None) or ""


def _text_of(image: bytes) -> str:
    return "" if _images.is_binary(image) else image.decode(errors="replace")


class Module:
    """Device code that is loaded in a context. It comes from `module_from_buffer`."""

    def __init__(self, loaded: _core.Module, image: bytes, declarations: str | None) -> None:
        self._loaded = loaded
        self._headers = _images.kernel_headers(declarations or _text_of(image))
        self._names = sorted(self._headers) or _images.kernel_names_in_cubin(image)
        self._references = References(loaded, image)

    @property
    def handle(self) -> int:
        """The CUmodule, as an integer."""
        return self._loaded.handle

    def get_function(self, name: str) -> _core.Function:
        """The kernel of that name. It keeps the module loaded."""
        header = self._headers.get(name)
        try:
            return self._loaded.function(
                name,
                None if header is None else _images.parameters_in(header),
                self._references.before_launch if self._references.by_name else None,
            )
        except _core.LogicError as error:
            if error.code == _NOT_FOUND:
                first_line = str(error).partition("\n")[0]
                error.args = (f"{first_line}\n{self._explain_unknown_kernel(name)}",)
            raise

    def _explain_unknown_kernel(self, name: str) -> str:
        text = f"There is no kernel named {name!r}."
        if not self._names:
            return f"{text} A kernel is a function declared __global__."
        text += f" The module has: {', '.join(self._names)}."
        plain = name.partition("<")[0].rpartition(":")[2]
        for known in self._names:
            if known.startswith("_Z") and f"{len(plain)}{plain}" in known:
                return (
                    f"{text}\nC++ name mangling made it {known}. Ask for that name, or declare "
                    'the kernel extern "C", as SourceModule does unless no_extern_c=True.'
                )
        return text

    def get_global(self, name: str) -> tuple[int, int]:
        """The address and size of a ``__device__`` or ``__constant__`` variable."""
        return self._loaded.global_variable(name)

    def get_texref(self, name: str) -> TextureReference:
        """The ``texture<...>`` variable of that name."""
        return self._references.find(name, TextureReference, "cuModuleGetTexRef")

    def get_surfref(self, name: str) -> SurfaceReference:
        """The ``surface<...>`` variable of that name."""
        return self._references.find(name, SurfaceReference, "cuModuleGetSurfRef")


def module_from_buffer(
    buffer: HostBuffer,
    options: Iterable[tuple[int, int]] | None = (),
    message_handler: MessageHandler | None = None,
    *,
    declarations: str | None = None,
) -> Module:
    """Load PTX, a cubin or a fatbin. `options` are pairs of a `jit_option` and its value.

    PTX states the types of its kernels' parameters, and a cubin only their sizes. `declarations`
    is PTX text with the ``.entry`` headers of a cubin's kernels, which supplies the types.
    """
    image = _as_image(buffer)
    declarations = declarations or _declarations_of(buffer)
    return Module(_core.Module(image, list(options or ()), message_handler), image, declarations)


def module_from_file(filename: str | os.PathLike[str]) -> Module:
    """`module_from_buffer`, from a file."""
    return module_from_buffer(_read(filename, "cuModuleLoad"))


class Linker:
    """Links PTX, relocatable cubins and libraries into one `Module`.

    The driver reads the inputs in `link_module`, which is where their errors are raised.
    """

    def __init__(
        self,
        message_handler: MessageHandler | None = None,
        options: Iterable[tuple[int, int]] | None = None,
        log_verbose: bool = False,
    ) -> None:
        self._message_handler = message_handler
        self._options = list(options or ())
        self._log_verbose = bool(log_verbose)
        self._inputs: list[tuple[int, bytes, str]] = []
        self._declarations: list[str] = []

    def add_data(self, data: HostBuffer, input_type: int, name: str = "unknown") -> None:
        """Add an image of a `jit_input_type`. Messages call it `name`."""
        image = _as_image(data)
        input_type = jit_input_type.checked(input_type)
        if _simulated_card.PTX_MARK in image and not _images.is_binary(image):
            input_type = jit_input_type.PTX
        self._inputs.append((input_type, image, name))
        self._declarations.append(_declarations_of(data) or _text_of(image))

    def add_file(self, filename: str | os.PathLike[str], input_type: int) -> None:
        """`add_data`, from a file."""
        self.add_data(_read(filename, "cuLinkAddFile"), input_type, Path(filename).name)

    def link_module(self, declarations: str | None = None) -> Module:
        """Link the inputs, and load the result. For `declarations`, see `module_from_buffer`."""
        image = _core.link(self._inputs, self._options, self._log_verbose, self._message_handler)
        headers = "\n".join([*self._declarations, declarations or ""])
        return module_from_buffer(image, declarations=headers)
