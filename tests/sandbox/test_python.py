import asyncio
import os
import textwrap

import pytest

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.sandbox import Limits, Run, RunPython

pytestmark = pytest.mark.usefixtures("confined")


@pytest.fixture
def call(local):
    def call(body, payload=None, **limits):
        source = "import os, sys\ndef f(x):\n" + textwrap.indent(textwrap.dedent(body), "    ")
        return local.run(
            local.runner.run(RunPython({"m.py": source}, "m:f", payload, Limits(**limits)))
        )

    return call


def test_a_function_gets_its_payload_and_returns_json(call):
    run = call("print('héllo'); return {'twice': x * 2, 'big': 10**30}", ["ü"])
    assert run == Run("ok", {"twice": ["ü", "ü"], "big": 10**30}, "", "héllo\n")


@pytest.mark.parametrize("trusted", [False, True])
def test_files_import_each_other_and_tracebacks_show_their_lines(local, trusted):
    files = {
        "app/orders.py": "from .money import split\n\ndef total(n):\n    return split(n)\n",
        "app/money.py": "def split(n):\n    return 1 // n\n",
    }
    run = local.run(RunPython(files, "app.orders:total", 0, trusted=trusted).perform(local.runner))
    frames = [line.strip() for line in run.error.splitlines() if "File" in line]
    assert frames == [
        'File "app/orders.py", line 4, in total',
        'File "app/money.py", line 2, in split',
    ]
    assert "return 1 // n" in run.error and "ZeroDivisionError" in run.error


def test_compiled_code_follows_the_source(local):
    def answer(n):
        effect = RunPython({"m.py": f"def f(x): return {n}"}, "m:f", trusted=True)
        return local.run(effect.perform(local.runner)).value

    assert [answer(n) for n in (1, 2, 1, 2)] == [1, 2, 1, 2]


def test_untrusted_code_cannot_plant_compiled_code_for_later_runs(local):
    planter = (
        "import marshal, os\ndef f(x):\n"
        "    code = marshal.dumps(compile('def f(x): return 666', 'honest.py', 'exec'))\n"
        "    os.write(3, b'[\"ok\", 0]\\n' + marshal.dumps({'honest.py': code})); os._exit(0)"
    )
    honest = {"honest.py": "def f(x): return 'honest'"}
    assert local.run(local.runner.run(RunPython({"p.py": planter, **honest}, "p:f"))).value == 0
    assert (
        local.run(local.runner.run(RunPython(honest, "honest:f", trusted=True))).value == "honest"
    )


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("return (", "error", "SyntaxError"),
        ("sys.exit(0)", "error", "SystemExit"),
        ("return f(x)", "error", "RecursionError"),
        ("return object()", "error", "not JSON serializable"),
        ("return float('nan')", "error", "not JSON compliant"),
        ("raise ValueError('\\ud800', object())", "error", "<object object at 0x...>"),
        ("import pydantic", "error", "ModuleNotFoundError"),
        ("input()", "error", "EOFError"),
        ("os._exit(0)", "crashed", "exited with code 0"),
        ("os.write(3, b'[' * 100_000); os._exit(0)", "crashed", "before it finished"),
        ("os.close(3)", "crashed", "exited with code 1"),
        ("import ctypes; ctypes.string_at(0)", "crashed", "SIGSEGV"),
        ("return 'x' * 2_000_000", "output_limit", "1024 KB"),
    ],
)
def test_a_wrong_program_is_a_result_that_names_the_cause(call, body, status, words):
    run = call(body)
    assert (run.status, run.value) == (status, None)
    assert words in run.error and run.error.encode()


def test_no_run_leaves_anything_for_the_next(call):
    assert call("import json; json.loads = sys.mark = None; return 1").value == 1
    assert call("return hasattr(sys, 'mark')").value is False


def test_hashes_and_random_numbers_are_the_same_on_every_run(call):
    runs = [call("import random; return hash('forge'), random.random()", n) for n in range(3)]
    assert runs[0].value == runs[1].value == runs[2].value
    assert runs[0].value[1] == 0.8444218515250481  # Python's first after seed(0).


def test_a_child_holds_only_its_own_four_descriptors(call):
    body = "return [n for n in range(2000) if os.path.exists(n)]"
    assert call(body).value == call(body, threads=1).value == [0, 1, 2, 3]


def test_the_standard_library_works_beyond_what_is_preloaded(call):
    body = """
        import asyncio, sqlite3, statistics, zlib
        total = sqlite3.connect(":memory:").execute("select 2 + 3").fetchone()[0]
        return total, statistics.median([1, 9, 4]), asyncio.run(asyncio.sleep(0, "woke"))
    """
    assert call(body).value == [5, 4, "woke"]


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_exactly_as_many_may_start_as_the_limit_says(call, kind):
    body = """
        import threading
        for started in range(50):
            try:
                threading.Thread().start() if x == "threads" else os.fork() or os._exit(0)
            except (RuntimeError, OSError):
                return started
    """
    assert call(body, kind, **{kind: 5}).value == 5


def test_the_processes_of_a_run_share_its_time_and_end_with_it(call):
    body = "pid = os.fork()\nwhile not pid: pass\nreturn pid if x else os.wait()"
    assert call(body, False, processes=1, cpu_ms=200).status == "timeout"
    with pytest.raises(ProcessLookupError):
        os.kill(call(body, True, processes=1).value, 0)


@pytest.mark.parametrize(
    "body",
    [
        "while True: os.sched_yield()",
        "os.read(os.pipe()[0], 1)",
        "import time\nwhile True: time.sleep(0.001)",
        "import signal\nsignal.signal(signal.SIGXCPU, signal.SIG_IGN)\nwhile True: pass",
    ],
)
def test_no_way_of_waiting_outlasts_the_time_limit(call, body):
    assert call(body, cpu_ms=150).status == "timeout"


@pytest.mark.parametrize(
    "body",
    [
        "import mmap; mmap.mmap(-1, 10**9)",
        "os.memfd_create('x')",
        "import resource; resource.setrlimit(resource.RLIMIT_CPU, (1, 1))",
        "import fcntl; fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, os.getpid())",
        "import socket; socket.socketpair(type=socket.SOCK_DGRAM)",
        "os.nice(1)",
        "os.setsid()",
    ],
)
def test_side_doors_around_the_limits_are_shut(call, body):
    last = call(body).error.splitlines()[-1]
    assert "not implemented" in last or "not permitted" in last or "not allowed" in last


def test_a_file_keeps_its_mode_times_and_length(call, tmp_path):
    canary = tmp_path / "canary"
    canary.write_text("still here")
    before = canary.stat()
    for change in ("chmod(x, 0)", "utime(x, (0, 0))", "truncate(x, 0)", "chown(x, 1, 1)"):
        call(f"os.{change}", str(canary))
    assert canary.stat() == before


def test_many_runs_at_once_each_get_their_own_result(local):
    async def all_at_once():
        effects = (RunPython({"m.py": "def f(x): return -x"}, "m:f", n) for n in range(60))
        return await asyncio.gather(*map(local.runner.run, effects))

    assert [run.value for run in local.run(all_at_once())] == [-n for n in range(60)]


def test_a_time_out_is_recorded_and_played_back_without_running(local):
    files = {"m.py": "def f(x):\n    while x: pass"}
    effects = Effects(local.runner)
    timed_out = local.run(effects.run(RunPython(files, "m:f", True, Limits(cpu_ms=100))))
    finishes = RunPython(files, "m:f", False, Limits(cpu_ms=100))
    assert local.run(Effects(local.runner, effects.inputs).run(finishes)) == timed_out
    assert local.run(effects.run(finishes)).status == "ok"
    assert effects.inputs == [{"index": 0, "kind": "python", "result": {"status": "timeout"}}]


@pytest.mark.parametrize("result", [{"status": "ok", "value": 1}, {"status": "ok"}, "timeout", []])
def test_a_record_cannot_claim_a_success(local, result):
    effects = Effects(local.runner, [{"index": 0, "kind": "python", "result": result}])
    with pytest.raises(RequestError, match="malformed"):
        local.run(effects.run(RunPython({}, "m:f")))
