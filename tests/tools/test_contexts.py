"""The default device, per-context caches and the pytest helpers."""

import weakref

import pytest
from failures.programs import SIMULATED, printed, with_fault

from cudrive import driver, tools


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.delenv("CUDA_DEVICE", raising=False)
    return tmp_path


def test_the_variable_comes_before_the_file_and_that_before_the_first_device(home):
    output = printed(
        """
        import pathlib, cudrive.tools

        def show():
            context = cudrive.tools.make_default_context()
            print([cuda.Device(n) for n in range(4)].index(cuda.Context.get_device()))
            context.detach()

        show()
        (pathlib.Path.home() / ".cuda-device").write_text("1")
        show()
        (pathlib.Path.home() / ".cuda_device").write_bytes(b"\\xef\\xbb\\xbf2\\r\\n")
        show()
        os.environ["CUDA_DEVICE"] = "3"
        show()
        """,
        env={**SIMULATED, "CUDRIVE_SIM_DEVICES": 4, "CUDA_VISIBLE_DEVICES": None},
    )
    assert output.split() == ["0", "1", "2", "3"]


def test_autoinit_passes_over_a_device_that_is_taken(home):
    output = printed(
        "import cudrive.autoinit; print(cudrive.autoinit.device == cuda.Device(1))",
        env={
            **with_fault("cuDevicePrimaryCtxRetain:46@1"),
            "CUDRIVE_SIM_DEVICES": 2,
            "CUDA_VISIBLE_DEVICES": None,
        },
    )
    assert output == "True"


@pytest.mark.parametrize("text", ["gpu0", "-1", "99", "0,1"])
def test_a_choice_that_is_no_device_lists_the_valid_ones(home, monkeypatch, text):
    monkeypatch.setenv("CUDA_DEVICE", text)
    with pytest.raises(ValueError, match=f"CUDA_DEVICE holds '{text}'.*valid numbers: 0"):
        tools.make_default_context()


@pytest.mark.parametrize("caught", [RuntimeError, driver.RuntimeError])
def test_no_usable_device_is_both_kinds_of_runtime_error(home, caught):
    def refuse(device):
        raise driver.MemoryError("full")

    with pytest.raises(caught, match="device 0: full"):
        tools.make_default_context(refuse)


def test_get_default_device_is_deprecated(home):
    with pytest.deprecated_call():
        assert tools.get_default_device() == driver.Device(0)


class Result:
    pass


def test_results_are_kept_for_each_context_until_it_goes(context):
    @tools.context_dependent_memoize
    def make(size, *, kind="a"):
        return Result()

    first = make(1)
    assert make(1) is first
    assert make(2) is not first
    assert make(1, kind="b") is make(1, kind="b") is not first

    other = context.get_device().make_context()
    theirs = weakref.ref(make(1))
    assert theirs() not in (None, first)
    other.detach()
    assert theirs() is None
    assert make(1) is first

    tools.clear_context_caches()
    assert make(1) is not first


def test_memoize_needs_no_context():
    output = printed("""
        from cudrive.tools import context_dependent_memoize
        make = context_dependent_memoize(object)
        print(make() is make())
    """)
    assert output == "True"


def test_a_marked_test_gets_its_own_context_even_if_it_fails(context):
    seen = []

    @tools.mark_cuda_test
    def failing(value):
        seen.append(driver.Context.get_current())
        raise KeyError(value)

    with pytest.raises(KeyError, match="5"):
        failing(5)
    assert [mark.name for mark in failing.pytestmark] == ["cuda"]
    assert seen[0] not in (None, context)
    assert driver.Context.get_current() == context
