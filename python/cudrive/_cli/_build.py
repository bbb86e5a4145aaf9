"""`cudrive build`: compile a file into a fat binary."""

from __future__ import annotations

import argparse
import sys
import warnings


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "compile a .cu file into a fat binary, for machines that have no compiler"
    parser = commands.add_parser(
        "build",
        help=summary,
        description=summary,
        usage="%(prog)s SOURCE --arch LIST -o FILE [--name KERNEL] [nvcc's options]",
        epilog="SOURCE is a file of CUDA C++. Other options are nvcc's, such as -DMACRO=VALUE, "
        "-I FOLDER, -lineinfo or --std=c++20.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--arch",
        action="append",
        required=True,
        metavar="LIST",
        help="the architectures, as in sm_75,sm_90; compute_90 and the like give PTX alone",
    )
    parser.add_argument(
        "-o", "--output", action="append", required=True, metavar="FILE", help="the file to write"
    )
    parser.add_argument(
        "--name",
        action="append",
        default=[],
        metavar="KERNEL",
        help="an instance of a template to compile, as in 'scale<float>'; may be repeated",
    )
    # The other words stay in their order, since only nvcc's table says which are options' values.
    parser.set_defaults(handler=_handle)


def _handle(arguments: argparse.Namespace) -> int:
    from cudrive.compiler import CompileError, build, files_and_options

    output, *others = arguments.output
    sources, options = files_and_options(arguments.words)
    try:
        if others:  # argparse reads -optf and -opt-info as -o.
            raise ValueError("give -o once, and nvcc's options that start so by their long names")
        if len(sources) != 1:
            raise ValueError(f"name one source file, not {' and '.join(sources) or 'none'}")
        with warnings.catch_warnings(record=True) as caught:
            image = build(
                sources[0],
                output,
                arch=",".join(arguments.arch),
                options=options,
                name_expressions=arguments.name,
            )
    except (CompileError, ValueError) as error:
        print(f"cudrive build: {error}", file=sys.stderr)
        return 1
    for warning in caught:
        print(f"cudrive build: {warning.message}", file=sys.stderr)
    compiler = image.compiler
    print(
        f"Wrote {output}: {len(image)} bytes for {compiler.target}, "
        f"by {compiler.name} {compiler.version}"
    )
    return 0
