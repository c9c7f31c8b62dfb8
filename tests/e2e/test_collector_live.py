"""--probe auto. Each program runs until its recording holds what the test waits for."""

import fcntl
import os

import pytest
from fake_cuda import needs_fake_cuda, record, record_until

pytestmark = needs_fake_cuda

INSTRUCTIONS = "smsp__inst_executed.sum"
COUNTED = "smsp__sass_inst_executed.sum"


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
    return lambda rec: len(rec.measured(COUNTED)) >= kernels


def test_hot_kernels_are_probed_on_their_own_launches(gpuwhy):
    step = launches(
        "gemm us=3000 grid=2", "cold us=5", "gemm us=2000 grid=4", "ncclAllReduce us=4000"
    )
    rec = probe(gpuwhy, counted(2), step + "sync", "--pm-sampling", "--pm-interval", "5000")
    assert rec.methods == 2 * [("gemm", "pass_per_launch")]
    assert rec.measured(INSTRUCTIONS) == [("gemm", 2, 160), ("gemm", 4, 320)]
    assert rec.measured(COUNTED) == rec.measured(INSTRUCTIONS)
    assert rec.explain()["kernels"][1]["stalls"] == {"long_scoreboard": 0.75, "selected": 0.25}
    assert rec.notices == {}
    # A second of the run is left undisturbed.
    [(open_ns,)] = rec.rows("SELECT start_ns FROM windows WHERE kind = 'probe'")
    assert open_ns - rec.column("SELECT min(start_ns) FROM work")[0] >= 1e9


def test_every_pass_counts_the_same_layer(gpuwhy):
    step = launches("a us=1", "conv us=3000", "b us=1", "conv us=1000", "c us=1", "conv us=2000")
    rec = probe(gpuwhy, counted(1), step + "sync")
    [(name, _, duration_ns)] = rec.measured("gpu__time_duration.sum")
    assert name == "conv"
    assert duration_ns in (1e6, 2e6, 3e6)


def test_named_kernels_are_probed_however_small(gpuwhy):
    step = f"range late {{ {launches('tiny us=2')} }}; {launches('tiny us=3', 'big us=3000')} sync"
    rec = probe(gpuwhy, counted(1), step, "--kernels", "tiny", "--probe-range", "late")
    assert rec.measured("gpu__time_duration.sum") == [("tiny", 1056, 2000)]


def test_kernels_in_graphs_get_samples(gpuwhy):
    step = f"graph g {{ {launches('first us=2000', 'second us=1000')} }}; sync"
    rec = probe(gpuwhy, lambda rec: len(rec.methods) == 2, step, before="stream s")
    assert rec.methods == [("first", "sampling"), ("second", "sampling")]
    first, second = rec.column(
        """SELECT sum(samples) FROM stalls JOIN instructions ON instructions.id = instruction_id
           GROUP BY measurement_id ORDER BY 1 DESC"""
    )
    assert first == 2 * second
    assert rec.notices == {}


@pytest.mark.parametrize(
    "before",
    [
        f"repeat 700 {{ {launches('k us=2000', 'j us=2000')} sync }}",  # Long enough for a round.
        f"repeat 8 {{ {launches('k us=100000')} }}",
        f"graph slow {{ {launches('k us=700000')} }}; sync",
    ],
    ids=["a round", "a long queue", "a long graph"],
)
def test_a_graph_gets_samples_after(gpuwhy, before):
    step = f"graph g {{ {launches('late us=20000')} }}; sync"

    def ends(rec):
        return ("late", "sampling") in rec.methods or "graph-not-sampled" in rec.notices

    assert ("late", "sampling") in probe(gpuwhy, ends, step, before=f"stream s; {before}").methods


def test_a_graph_that_runs_once_is_not_under_probes(gpuwhy):
    rec = record(gpuwhy, "stream s; graph g { launch k us=20000 }; sync", probe="auto")
    assert rec.rows("SELECT * FROM windows") == []


def test_a_graph_that_gives_no_samples_is_named(gpuwhy):
    step = f"graph g {{ {launches('never_sampled us=2000')} }}; sync"
    rec = probe(gpuwhy, lambda rec: "graph-not-sampled" in rec.notices, step, before="stream s")
    assert "--probe all" in rec.notices["graph-not-sampled"]


def test_a_kernel_that_waits_for_another_is_left_alone(gpuwhy):
    step = f"""stream a; {launches("waiter us=3000 waits=flag")} stream b; set flag; sync
               memset 4 to=flag; {launches("plain us=3000")} sync"""
    rec = probe(gpuwhy, counted(1), step)
    assert rec.notices["kernel-waits"].startswith("waiter ")
    assert rec.measured(INSTRUCTIONS) == [("plain", 1056, 84480)]


def test_a_gpu_that_is_never_idle_is_not_waited_for_at_every_launch(gpuwhy):
    # Each kernel runs until the next has been launched.
    def hand_over(own, other):
        return (
            f"stream {own}; memset 4 to={own}; launch k us=1000 waits={own}; set {other}; sleep 1;"
        )

    script = f"repeat 1500 {{ {hand_over('a', 'b')} {hand_over('b', 'a')} }}; set b; sync"
    rec = record(gpuwhy, script, "--probe-budget", "0.001", probe="auto")
    assert rec.kernels == {"k": 3000}


def test_tracing_is_never_switched_off_during_a_flush(gpuwhy, monkeypatch):
    monkeypatch.setenv("FAKE_SLOW_FLUSH", "1")
    rec = probe(gpuwhy, counted(3), launches("a us=40000", "b us=40000", "c us=40000") + "sync")
    assert rec.notices == {}


def test_a_hung_flush_is_waited_for_only_once(gpuwhy, monkeypatch):
    # Each wait takes 2 s of the budget, which five of them would spend.
    monkeypatch.setenv("FAKE_HUNG_FLUSH", "1")
    step = "".join(launches(f"{name} us=3000") + "sync; sleep 50; " for name in "abc")
    assert probe(gpuwhy, counted(3), step, "--kernels", ".", "--probe-budget", "5").notices == {}


def test_a_probe_that_is_stuck_says_where_and_allows_for_a_long_kernel(gpuwhy, monkeypatch, capfd):
    monkeypatch.setenv("FAKE_STUCK_UNTIL_FILE", "stop")
    step = launches("k us=25000", "left_out us=10") + "sync"
    rec = probe(gpuwhy, lambda rec: "probe-stuck" in rec.notices, step, "--kernels", "^k")
    text = rec.notices["probe-stuck"]
    # 15 s, and a hundred times the kernel's 25 ms.
    assert text.startswith("The probes stood still for 17 s in cuptiProfilerEndPass. ")
    assert "The last kernel under them was k. " in text
    assert f"gpuwhy: {text}\n" in capfd.readouterr().err


def test_several_threads_go_on_meanwhile(gpuwhy):
    step = f"threads 3 {{ repeat 4 {{ {launches('a us=500', 'b us=500')} }}; sync }}"
    rec = probe(gpuwhy, counted(2), step)
    assert rec.measured(INSTRUCTIONS) == [("a", 1056, 84480), ("b", 1056, 84480)]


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


def test_a_graph_may_wait_for_a_later_launch(gpuwhy):
    before = f"stream a; graph g {{ {launches('waiter us=10 waits=flag')} }}; stream b; set flag"
    rec = probe(gpuwhy, counted(1), launches("k us=3000") + "sync", before=before)
    assert rec.measured(INSTRUCTIONS) == [("k", 1056, 84480)]


def test_probes_stop_when_their_time_is_spent(gpuwhy):
    step = launches("k us=3000") + "sync"
    rec = probe(gpuwhy, lambda rec: "probe-budget" in rec.notices, step, "--probe-budget", "0.001")
    assert list(rec.notices) == ["probe-budget"]
    assert rec.methods == [("k", "sampling")]


def test_a_short_run_is_not_disturbed(gpuwhy):
    rec = record(gpuwhy, "repeat 3 { launch k us=1000 }; sync", probe="auto")
    assert rec.rows("SELECT * FROM windows") == []
    assert rec.methods == [("k", "static")]
