"""Each way of writing a file. As a script, one of them, in a process that dies at a given byte."""

import resource
import signal
import sys
from pathlib import Path

import numpy as np

import bitspike as bs
from bitspike._cli.main import main

STEPS = np.random.default_rng(1).random((9, 4, 20), np.float32)
NETWORK = bs.Network([bs.DenseLayer(STEPS.reshape(-1, 20)), bs.LifLayer(0.5, None)], 20)


def run(**options):
    return bs.Simulator(NETWORK, bs.Float(), device="cpu").run(STEPS, **options)


def prepare(folder):
    """What the command line reads. Returns the empty folder to write to."""
    NETWORK.save(folder / "model.h5")
    np.save(folder / "steps.npy", STEPS)
    (folder / "mes données").mkdir()
    return folder / "mes données"


def command(option, path):
    sources = [str(path.parents[1] / name) for name in ("model.h5", "steps.npy")]
    if status := main(["run", *sources, "--device", "cpu", option, str(path)]):
        raise OSError(f"exit status {status}")


WRITERS = {
    "model é.h5": NETWORK.save,
    "graph é.nir": NETWORK.save,
    "state é.h5": lambda path: run().state.save(path),
    "trace é.h5": lambda path: run(record=NETWORK.names, trace=path),
    "command's trace é.h5": lambda path: command("--trace", path),
    "outputs é.npy": lambda path: command("--outputs", path),
}

if __name__ == "__main__":
    target, limit = Path(sys.argv[1]), int(sys.argv[2])
    sys.dont_write_bytecode = True
    # Like SIGKILL, this signal then ends the process on the spot, but at a known byte.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    WRITERS[target.name](target)
