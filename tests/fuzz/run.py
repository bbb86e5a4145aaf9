"""Give many inputs to the readers of C++, PTX and cubins, under a cap on time and memory.

Each input must be taken, or refused with one of cudrive's errors. For a long run, from `tests`:

    CUDRIVE_DRIVER=sim python -m fuzz.run source 0 20000
"""

import contextlib
import os
import random
import re
import signal
import sys
import warnings

from fuzz import inputs

import cudrive.autoinit  # noqa: F401
import cudrive.driver as cuda
from cudrive.compiler import compile
from cudrive.compiler._back_ends import nvrtc_library

SIZE = 60_000
SECONDS = float(os.environ.get("FUZZ_SECONDS", "20"))  # Linear work on an input takes under one.
MEMORY = 2 << 30


@contextlib.contextmanager
def capped(label):
    """Windows has no such caps, and relies on the parent's timeout."""

    def stop(*_):
        raise TimeoutError(f"more than {SECONDS} s of CPU")

    if sys.platform != "win32":
        signal.signal(signal.SIGPROF, stop)
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        yield
    except BaseException:
        print(f"failed: {label}", file=sys.stderr)
        raise
    finally:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_PROF, 0)


def cap_memory():
    if sys.platform == "linux" and "san" not in os.environ.get("LD_PRELOAD", ""):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def read_source(text):
    """NVRTC is replaced by one that objects to a few parts, so that all the time is cudrive's."""
    rounds = iter(range(3))

    def objecting(_library, text, *_):
        rng = random.Random(len(text))
        labels = re.findall(r'#line \d+ "(cudrive-part-\d+)"', text)
        files = rng.choices(labels, k=3) if labels and next(rounds, None) is not None else ["k.cu"]
        said = rng.choice(["type name is not allowed", "alignment cannot be lowered", "no"])
        return nvrtc_library.Compiled("".join(f"{file}(1): error: {said}\n" for file in files))

    nvrtc_library.Library.compile = objecting
    compile(text, cache_dir=False)


def load(image):
    module = cuda.module_from_buffer(image)
    for name in ("k", "k<float>"):
        with contextlib.suppress(cuda.LogicError):
            module.get_function(name)


def main(kind, first, last):
    os.environ["CUDRIVE_COMPILER"] = "nvrtc"
    warnings.simplefilter("ignore")
    arch = "sm_{}{}".format(*cuda.Context.get_device().compute_capability())
    sample = compile(inputs.SAMPLE, no_extern_c=True, arch=arch if kind == "cubin" else None)
    make, use = {
        "source": (lambda seed: inputs.source(seed, SIZE), read_source),
        "ptx": (lambda seed: inputs.ptx(seed, SIZE, sample), load),
        "cubin": (lambda seed: inputs.cubin(seed, sample), load),
    }[kind]
    cap_memory()
    for seed in range(int(first), int(last)):
        given = make(seed)
        with capped(f"{kind} {seed}"), contextlib.suppress(cuda.Error):
            use(given)


if __name__ == "__main__":
    main(*sys.argv[1:])
