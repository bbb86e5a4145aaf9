"""Loads truncated and mutated PTX on the simulator, and runs whatever loads.

Usage: python -m tools.checks.sanitize_mutants COUNT SEED FILE. Each input is written to FILE
first, so after a crash it holds the cause. Any cudrive error is a good answer.
"""

import collections
import contextlib
import os
import random
import re
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import cudrive.driver as cuda
from cudrive.compiler import compile as compile_kernel

KERNELS = Path(__file__).resolve().parents[2] / "tests" / "simulator" / "kernels"
SOURCES = ("control", "memory", "faults", "arithmetic")
TOKEN = re.compile(r"\.?[\w$%]+|\S")
NUMBERS = ("0", "-1", "33", "1024", "65536", "2147483648", "4294967295", "18446744073709551615")
PATIENCE_SECONDS = 0.1


def seed_programs() -> Iterator[str]:
    """Real PTX, cut down to one kernel at a time so that most mutations land in code that runs."""
    for name in SOURCES:
        source = (KERNELS / f"{name}.cu").read_text(encoding="utf-8")
        for options in ([], ["-G"]):
            text = compile_kernel(source, no_extern_c=True, options=options).decode()
            text = re.sub(r"//.*|\.section\s[^}]*}", "", text)
            kernel = re.compile(r"^\.visible \.entry .*?^}$", re.DOTALL | re.MULTILINE)
            yield from (kernel.sub("", text) + each for each in kernel.findall(text))


def token_class(token: str) -> str:
    if token[0] in "%$":
        return token.rstrip("0123456789")
    return "number" if token[0].isdigit() else "word" if token[0].isalpha() else token[0]


def mutate(text: str, vocabulary: list[str], chance: random.Random) -> str:
    """One change, more often near the end, where the kernel is."""
    at = int(len(text) * chance.random() ** 0.3)
    kind = chance.choices(["truncate", "byte", "line", "any token", "like token"], [1, 1, 3, 2, 9])[
        0
    ]
    if kind == "truncate":
        return text[:at]
    if kind == "byte":
        return text[:at] + chr(chance.randrange(1, 256)) + text[at + 1 :]
    if kind == "line":
        lines = text.splitlines(keepends=True) or [""]
        moved = lines.pop(min(text.count("\n", 0, at), len(lines) - 1))
        for _ in range(chance.randrange(3)):
            lines.insert(max(len(lines) - chance.randrange(40), 0), moved)
        return "".join(lines)
    token = next((each for each in TOKEN.finditer(text) if each.end() > at), None)
    if token is None:
        return text
    choices = vocabulary
    if kind == "like token":
        group = token_class(token[0])
        choices = [
            each
            for each in (vocabulary if group in (".", "word") else TOKEN.findall(text))
            if token_class(each) == group
        ]
        if group == "number":
            choices = [*NUMBERS, chance.choice(choices)]
    return text[: token.start()] + chance.choice(choices or vocabulary) + text[token.end() :]


@contextlib.contextmanager
def interrupted_if_endless() -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        while not done.wait(PATIENCE_SECONDS):
            os.kill(os.getpid(), signal.SIGINT)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def try_input(text: str) -> str:
    """Load `text` and run its kernel, and say how far that went."""
    context = cuda.Device(0).make_context()
    outcome = "refused"
    try:
        module = cuda.module_from_buffer(text.encode("latin-1"))
        outcome = "not launched"
        kernel = module.get_function("".join(re.findall(r"\.entry (\w+)", text)[-1:]))
        out = cuda.mem_alloc(4096)
        cuda.memset_d8(out, 0, 4096)
        with interrupted_if_endless():
            kernel(out, block=(40,), grid=(2,), shared=256)
            outcome = "faulted"
            context.synchronize()
        return "ran"
    except (cuda.Error, TypeError, ValueError):
        return outcome
    finally:
        context.detach()


def main() -> None:
    count, seed, last_input = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    os.environ["CUDRIVE_SIM_MEMORY"] = "64"
    cuda.init()
    if b"__asan_report" not in Path(cuda.driver_path()).read_bytes():
        sys.exit(f"sanitize: {cuda.driver_path()} was not built with the sanitizers")
    with cuda.Device(0).retain_primary_context():
        programs = list(seed_programs())
    vocabulary = sorted({token for text in programs for token in TOKEN.findall(text)})
    chance = random.Random(seed)
    outcomes: collections.Counter[str] = collections.Counter()
    signal.signal(signal.SIGINT, lambda *_: None)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # What the kernels print is of no interest.
    for _ in range(count):
        text = chance.choice(programs)
        for _ in range(chance.choice([1, 1, 2, 4])):
            text = mutate(text, vocabulary, chance)
        last_input.write_text(text, encoding="latin-1")
        outcomes[try_input(text)] += 1
    print(f"{count} damaged inputs, no crash:", dict(outcomes), file=sys.stderr)
    if missing := {"refused", "faulted", "ran"} - set(outcomes):
        sys.exit(
            f"sanitize: no input ended as {sorted(missing)}, so the mutations prove too little"
        )


if __name__ == "__main__":
    main()
