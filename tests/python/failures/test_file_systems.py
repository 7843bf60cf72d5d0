"""Files where locks fail, and where writing is not allowed."""

import ctypes
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import bitspike as bs
import writers
from bitspike._cli.main import main
from sweep_support import save_files, watch_runs

FAILING_FLOCK = """
#include <errno.h>
int flock(int file, int operation) { errno = CODE; return -1; }
"""

WITHOUT_LOCKS = """
import fcntl, pathlib, sys, h5py, pytest, bitspike as bs, writers
from bitspike._cli.main import main
with pytest.raises(OSError):
    fcntl.flock(sys.stdout, fcntl.LOCK_SH)
folder = writers.prepare(pathlib.Path())
for name, write in writers.WRITERS.items():
    write(folder / name)
assert bs.verify(folder / "trace é.h5", "cpu").ok
assert bs.State.load(folder / "state é.h5") == writers.run().state
assert bs.load(folder / "graph é.nir").names == bs.load(folder / "model é.h5").names
with h5py.File("data.h5", "w", locking=False) as file:
    file["x"] = writers.STEPS
assert main("run model.h5 data.h5 --device cpu --trace run.h5".split()) == 0
assert main("show run.h5".split()) == 0
"""


@pytest.mark.parametrize("code", ["524", "ENOLCK"])
def test_a_file_system_without_locks(tmp_path, code):
    shim = tmp_path / "shim.so"
    compiler = ["cc", "-shared", "-fPIC", f"-DCODE={code}", "-xc", "-", "-o", shim]
    subprocess.run(compiler, input=FAILING_FLOCK, text=True, check=True)
    environment = {k: v for k, v in os.environ.items() if k != "HDF5_USE_FILE_LOCKING"}
    environment |= {"LD_PRELOAD": str(shim), "PYTHONPATH": os.pathsep.join(sys.path)}
    child = subprocess.run(
        [sys.executable, "-c", WITHOUT_LOCKS],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stderr


@contextmanager
def bound_by_modes():
    """Even as root: this thread does without its capabilities for a while."""
    libc = ctypes.CDLL(None)
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective, sets[0] = sets[0], 0
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)


@pytest.mark.parametrize("name", writers.WRITERS)
def test_a_read_only_file_is_not_replaced(tmp_path, capsys, name):
    target = writers.prepare(tmp_path) / name
    target.write_bytes(b"old")
    target.chmod(0o444)
    with pytest.raises(OSError) as raised:
        writers.WRITERS[name](target)
    assert f"cannot write '{target}': it is read-only" in f"{raised.value}{capsys.readouterr().err}"
    assert (target.read_bytes(), list(target.parent.iterdir())) == (b"old", [target])


def test_read_only_vectors_and_waveforms_are_not_replaced(tmp_path):
    writers.run(trace=(trace := tmp_path / "run.h5"))
    files = bs.hardware.write_vectors(trace, "lif1", tmp_path, samples=0)
    files[1].chmod(0o444)
    before = [file.read_bytes() for file in files]
    with pytest.raises(OSError, match="it is read-only"):
        bs.hardware.write_vectors(trace, "lif1", tmp_path, signals="samples")
    with pytest.raises(OSError, match="it is read-only"):
        bs.hardware.write_vcd(trace, "lif1", files[1])
    assert [file.read_bytes() for file in files] == before


def test_a_trace_that_cannot_be_written_is_refused_before_the_run(tmp_path):
    network = bs.Network([bs.DenseLayer([[1.0]])], 1)
    simulator = bs.Simulator(network, bs.Fixed(8), ranges={"dense1": 1}, device="cpu")
    (tmp_path / "kept.h5").touch(0o444)
    (tmp_path / "closed").mkdir(0o555)
    for name in ("kept.h5", "closed/new.h5"):
        # The run itself would end in a ValueError.
        with bound_by_modes(), pytest.raises(OSError, match=f"cannot write .*{name}"):
            simulator.run([[np.nan]], trace=tmp_path / name)


@pytest.mark.parametrize(
    "line",
    [
        "run model.h5 data.npz --outputs closed/out.npy",
        "run model.h5 data.npz --trace closed/run.h5",
        "{sweep} --table closed/table.csv",
        "{sweep} --store closed/blocks",
        "show run.h5 --plots closed",
        "show run.h5 --plots closed/plots",
    ],
)
def test_a_read_only_folder_is_refused_before_any_work(tmp_path, monkeypatch, capsys, line):
    monkeypatch.chdir(tmp_path)
    line = line.format(sweep=save_files('[design]\narithmetic = "float"'))
    writers.run(trace="run.h5")
    Path("closed").mkdir(0o555)
    runs = watch_runs(monkeypatch)
    with bound_by_modes():
        status = main(line.split())
    out, err = capsys.readouterr()
    assert (status, out, runs) == (2, "", [])
    assert "'closed" in err and "Permission denied" in err
