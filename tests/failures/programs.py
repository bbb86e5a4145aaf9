"""Pieces of the programs that the failure and trace tests run in child processes."""

import textwrap

from support import run_python

# PTX, so that no child spends its time in a compiler.
STORE_PTX = """
.version 7.0
.target sm_50
.address_size 64

.visible .entry store(.param .u64 store_address, .param .u32 store_value)
{
    .reg .b32 %r<2>;
    .reg .b64 %rd<3>;
    ld.param.u64 %rd1, [store_address];
    ld.param.u32 %r1, [store_value];
    cvta.to.global.u64 %rd2, %rd1;
    st.global.u32 [%rd2], %r1;
    ret;
}
"""

PRELUDE = f"""
import gc, os, sys, threading
import numpy as np
import cudrive.driver as cuda

STORE_PTX = {STORE_PTX.encode()!r}
ONE = (1, 1, 1)

def load_store():
    return cuda.module_from_buffer(STORE_PTX).get_function("store")

def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]
"""

SIMULATED = {"CUDRIVE_DRIVER": "sim"}


def with_fault(fault):
    """The environment of a child whose simulator has this fault."""
    return {**SIMULATED, "CUDRIVE_SIM_FAULT": fault}


def program(code):
    return PRELUDE + textwrap.dedent(code)


def run(code, *arguments, env=None, **options):
    """Run `code` after the prelude. The trace build would fill stderr, so tracing is off."""
    environment = {"CUDRIVE_TRACE": "0", **(env or {})}
    return run_python(program(code), *arguments, env=environment, **options)


def printed(code, *arguments, **options):
    """Run `code`, which must succeed in silence on stderr, and return what it printed."""
    child = run(code, *arguments, **options)
    assert (child.returncode, child.stderr) == (0, ""), child.stdout + child.stderr
    return child.stdout.strip()
