"""doctor and demo, on a made-up machine."""

import pytest
from launching import needs_collector


def examine(gpuwhy, machine, **answers):
    cupti = f"{machine['LD_LIBRARY_PATH']}/libcupti.so"
    env = machine | {f"FAKE_{name.upper()}": str(value) for name, value in answers.items()}
    checks = gpuwhy.json("doctor", "--cupti", cupti, env=env)["checks"]
    assert all(check["remedy"] for check in checks if check["status"] in ("failed", "limited"))
    return {check["name"]: check for check in checks}


@pytest.mark.parametrize(
    ("answers", "name", "status"),
    [
        ({"init": 34}, "driver", "failed"),
        ({"init": 803}, "driver", "failed"),
        ({"driver": 11080}, "driver", "failed"),
        ({"init": 100}, "gpu", "failed"),
        ({"driver": 12040}, "cupti", "failed"),
        ({"init": 100, "cupti": 22}, "cupti", "limited"),
        ({"init": 100}, "cupti", "ok"),
    ],
)
def test_each_fault_is_found(gpuwhy, fake_machine, answers, name, status):
    checks = examine(gpuwhy, fake_machine, **answers)
    assert (checks[name]["status"], checks["self-test"]["status"]) == (status, "skipped")


@needs_collector
def test_the_self_test_is_not_fooled_by_a_driver_that_only_answers_questions(gpuwhy, fake_machine):
    checks = examine(gpuwhy, fake_machine)
    assert checks["driver"]["text"] == "580.1, for CUDA 13.0"
    assert checks["gpu"]["text"] == "Fake GPU (sm_86)"
    assert checks["self-test"]["status"] == "failed"


def test_the_text_gives_the_remedy_and_the_verdict(gpuwhy, fake_machine):
    env = fake_machine | {"FAKE_INIT": "100", "CUDA_VISIBLE_DEVICES": "7"}
    text = gpuwhy("doctor", env=env).stdout
    assert "Unset CUDA_VISIBLE_DEVICES" in text and "cannot record" in text


def test_without_a_gpu_the_demo_explains_its_recording_and_says_so(gpuwhy, fake_machine, tmp_path):
    text = " ".join(gpuwhy("demo", env=fake_machine | {"FAKE_INIT": "100"}).stdout.split())
    assert "bundled recording" in text and "GPU busy" in text
    assert (
        "pageable" in text and "out[x * height + y] =" in text and "check(cudaMemcpy(image" in text
    )
    assert not list(tmp_path.iterdir())
