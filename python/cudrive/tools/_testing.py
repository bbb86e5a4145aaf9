"""Helpers that give each pytest test a context of its own."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any

from cudrive import _core
from cudrive.tools._default_device import make_default_context


def init_cuda_context_fixture() -> Iterator[None]:
    """Yield once with a new context current, then destroy it: `yield from` this in a fixture.

    Before that it waits for the context's work, and raises a fault that nothing has caught yet.
    """
    context = make_default_context()
    faults_at_start = _core.faults_raised()
    try:
        yield
        if _core.faults_raised() <= faults_at_start and _core.current_context():
            _core.synchronize()
    finally:
        gc.collect()
        context.detach()


def mark_cuda_test(inner_f: Callable[..., Any]) -> Callable[..., Any]:
    """Run a test in a new context, and give it pytest's mark `cuda` if pytest is installed."""

    @functools.wraps(inner_f)
    def test(*args: Any, **kwargs: Any) -> Any:
        with contextlib.contextmanager(init_cuda_context_fixture)():
            return inner_f(*args, **kwargs)

    try:
        import pytest
    except ImportError:
        return test
    marked: Callable[..., Any] = pytest.mark.cuda(test)
    return marked
