import struct
import sys

import h5py
import nir
import numpy as np
import pytest

import bitspike as bs
from nir_graphs import graph, lif, load

USUAL = {"dt": 1, "reset": "value"}


@pytest.fixture
def path(tmp_path):
    nir.write(tmp_path / "a.nir", graph({"fc": nir.Linear(np.eye(3)), "lif": lif(3)}, [3]))
    return tmp_path / "a.nir"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, r"neither the step nor the reset rule, so it needs dt and reset\. A preset"),
        ({"dt": 1}, r"needs reset\."),
        ({"reset": "value"}, r"needs dt\."),
        (USUAL | {"v_reset": {"fc": 1}}, r"v_reset is given for \['fc'\], but only \['lif'\]"),
        (USUAL | {"v_reset": [1, 2]}, r"'lif'.*v_reset has shape \(2,\)"),
        (USUAL | {"tau_syn": 0.5}, "'lif'.*tau_syn must be at least dt"),
        (USUAL | {"dt": 0}, "dt must be positive"),
        (USUAL | {"dt": np.nan}, "dt must be positive"),
        (USUAL | {"dt": 3}, "'lif'.*tau must be at least dt"),
        ({"dt": 3, "preset": "snntorch"}, "'lif'.*tau must be at least dt"),
        ({"preset": "sinabs", "tau_syn": -1}, "'lif'.*tau_syn must be"),
        (USUAL | {"reset": "zero"}, "reset must be.*subtract"),
        (USUAL | {"preset": "brian"}, "preset must be.*snntorch"),
        (USUAL | {"refractory": 1.5}, "whole number of steps"),
    ],
)
def test_options_are_checked(path, options, cause):
    with pytest.raises(ValueError, match=cause):
        bs.load(path, **options)


def test_an_option_that_no_node_takes_is_warned_of(tmp_path):
    with pytest.warns(UserWarning, match="none of its nodes has a use for dt, reset$"):
        load(tmp_path, {"fc": nir.Linear(np.eye(2))}, [2], **USUAL)


def test_a_reset_that_norse_lost_is_asked_for(tmp_path):
    with pytest.warns(UserWarning, match="'n' resets to 0, above its threshold"):
        load(tmp_path, {"n": lif(2, v_threshold=-50.0)}, [2], dt=1, preset="norse")


@pytest.mark.parametrize("name", ["model.h5", "model.onnx"])
def test_other_formats_take_no_options(name):
    with pytest.raises(ValueError, match=r"only a \.nir file takes dt, reset"):
        bs.load(name, **USUAL)


def conv(**changes):
    fields = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1, "bias": np.zeros(1)} | changes
    return nir.Conv2d((4, 4), np.ones((1, 2, 3, 3)), **fields)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (nir.Linear(np.ones((2, 8))), r"takes shape \(8,\), but its input has shape \(2, 4, 4\)"),
        (nir.Linear(np.full((2, 32), np.nan)), "finite"),
        (lif((2, 2, 2)), r"has shape \(2, 2, 2\), but its input"),
        (lif((2, 4, 4), tau=-5.0), "tau must be at least dt"),
        (lif((2, 4, 4), tau=np.nan), "tau must be at least dt"),
        (nir.Delay(np.full((2, 4, 4), 1.5)), "whole number of steps of 1.0, not 1.5"),
        (nir.Delay(np.full((2, 4, 4), -1.0)), "steps must be"),
        (conv(padding="same", stride=2), "'same' needs a stride of 1"),
        (conv(stride=np.array([1, 1, 1])), "stride must be one number or 2"),
        (conv(stride=np.array([1.5, 1])), "stride must be whole"),
        (nir.Flatten(np.array([2, 4, 4, 1]), 0, 3), r"joins axes 0 to 3 of shape \(2, 4, 4\)"),
        (nir.Conv1d(4, np.ones((1, 2, 3)), 1, 0, 1, 1, np.zeros(1)), "take 2 channels"),
    ],
)
def test_a_node_is_refused_by_name(tmp_path, node, cause):
    with pytest.raises(ValueError, match=f"graph.nir': node 'bad' .*{cause}"):
        load(tmp_path, {"bad": node}, [2, 4, 4], **USUAL)


def test_a_reset_value_is_not_dropped_for_a_subtraction(tmp_path):
    with pytest.raises(ValueError, match=r"'lif'.*v_reset"):
        load(tmp_path, {"lif": lif(2, v_reset=0.5)}, [2], dt=1, reset="subtract")


@pytest.mark.parametrize(
    ("edges", "cause"),
    [
        ("input>a a>c", "needs a node named 'c'"),
        ("input>a b>a a>output", "no path leads from its input to 'b'"),
        ("input>a", "no path leads from its input to 'output'"),
        ("input>a a>output a>output", "from 'a' to 'output' is given twice"),
        ("input>a a>input a>output", "leads into its input"),
        ("input>a a>b b>output input>output", "the inputs of 'output' add"),
        ("input>a a>a a>output", "loop"),
    ],
)
def test_bad_wiring_is_named(tmp_path, edges, cause):
    nodes = {"a": nir.Linear(np.eye(2)), "b": nir.Linear(np.ones((3, 2)))}
    with pytest.raises(ValueError, match=cause):
        load(tmp_path, nodes, [2], [tuple(edge.split(">")) for edge in edges.split()])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"nodes/fc/type": "Attention", "nodes/lif/type": "AdEx"},
            r"2 of its nodes cannot be run:\n  'fc' \(Attention\).*\n  'lif' \(AdEx\)",
        ),
        ({"nodes/lif/t_ref": 2}, "'lif'.*not supported: t_ref"),
        ({"nodes/lif/tau": None}, "'lif'.*lacks the field 'tau'"),
        ({"nodes/lif/tau": "slow"}, "'lif'.*tau must be real numbers"),
        ({"nodes/lif/type": None}, "'lif'.*no type"),
        ({"nodes/lif/type": "Output"}, "one output, but there are 'lif', 'output'"),
        ({"nodes/input/type": "Identity"}, "one input, but there are none"),
        ({"nodes/input/shape": [0]}, r"has shape \(0,\)"),
        ({"metadata/bitspike/names": 5}, r"cannot load '.*a\.nir'"),
        ({"edges": [1, 2]}, "pairs of names"),
        ({"type": "LIF"}, "one LIF node, not a graph"),
        ({"nodes/fc/weight": h5py.ExternalLink("other.h5", "w")}, "weight' keeps its values"),
    ],
)
def test_a_file_that_is_not_as_nir_writes_it(path, changes, cause):
    with h5py.File(path, "r+") as file:
        for name, value in changes.items():
            file["node"].pop(name, None)
            if value is not None:
                file["node"][name] = value
    with pytest.raises(ValueError, match=cause):
        bs.load(path, **USUAL)


@pytest.mark.parametrize("kept", [0, 7, 900, -100])
def test_a_truncated_file(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"a\.nir': it is not a NIR file, or it is truncated"):
        bs.load(path, **USUAL)


@pytest.mark.parametrize("damage", ["empty object", "huge object", "circular free list"])
def test_a_heap_on_which_hdf5_would_loop_is_refused(path, damage):
    data = bytearray(path.read_bytes())
    first_object = data.index(b"GCOL") + 16
    _, block, names = struct.unpack_from("<3Q", data, data.index(b"HEAP") + 8)
    at, numbers = {
        "empty object": (first_object, (0, 0)),
        "huge object": (first_object, (1, 2**64 - 16)),
        "circular free list": (names + block, (block, 16)),
    }[damage]
    struct.pack_into("<2Q", data, at, *numbers)
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r"a\.nir.*the heap of strings at byte \d+ is damaged"):
        bs.load(path, **USUAL)


def test_ctrl_c_while_hdf5_reads_is_not_taken_for_damage(path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("bitspike._support.hdf5.HeapCheckingFile._objects_end", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bs.load(path, **USUAL)


def test_other_files(path):
    bs.Network([bs.ReluLayer()], 2).save(path.with_suffix(".h5"))
    path.with_suffix(".h5").replace(path)
    with pytest.raises(ValueError, match="holds no NIR graph"):
        bs.load(path)
    with pytest.raises(FileNotFoundError, match=r"missing\.nir"):
        bs.load(path.with_stem("missing"))


def test_a_missing_package_is_named_with_its_install_command(path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("bitspike._nir")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "nir", None)
    for use in (bs.load, bs.Network([bs.LifLayer()], 2).save):
        with pytest.raises(ModuleNotFoundError, match="pip install nir"):
            use(path)
