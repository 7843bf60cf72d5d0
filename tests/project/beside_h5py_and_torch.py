"""For an installed wheel: import in the order of the arguments, and use them all together."""

import importlib
import sys
from pathlib import Path

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
bs, h5py, torch = modules["bitspike"], modules["h5py"], modules["torch"]

assert (Path(bs.__file__).parent / "notices" / "HDF5.txt").exists(), (
    f"{bs.__file__} is another build"
)
net, images, _ = bs.load_demo()
sim = bs.Simulator(net, bs.Stochastic(64), images[:16])
result = sim.run(torch.tensor(images[:4]), trace="beside.h5")
with h5py.File("beside.h5") as file:
    assert (file["outputs"][()] == result.outputs).all() and bs.verify("beside.h5").ok

# Each has a C++ library of its own, which formats these numbers and throws.
for refused in lambda: torch.ones(2) @ torch.ones(3), lambda: sim.run(images[:1, :, :3]):
    try:
        refused()
    except (RuntimeError, ValueError) as error:
        assert "3" in str(error), error
    else:
        raise AssertionError("a wrong shape was taken")

for trace in sorted((Path(__file__).parents[1] / "golden").glob("released_*.h5")):
    assert bs.verify(trace, "cpu", progress=False).ok, trace
