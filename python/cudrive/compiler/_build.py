"""Compile a file ahead of time, for machines that have no compiler."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from cudrive._image import is_binary

from ._compile import Request, folder_list
from ._errors import CompileError
from ._image import Image
from ._options import Options
from ._source import StrPath, as_text


def build(
    source_file: StrPath,
    output: StrPath,
    *,
    arch: str | Iterable[str],
    options: Iterable[StrPath] = (),
    include_dirs: Iterable[StrPath] | None = None,
    name_expressions: Sequence[str] = (),
) -> Image:
    """Compile a ``.cu`` file into a fat binary, which :func:`~cudrive.driver.module_from_file`
    loads on a GPU or on the simulator. It needs no GPU, driver or toolkit.

    :param source_file: the file of CUDA C++. It is not wrapped in ``extern "C"``.
    :param output: the file to write. It may replace only compiled code, and if the build fails,
        that stays as it was.
    :param arch: architectures, such as ``["sm_75", "sm_90"]``. Each gets machine code and PTX, but
        one written as ``"compute_90"`` gets PTX alone.
    :param options: a list of nvcc's options.
    :param include_dirs: a list of folders to search for headers.
    :param name_expressions: the instances of templates to compile, such as ``"k<float, 4>"``.
    :return: the bytes that were written.
    """
    source_file, output = Path(source_file), Path(output)
    request = Request("nvcc", False, True, _joined(arch), None, False, folder_list(include_dirs))
    source = as_text(source_file.read_bytes(), str(source_file))
    if output.exists() and output.samefile(source_file):
        raise ValueError(f"the output, {output}, is the source itself; name another file")
    options = Options(options).given
    image = request.compile(
        source, options, "fatbin", name_expressions=name_expressions, file=source_file
    )
    if not image._signatures and not Options(options).has("-rdc", "true"):
        raise CompileError(
            f"{source_file} has no kernel. A kernel is a function declared __global__, and the "
            "instances of a template must be named, as in --name 'k<float>' or name_expressions."
        )
    if output.is_file() and (earlier := output.read_bytes()) and not is_binary(earlier):
        raise ValueError(
            f"the output, {output}, exists and is not compiled code, so it may be a header or "
            "another source; name another file, or delete that one first"
        )
    _replace(output, image)
    return image


def _joined(arch: str | Iterable[str]) -> str:
    names = (arch if isinstance(arch, str) else ",".join(arch)).replace(",", " ").split()
    # For other compilations these words mean the current device, and a build has none.
    if not names or {"native", "all", "all-major"}.intersection(names):
        raise ValueError(f"arch is {arch!r}; name each architecture, as in sm_75,sm_90")
    return ",".join(names)


def _replace(output: Path, content: bytes) -> None:
    """Write all of `content` or nothing. A link stays a link, and a device stays a device."""
    if output.exists() and not output.is_file():
        output.write_bytes(content)
        return
    destination = output.resolve()
    partial = destination.with_name(f"cudrive-{os.urandom(8).hex()}.partial")
    try:
        try:
            partial.write_bytes(content)
            partial.replace(destination)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(output)) from None
