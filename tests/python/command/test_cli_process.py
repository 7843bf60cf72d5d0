"""The command as a process: its signals, its memory and its ports."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import bitspike as bs
from bitspike._cli.local_cluster import local_client

COMMAND = [sys.executable, "-m", "bitspike"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tracing(*starter):
    """A run that would take hours, once it has begun its trace."""
    bs.Network([bs.DenseLayer(np.ones((512, 1)))], 1).save("model.h5")
    np.save("x.npy", np.full((100_000, 1), 0.3))
    line = "run model.h5 x.npy --length 1048576 --streaming --device cpu:scalar --trace run.h5"
    child = subprocess.Popen(
        [*starter, *COMMAND, *line.split()],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    while child.poll() is None and not list(Path().glob("*.part")):
        time.sleep(0.01)
    return child


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_unfinished_trace(number):
    with tracing() as child:
        child.send_signal(number)
    assert child.returncode == 130
    assert {path.name for path in Path().iterdir()} == {"model.h5", "x.npy"}


def test_under_nohup_a_hangup_is_still_ignored():
    with tracing("nohup") as child:
        status = Path(f"/proc/{child.pid}/status").read_text()
        child.terminate()
    assert int(status.partition("SigIgn:")[2].split()[0], 16) >> signal.SIGHUP - 1 & 1


PEAK = """
import sys
from bitspike._cli.main import main
assert main(sys.argv[1:]) == 0
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.parametrize(
    "line",
    [
        "run model.h5 x.npz --bits 8",
        "run model.h5 x.npz --trace run.h5",
        "sweep model.h5 x.npz designs.toml",
    ],
)
def test_memory_does_not_grow_with_the_steps_times_the_samples(rng, line):
    layers = [bs.DenseLayer(rng.normal(size=(2, 800))), bs.LifLayer()]
    bs.Network(layers, 800).save("model.h5")
    np.savez("x.npz", x=np.ones((400, 800), np.float32), y=np.zeros(400))
    Path("designs.toml").write_text('[design]\narithmetic = "fixed"')

    def megabytes(steps):
        options = f"{line} --labels x.npz --device cpu --threads 2 --steps {steps}".split()
        out = subprocess.check_output([sys.executable, "-c", PEAK, *options])
        return int(out.split()[-1]) / 1000

    # All the steps are 320 MB.
    assert megabytes(250) - megabytes(1) < 100


def test_the_local_cluster_listens_on_loopback_alone():
    with local_client(1):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in processes for each in process.net_connections()]
    listening = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    # The scheduler and the worker have two each, and the nanny one.
    assert len(listening) >= 5
    assert set(listening) == {"127.0.0.1"}
