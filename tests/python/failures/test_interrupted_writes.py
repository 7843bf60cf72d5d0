"""A kill or a full disk while a file is replaced leaves the old one."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import bitspike as bs
import writers
from limits import room_on_disk
from reference import assert_same_bits

ENDLESS_TRACE = """
import sys, numpy as np, bitspike as bs
network = bs.Network([bs.DenseLayer(np.ones((512, 1)))], 1)
design = bs.Stochastic(2**20, inputs=bs.Philox(1))
simulator = bs.Simulator(network, design, ranges=dict(dense1=1), device="cpu:scalar")
simulator.run(np.full((100_000, 1), 0.3), trace=sys.argv[1])
"""


@pytest.fixture(params=writers.WRITERS)
def target(request, tmp_path):
    path = writers.prepare(tmp_path) / request.param
    write(path)
    return path


def write(path):
    writers.WRITERS[path.name](path)


def leftovers(path):
    return [each for each in path.parent.iterdir() if each != path]


def test_what_was_written_can_be_read_under_a_name_with_spaces_and_accents(target):
    expected = writers.run()
    if "state" in target.name:
        assert bs.State.load(target) == expected.state
    elif "outputs" in target.name:
        assert_same_bits(np.load(target), expected.outputs)
    else:
        loaded = bs.Simulator(bs.load(target), bs.Float(), device="cpu")
        assert_same_bits(loaded.run(writers.STEPS).outputs, expected.outputs)
        assert "trace" not in target.name or bs.verify(target, "cpu").ok
    assert leftovers(target) == []


def test_a_full_disk_is_named_and_the_next_write_works(target, capsys):
    size = target.stat().st_size
    target.write_bytes(b"old")
    for room in [*range(0, size, size // 12), size - 1]:
        with pytest.raises(OSError) as raised, room_on_disk(room):
            write(target)
        message = f"{raised.value} {capsys.readouterr().err}"
        assert f"cannot write '{target}': File too large" in message
        assert (target.read_bytes(), leftovers(target)) == (b"old", [])
    write(target)
    assert target.stat().st_size == size


def test_a_death_in_the_middle_leaves_the_old_file_and_a_part(target):
    old = target.read_bytes()
    child = subprocess.run([sys.executable, writers.__file__, target, str(len(old) // 2)])
    assert (child.returncode, target.read_bytes()) == (-signal.SIGXFSZ, old)
    assert [each.match("bitspike-*.part") for each in leftovers(target)] == [True]


def test_a_killed_run_leaves_the_old_trace(tmp_path):
    trace = tmp_path / "run.h5"
    writers.run(trace=trace)
    old = trace.read_bytes()
    with subprocess.Popen([sys.executable, "-c", ENDLESS_TRACE, trace]) as child:
        while child.poll() is None and not leftovers(trace):
            time.sleep(0.01)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    assert (trace.read_bytes(), len(leftovers(trace))) == (old, 1)
    writers.run(trace=trace)
    assert bs.verify(trace, "cpu").ok


def test_a_replaced_file_keeps_its_permissions_and_its_links(target):
    real = target.rename(target.with_name("real"))
    real.write_bytes(b"old")
    real.chmod(0o600)
    target.symlink_to(real)
    write(target)
    assert target.is_symlink()
    assert real.read_bytes() != b"old"
    assert real.stat().st_mode & 0o777 == 0o600
