"""CUDRIVE_TRACE, which every wheel has."""

import re

import pytest
from failures.programs import run, with_fault

LINE = re.compile(r"cudrive (\d+):(\d+) (\d+\.\d{6}) ([<>#]) (\w+)(.*)")

WORK = """
    import cudrive.autoinit
    memory = cuda.mem_alloc(400)
    load_store()(memory, 1, block=ONE)

    def allocate_too_much():
        with cudrive.autoinit.context:
            try:
                cuda.mem_alloc(2**40)
            except cuda.MemoryError:
                return threading.get_native_id()

    print(os.getpid(), in_thread(allocate_too_much))
"""


def parse(text):
    return [LINE.fullmatch(line).groups() for line in text.splitlines()]


def test_each_call_is_logged_and_then_its_result_with_the_thread():
    child = run(WORK, env={"CUDRIVE_TRACE": "1"})
    process, worker = child.stdout.split()
    lines = parse(child.stderr)
    assert {line[0] for line in lines} == {process}
    times = [float(line[2]) for line in lines]
    assert times == sorted(times)

    begun = [name for _, _, _, kind, name, _ in lines if kind == ">"]
    assert sorted(begun) == sorted(name for _, _, _, kind, name, _ in lines if kind == "<")
    milestones = ["loadDriver", "cuInit", "cuMemAlloc", "cuModuleLoadDataEx", "cuLaunchKernel"]
    assert [name for name in dict.fromkeys(begun) if name in milestones] == milestones

    refused = {thread for _, thread, _, _, _, rest in lines if "OUT_OF_MEMORY" in rest}
    assert refused == {worker}
    assert re.search(r"# .*store.*\n.* > cuLaunchKernel", child.stderr)


def test_a_file_is_appended_to_and_stderr_stays_quiet(tmp_path):
    log = tmp_path / "größe 追跡.log"
    children = [run("cuda.init(); print(os.getpid())", env={"CUDRIVE_TRACE": log}) for _ in "ab"]
    assert [child.stderr for child in children] == ["", ""]
    processes = {line[0] for line in parse(log.read_text("utf-8"))}
    assert processes == {child.stdout.strip() for child in children}


@pytest.mark.parametrize("action", ["crash", "exit"])
def test_after_a_death_the_last_line_is_the_call_that_did_it(tmp_path, action):
    log = tmp_path / "trace.log"
    child = run(WORK, env={**with_fault(f"cuLaunchKernel:{action}"), "CUDRIVE_TRACE": log})
    assert child.stdout == ""
    assert parse(log.read_text("utf-8"))[-1][3:5] == (">", "cuLaunchKernel")


def test_lines_from_several_threads_stay_whole(tmp_path):
    log = tmp_path / "trace.log"
    code = """
        import cudrive.autoinit

        def work():
            with cudrive.autoinit.context:
                for _ in range(200):
                    cuda.mem_alloc(4)

        for _ in range(4):
            threading.Thread(target=work).start()
    """
    assert run(code, env={"CUDRIVE_TRACE": log}).returncode == 0
    assert [line[3:5] for line in parse(log.read_text("utf-8"))].count((">", "cuMemAlloc")) == 800


def test_a_log_that_cannot_be_written_is_an_error_that_names_it(tmp_path):
    log = tmp_path / "absent" / "trace.log"
    child = run("cuda.init()", env={"CUDRIVE_TRACE": log})
    assert child.returncode == 1
    assert "CUDRIVE_TRACE" in child.stderr
    assert str(log) in child.stderr


@pytest.mark.parametrize("word", ["off", "True", "2"])
def test_a_bare_word_is_not_taken_for_a_file(tmp_path, word):
    child = run("cuda.init()", env={"CUDRIVE_TRACE": word}, cwd=tmp_path)
    assert f'CUDRIVE_TRACE is "{word}". Valid values are 0 (off), 1 (stderr)' in child.stderr
    assert not list(tmp_path.iterdir())
