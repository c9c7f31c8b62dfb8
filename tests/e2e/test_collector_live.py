"""--probe auto. Each program runs until its recording holds what the test waits for."""

import fcntl
import os
import random
import subprocess

import pytest
from conftest import PYTHON
from fake_cuda import CUPTI, PROGRAM, Recording, needs_fake_cuda, record, record_until, wait_until
from live_jobs import FAKE, PROGRAMS

pytestmark = needs_fake_cuda

INSTRUCTIONS = "smsp__inst_executed.sum"


@pytest.fixture(autouse=True)
def samplers_switch_only_on_idle_gpus(monkeypatch):
    monkeypatch.setenv("FAKE_STRICT_SWITCHES", "1")


def instructions(rec):
    """A warp, where blocks have 256 threads."""
    return [(name, grid, round(sum / grid / 8)) for name, grid, sum in rec.measured(INSTRUCTIONS)]


def probe(gpuwhy, holds, step, *options, before=""):
    """Checks that each kernel ran once, and is on the timeline once. Each must add to `pinned`."""
    script = f"allocate pinned; {before}; until-file stop {{ {step} }}; sync; show pinned"
    rec = record_until(gpuwhy, holds, script, *options, probe="auto")
    assert rec.out == [f"pinned={sum(rec.kernels.values())}"]
    assert rec.rows("SELECT count(*) FROM work WHERE call_id IS NULL") == [(0,)]
    assert rec.is_whole
    return rec


def launches(*kernels):
    return "".join(f"launch {kernel} adds=pinned; " for kernel in kernels)


def counted(kernels):
    return lambda rec: len(rec.measured(INSTRUCTIONS)) >= kernels


def test_hot_kernels_are_probed_on_their_own_launches(gpuwhy):
    step = launches(
        "gemm us=3000 grid=2", "cold us=5", "gemm us=2000 grid=4", "ncclAllReduce us=4000"
    )
    rec = probe(gpuwhy, counted(2), step + "sync", "--pm-sampling", "--pm-interval", "5000")
    assert rec.methods == 2 * [("gemm", "pass_per_launch")]
    assert instructions(rec) == [("gemm", 2, 10), ("gemm", 4, 10)]
    assert rec.explain()["kernels"][1]["stalls"] == {"long_scoreboard": 0.75, "selected": 0.25}
    assert rec.notices == {}
    # A second of the run is left undisturbed.
    [(open_ns,)] = rec.rows("SELECT min(start_ns) FROM windows WHERE kind = 'probe'")
    assert open_ns - rec.column("SELECT min(start_ns) FROM work")[0] >= 1e9


def test_every_pass_counts_the_same_layer(gpuwhy):
    step = launches("a us=1", "conv us=3000", "b us=1", "conv us=1000", "c us=1", "conv us=2000")
    rec = probe(gpuwhy, counted(1), step + "sync")
    [(name, _, duration_ns)] = rec.measured("gpu__time_duration.sum")
    assert name == "conv"
    assert duration_ns in (1e6, 2e6, 3e6)


def test_named_kernels_are_probed_however_small(gpuwhy):
    step = f"range late {{ {launches('tiny us=200')} }}; "
    step += launches("tiny us=300 grid=2", "big us=9000") + "sync"
    rec = probe(gpuwhy, counted(1), step, "--kernels", "tiny", "--probe-range", "late")
    assert rec.measured("gpu__time_duration.sum") == [("tiny", 1056, 200_000)]


def test_kernels_in_graphs_get_samples_and_counters(gpuwhy):
    step = f"graph g {{ {launches('first us=2000', 'second us=1000')} }}; sync"
    rec = probe(gpuwhy, counted(2), step, before="stream s")
    assert instructions(rec) == [("first", 1056, 10), ("second", 1056, 10)]
    first, second = rec.column(
        """SELECT sum(samples) FROM stalls JOIN instructions ON instructions.id = instruction_id
           GROUP BY measurement_id ORDER BY 1 DESC"""
    )
    assert first == pytest.approx(2 * second, rel=0.05)
    assert rec.notices == {}


@pytest.mark.parametrize(
    "before",
    [
        f"repeat 700 {{ {launches('k us=2000', 'j us=2000')} sync }}",  # Long enough for a round.
        f"repeat 4 {{ {launches('k us=100000')} }}",
        f"graph slow {{ {launches('k us=700000')} }}; sync",
    ],
    ids=["a round", "a long queue", "a long graph"],
)
def test_a_graph_gets_samples_after(gpuwhy, before):
    step = f"graph g {{ {launches('late us=20000')} }}; sync"

    def ends(rec):
        return "late" in dict(rec.methods) or "graph-not-sampled" in rec.notices

    rec = probe(gpuwhy, ends, step, before=f"stream s; {before}")
    [late] = (kernel for kernel in rec.explain()["kernels"] if kernel["name"] == "late")
    assert late["stalls"] == {"long_scoreboard": 0.75, "selected": 0.25}


def test_a_graph_that_runs_once_is_not_under_probes(gpuwhy):
    rec = record(gpuwhy, "stream s; graph g { launch k us=20000 }; sync", probe="auto")
    probed = "windows.kind = 'probe' AND windows.start_ns < work.end_ns"
    assert rec.rows(f"SELECT * FROM windows JOIN work WHERE {probed}") == []


def test_a_graph_that_gives_no_samples_is_named(gpuwhy):
    step = f"graph g {{ {launches('never_sampled us=2000')} }}; sync"
    rec = probe(gpuwhy, lambda rec: "graph-not-sampled" in rec.notices, step, before="stream s")
    assert "--probe all" in rec.notices["graph-not-sampled"]


@pytest.mark.parametrize(
    "waiting",
    ["{waiter} stream b; set flag", "graph g {{ {waiter} }}; stream b; set flag"],
    ids=["a launch", "a graph"],
)
def test_a_kernel_that_waits_for_a_later_call_does_not_stop_the_probes(gpuwhy, waiting):
    waiting = waiting.format(waiter=launches("waiter us=3000 waits=flag"))
    step = f"stream a; {waiting}; sync; memset 4 to=flag; {launches('plain us=3000')} sync"
    rec = probe(gpuwhy, counted(1), step)
    assert ("plain", 1056, 10) in instructions(rec)
    assert rec.notices == {}


@pytest.mark.parametrize("seed", range(4))
def test_waiting_kernels_on_two_gpus_always_end(gpuwhy, seed):
    """A collective's half spins on one GPU until its other half is launched on the other."""
    choose = random.Random(seed)
    step = ""
    for number in range(6):
        first, second = choose.sample([0, 1], 2)
        flag, us = f"pinned{number}", choose.randrange(300, 3000)
        half = f"launch half{number} us={us} waits={flag}"
        step += f"device {first}; stream a{first}; memset 4 to={flag}; stream-sync; "
        step += choose.choice([f"{half}; ", f"graph g{number} {{ {half} }}; "])
        step += f"sleep {choose.randrange(4)}; device {second}; stream b{second}; "
        if choose.random() < 0.5:
            step += f"launch work{number} us={us}; stream-sync; "
        step += choose.choice([f"launch other{number} us=100 adds={flag}; ", f"set {flag}; "])
        step += f"sync; device {first}; sync; "
    rec = record_until(
        gpuwhy, counted(1), f"until-file stop {{ {step} }}", "--kernels", ".", probe="auto"
    )
    assert len(set(rec.kernels.values())) == 1
    assert rec.is_whole


def test_a_gpu_that_is_never_idle_is_not_waited_for_at_every_launch(gpuwhy):
    # Each kernel runs until the next has been launched.
    def hand_over(own, other):
        return (
            f"stream {own}; memset 4 to={own}; launch k us=1000 waits={own}; set {other}; sleep 1;"
        )

    script = f"repeat 1500 {{ {hand_over('a', 'b')} {hand_over('b', 'a')} }}; set b; sync"
    rec = record(gpuwhy, script, "--probe-budget", "0.001", probe="auto")
    assert rec.kernels == {"k": 3000}


def test_a_queue_that_outlasts_the_patience_is_drained(gpuwhy):
    batch = f"repeat 30 {{ {launches('k us=20000')} }}"
    step = f"{batch}; record a; event-sync b; {batch}; record b; event-sync a"
    rec = probe(gpuwhy, counted(1), step, before="record b")
    assert instructions(rec) == [("k", 1056, 10)]


def test_each_of_two_gpus_gets_its_round(gpuwhy):
    step = "".join(f"device {i}; launch on{i} us=3000; " for i in (0, 1))
    rec = record_until(
        gpuwhy, counted(2), f"until-file stop {{ {step} sync; device 0; sync }}", probe="auto"
    )
    assert instructions(rec) == [("on0", 1056, 10), ("on1", 1056, 10)]


def test_several_threads_go_on_meanwhile(gpuwhy):
    step = f"threads 3 {{ repeat 4 {{ {launches('a us=500', 'b us=500')} }}; sync }}"
    rec = probe(gpuwhy, counted(2), step)
    assert instructions(rec) == [("a", 1056, 10), ("b", 1056, 10)]


def test_counters_that_another_process_moves_are_not_given_to_a_kernel(gpuwhy, monkeypatch):
    monkeypatch.setenv("FAKE_OTHER_PROCESS", "1")
    step = launches("k us=3000") + "sync"
    rec = probe(gpuwhy, lambda rec: "counters-shared" in rec.notices, step)
    assert rec.methods == [("k", "sampling")]


def test_samplers_are_not_started_beside_the_work_of_another_process(gpuwhy, monkeypatch):
    monkeypatch.setenv("FAKE_TIME_SLICES", "1")
    rec = probe(gpuwhy, lambda rec: "never-idle" in rec.notices, launches("k us=3000") + "sync")
    assert rec.methods == [("k", "static")]


@pytest.mark.parametrize("other_gpu", [0, 1])
def test_a_gpu_is_not_probed_while_another_recorded_process_works_on_it(gpuwhy, other_gpu):
    loop = "until-file stop { launch k us=3000; sync }"
    both = ["sh", "-c", f'"$0" "device {other_gpu}; {loop}" & "$0" "{loop}"; wait', PROGRAM]
    options = ["-o", "rec", "--cupti", CUPTI, "--", *both]
    with subprocess.Popen([gpuwhy.path, "run", *options], cwd=gpuwhy.folder) as launcher:
        try:
            wait_until(gpuwhy, lambda r: "gpu-shared" in r.notices or counted(2)(r), launcher)
        finally:
            (gpuwhy.folder / "stop").touch()
    rec = Recording(gpuwhy)
    assert list(rec.notices) == (["gpu-shared"] if other_gpu == 0 else [])
    assert bool(rec.rows("SELECT * FROM windows WHERE kind = 'probe'")) == (other_gpu == 1)


def test_denied_counters_are_reported_once(gpuwhy, monkeypatch):
    monkeypatch.setenv("FAKE_COUNTERS", "denied")
    rec = probe(
        gpuwhy, lambda rec: "counters-denied" in rec.notices, launches("k us=3000") + "sync"
    )
    assert rec.column("SELECT code FROM notices") == ["counters-denied"]
    assert "NVreg_RestrictProfilingToAdminUsers" in rec.notices["counters-denied"]
    assert rec.methods == [("k", "static")]


def test_busy_counters_leave_the_timeline_whole(gpuwhy, monkeypatch):
    monkeypatch.setenv("FAKE_COUNTERS", "busy")
    rec = probe(gpuwhy, lambda rec: "counters-busy" in rec.notices, launches("k us=3000") + "sync")
    assert rec.column("SELECT code FROM notices") == ["counters-busy"]


def test_counters_are_left_to_the_recorded_process_that_has_them(gpuwhy, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with open(tmp_path / f"gpuwhy-{os.geteuid()}.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        step = launches("k us=3000") + "sync"
        rec = probe(gpuwhy, lambda rec: "counters-busy" in rec.notices, step)
    assert rec.measured(INSTRUCTIONS) == []
    assert rec.rows("SELECT * FROM stalls") == []


def test_probes_stop_when_their_time_is_spent(gpuwhy):
    step = launches("k us=3000") + "sync"
    rec = probe(gpuwhy, lambda rec: "probe-budget" in rec.notices, step, "--probe-budget", "0.001")
    assert list(rec.notices) == ["probe-budget"]
    assert rec.methods == [("k", "sampling")]


def test_a_short_run_is_not_disturbed(gpuwhy):
    rec = record(gpuwhy, "repeat 3 { launch k us=1000 }; sync", probe="auto")
    assert rec.rows("SELECT * FROM windows WHERE kind = 'probe'") == []
    assert rec.methods == [("k", "static")]


def test_launches_cost_no_callback_once_the_probes_are_over(gpuwhy):
    program = f"""
import ctypes, time, cuda
made = ctypes.CDLL("{CUPTI}").fake_call_callbacks
def callbacks_for(launches):
    before = made()
    for _ in range(launches):
        cuda.launch(3000)
    count = made() - before
    cuda.sync()
    return count
print(callbacks_for(10))
deadline = time.monotonic() + 40
while (count := callbacks_for(10)) > 0 and time.monotonic() < deadline:
    pass
print(count)
"""
    env = FAKE | {"PYTHONPATH": str(PROGRAMS)}
    options = ("-o", "rec", "--stacks", "off", "--cupti", CUPTI)
    assert gpuwhy("run", *options, "--", PYTHON, "-c", program, env=env).stdout.split() == [
        "20",
        "0",
    ]
    assert Recording(gpuwhy).rows("SELECT * FROM windows WHERE kind = 'probe'")
