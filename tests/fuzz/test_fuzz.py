from dataclasses import replace

import pytest

from benchmarks.fuzz.__main__ import main
from benchmarks.fuzz.campaign import make_input
from benchmarks.fuzz.sandbox import Caps, Sandbox
from benchmarks.fuzz.targets import TARGETS, Target, shares
from tests.fuzz import faults


def test_a_few_hundred_inputs_give_no_finding(tmp_path, capsys):
    status = main(["--inputs", "400", "--findings", str(tmp_path)])
    said = capsys.readouterr()
    assert status == 0, said.err
    assert "| all | 400 |" in said.out


def test_an_input_depends_on_its_seed_and_number_alone():
    for target in TARGETS.values():
        first, other, again = ([make_input(target, seed, number) for number in range(20)] for seed in (0, 1, 0))
        assert first == again != other


def test_a_full_run_gives_each_target_2000_inputs_or_more():
    counts = shares(list(TARGETS.values()), 100_000).values()
    assert sum(counts) == 100_000
    assert min(counts) >= 2000


@pytest.mark.parametrize(
    ("fault", "caps", "kind"),
    [
        ("refusal", Caps(), "refused"),
        ("exception", Caps(), "traceback"),
        ("status 1", Caps(), "traceback"),
        ("abort", Caps(), "crash"),
        ("loop", Caps(cpu_seconds=0.3), "hang"),
        ("sleep", Caps(wall_seconds=0.5), "hang"),
        ("brief hoard", Caps(megabytes=350), "memory"),
        ("endless hoard", Caps(megabytes=350), "memory"),
    ],
)
def test_each_fault_is_caught_and_the_next_input_is_read(project, fault, caps, kind):
    with Sandbox(caps) as sandbox:
        assert sandbox.run(faults.read, project.write("fault", fault).parent).kind == kind
        sandbox.caps = replace(caps, wall_seconds=60)
        assert sandbox.run(faults.read, project.write("fault", "none").parent).kind == "read"


def test_a_finding_fails_the_run_and_can_be_replayed(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(TARGETS, "faulty", Target("faulty", 1, lambda _: {"fault": b"exception"}, faults.read))
    assert main(["--inputs", "1", "--target", "faulty", "--seed", "7", "--findings", str(tmp_path)]) == 1
    assert f"--replay {tmp_path}/faulty.7.0" in capsys.readouterr().err
    assert main(["--replay", f"{tmp_path}/faulty.7.0"]) == 1
    assert "KeyError: 'oops'" in capsys.readouterr().out
