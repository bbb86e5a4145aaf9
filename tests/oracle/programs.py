"""Reads programs.txt. As a script, it runs the programs and writes their outcomes to a file."""

import ast
import itertools
import json
import re
import sys
import warnings
from pathlib import Path

import numpy as np


def expanded(line):
    parts = re.split(r"\$\{(.*?)\}", line)
    choices = [part.split("|") if n % 2 else [part] for n, part in enumerate(parts)]
    return map("".join, itertools.product(*choices))


LINES = Path(__file__).with_name("programs.txt").read_text("utf-8").splitlines()
PROGRAMS = list(
    dict.fromkeys(text for line in LINES if line[:1] not in "#" for text in expanded(line))
)


def described(value):
    """All that a program could tell about `value`, as JSON's types."""
    if isinstance(value, np.ndarray) or hasattr(value, "gpudata"):
        on_host = isinstance(value, np.ndarray)
        return {
            "type": type(value).__name__,
            "dtype": str(value.dtype),
            "shape": described(value.shape),
            "strides": described(value.strides),
            "order": "C" * value.flags.c_contiguous + "F" * value.flags.f_contiguous,
            "values": described((value if on_host else value.get()).tolist()),
        }
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    if isinstance(value, np.generic):
        return {"dtype": str(value.dtype), "values": described(value.item())}
    if isinstance(value, complex):
        return [value.real, value.imag]
    return value if isinstance(value, int | float | str | None) else str(value)


def outcome_of(program, names):
    *statements, last = ast.parse(program).body
    try:
        exec(compile(ast.Module(statements, []), "program", "exec"), names)  # noqa: S102
        return {"result": described(eval(ast.unparse(last), names))}
    except Exception as error:  # noqa: BLE001
        classes = [each.__name__ for each in type(error).__mro__]
        return {"error": classes[0], "classes": classes, "message": str(error)[:200]}


def main(output):
    import vocabulary

    outcomes = {}
    warnings.simplefilter("ignore")
    for program in PROGRAMS:
        outcomes[program] = outcome_of(program, dict(vars(vocabulary)))
        try:
            vocabulary.cuda.Context.synchronize()
        except vocabulary.cuda.Error as error:
            sys.exit(f"This program ruined the context for the others: {program}\n{error}")
    report = {"driver": vocabulary.cuda.__name__, "outcomes": outcomes}
    Path(output).write_text(json.dumps(report), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
