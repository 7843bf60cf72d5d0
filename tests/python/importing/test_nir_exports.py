"""Files that real exporters wrote, against what their tools computed."""

import json
import math
import warnings
from pathlib import Path

import h5py
import nir
import numpy as np
import pytest

import bitspike as bs
from nir_graphs import run
from reference import assert_same_bits

FOLDER = Path(__file__).parents[2] / "exports" / "nir"
EXPORTS = sorted(FOLDER.glob("*.nir"))
each_export = pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)


def exported(path, **more):
    with np.load(path.with_suffix(".npz")) as case, warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".* is assumed")
        network = bs.load(path, **json.loads(case["options"].item()) | more)
        return network, case["inputs"], case["outputs"]


@each_export
def test_an_export_gives_the_spikes_of_its_tool(path):
    network, inputs, expected = exported(path)
    assert expected.min() < expected.max()
    # Some end in an integrator. For spikes this is equality.
    np.testing.assert_allclose(run(network, inputs).outputs, expected, rtol=0, atol=1e-4)


@each_export
@pytest.mark.filterwarnings("ignore:this network has no use for weights")
def test_an_export_is_saved_and_comes_back_to_the_same_bits(path, tmp_path):
    network, inputs, _ = exported(path)
    network.save(tmp_path / "again.nir")
    again = bs.load(tmp_path / "again.nir")
    assert (again.names, again.edges) == (network.names, network.edges)
    for design in (bs.Float(), bs.Fixed(8), bs.Stochastic(32, weights=bs.Philox(3))):
        found, expected = (bs.Simulator(each, design, inputs, "cpu") for each in (again, network))
        assert_same_bits(found.run(inputs).outputs, expected.run(inputs).outputs)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("for_*.nir")), ids=lambda path: path.stem)
def test_a_file_for_a_tool_is_still_the_one_that_the_tool_ran(path, tmp_path):
    def contents(path):
        with h5py.File(path) as file:
            return nir.serialization.hdf2dict(file["node"])

    with warnings.catch_warnings(action="error"):
        bs.load(path).save(tmp_path / "again.nir", preset=path.stem.split("_")[1])
    np.testing.assert_equal(contents(tmp_path / "again.nir"), contents(path))


@pytest.mark.parametrize(
    ("name", "step", "other"),
    [
        ("snntorch_leaky", 1e-4, 1e-5),
        ("sinabs_lif", 1, 1e-4),
        ("spikingjelly_lif", 1e-4, 1e-5),
        ("spikingjelly_reset_other_step", 2e-3, 1e-4),
        ("rockpool_lif", 1e-3, 1e-4),
        ("rockpool_synapse", 1 / 300, 1e-3),
        ("norse_main_leak", 1e-3, 1e-6),
    ],
)
def test_the_step_of_the_tool_is_taken_and_another_is_warned_of(name, step, other):
    network, inputs, expected = exported(FOLDER / f"{name}.nir", dt=step)
    np.testing.assert_allclose(run(network, inputs).outputs, expected, rtol=0, atol=1e-4)
    with pytest.warns(UserWarning, match=f"dt={other:g}.*") as caught:
        bs.load(FOLDER / f"{name}.nir", preset=name.split("_")[0], dt=other)
    assert [each.filename for each in caught] == [__file__]
    assert f"{step:g}" in str(caught[0].message)


@pytest.mark.parametrize(
    ("name", "assumed", "confirmation"),
    [
        ("norse_lif", "dt=0.001", {"dt": 1e-3}),
        ("norse_leak", "dt=1e-06", {"dt": 1e-6}),
        ("spikingjelly_reset", "dt=0.0001", {"dt": 1e-4}),
        ("sinabs_iaf", "minus the threshold", {"v_floor": -math.inf}),
    ],
)
def test_what_a_file_does_not_show_is_not_assumed_in_silence(name, assumed, confirmation):
    path, preset = FOLDER / f"{name}.nir", name.split("_")[0]
    with pytest.warns(UserWarning, match=f"{assumed} is assumed"):
        bs.load(path, preset=preset)
    with warnings.catch_warnings(action="error"):
        bs.load(path, preset=preset, **confirmation)


def test_a_file_of_rockpool_asks_for_its_preset():
    with pytest.warns(UserWarning, match="preset='rockpool'"):
        bs.load(FOLDER / "rockpool_lif.nir", dt=1e-3, reset="subtract")


@pytest.mark.parametrize(
    ("tool", "options", "steps"),
    [
        ("norse", {"dt": 1e-4, "reset": "value"}, [460, 510, 710, 760]),
        ("rockpool", {"dt": 1e-4, "reset": "value"}, [460, 520, 720, 780]),
        ("rockpool", {"preset": "rockpool"}, [450, 500, 710, 760]),
    ],
)
def test_one_lif_neuron_spikes_at_the_published_steps(outside_data, device, tool, options, steps):
    inputs = np.loadtxt(outside_data / "nir" / "lif_norse.csv", delimiter=",")[None, :, :1]
    network = bs.load(outside_data / "nir" / f"lif_{tool}.nir", **options)
    assert np.flatnonzero(run(network, inputs, device).outputs).tolist() == steps


def test_its_voltage_is_that_of_norse(outside_data):
    table = np.loadtxt(outside_data / "nir" / "lif_norse.csv", delimiter=",")
    network = bs.load(outside_data / "nir" / "lif_norse.nir", dt=1e-4, reset="value")
    voltage = run(network, table[None, :, :1], record={"1": ["voltage"]}).records["1"].voltage
    np.testing.assert_allclose(voltage.ravel(), table[:, 1], atol=1e-6)


@pytest.mark.parametrize("options", [{"dt": 1e-4}, {"preset": "snntorch", "refractory": 0}])
def test_the_braille_network_has_the_raster_of_snntorch(outside_data, device, options):
    folder = outside_data / "nir"
    network = bs.load(folder / "braille_noDelay_bias_zero.nir", reset="value", **options)
    assert network.delayed_edges == [("lif1.lif", "lif1.w_rec")]
    result = run(network, np.load(folder / "braille_input.npy")[None], device, record=["lif1.lif"])
    expected = np.load(folder / "snntorch_activity_noDelay_bias_zero.npy")
    assert expected.size == 9728
    np.testing.assert_array_equal(result.records["lif1.lif"].output[0], expected)


@pytest.mark.parametrize("options", [{}, {"dt": 1e-4, "reset": "value"}])
def test_the_broken_export_is_refused_with_the_missing_name(outside_data, options):
    with pytest.raises(ValueError, match="needs a node named 'lif' in 'lif1'"):
        bs.load(outside_data / "nir" / "braille_noDelay_bias_zero_subgraph.nir", **options)
