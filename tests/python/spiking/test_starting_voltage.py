"""Where neurons start, without a state."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import bitspike as bs

ALL = {"decay": 0.5, "v_leak": 0.25, "v_reset": -0.5}


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({"decay": 0.9}, 0),
        ({"v_reset": -0.5}, 0),
        (ALL, 0.25),
        (ALL | {"v_initial": 0}, 0),
        (ALL | {"v_leak": [0.25, 2]}, [0.25, -0.5]),
        (ALL | {"v_leak": 1, "fires": "at"}, -0.5),
        ({"threshold": -50, "v_reset": -65}, -65),
        ({"decay": 0.5, "threshold": None, "v_leak": -65}, -65),
        (ALL | {"preset": "norse"}, 0.25),
        (ALL | {"preset": "norse", "v_leak": 2}, 2),
        ({"v_reset": -0.5, "preset": "norse"}, -0.5),
        (ALL | {"preset": "spikingjelly"}, -0.5),
        (ALL | {"preset": "spikingjelly", "v_initial": 0.75}, 0.75),
        *(
            ({"decay": 0.5, "threshold": threshold, "v_leak": 0.25, "preset": tool}, 0)
            for tool in ("snntorch", "sinabs", "rockpool")
            for threshold in (1, None)
        ),
    ],
)
def test_the_default_and_the_presets(options, start, tmp_path):
    network = bs.Network([bs.LifLayer(**options)], (2,))
    network.save(tmp_path / "model.h5")
    for each in network, bs.load(tmp_path / "model.h5"), pickle.loads(pickle.dumps(network)):
        state = bs.Simulator(each, bs.Float(), device="cpu").run(np.zeros((1, 0, 2))).state
        np.testing.assert_array_equal(state["lif1"]["voltage"][0], start)


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({}, 0.5),
        ({"threshold": 0.3}, -1),
        ({"preset": "norse", "threshold": 0.3}, 0.5),
        ({"preset": "spikingjelly"}, -1),
        ({"v_initial": "v_reset"}, -1),
        ({"v_initial": 0.25}, 0.25),
    ],
)
def test_a_start_that_was_not_given_follows_a_change(options, start, tmp_path):
    made = bs.LifLayer(**ALL | options)
    bs.Network([made], (1,)).save(tmp_path / "model.h5")
    loaded = bs.load(tmp_path / "model.h5").layers["lif1"]
    for layer in made, loaded, pickle.loads(pickle.dumps(made)):
        network = bs.Network([replace(layer, v_leak=0.5, v_reset=-1)], (1,))
        state = bs.Simulator(network, bs.Float(), device="cpu").run(np.zeros((1, 0, 1))).state
        assert state["lif1"]["voltage"].item() == start


@pytest.mark.parametrize("design", [bs.Float(), bs.Fixed(8)], ids=repr)
def test_each_neuron_of_an_image_decays_from_its_own(design, device, rng):
    start = rng.integers(-8, 8, (3, 1, 4)) / 8
    network = bs.Network([bs.LifLayer(0.5, v_initial=start)], (3, 2, 4))
    result = bs.Simulator(network, design, device=device).run(
        np.zeros((5, 3, 3, 2, 4)), record="lif1"
    )
    record = result.records["lif1"]
    expected = np.broadcast_to(start / 2 ** np.arange(1, 4).reshape(3, 1, 1, 1), (5, 3, 3, 2, 4))
    np.testing.assert_array_equal(record.voltage * record.scales.get("voltage", 1), expected)


def test_rockpool_subtracts_every_threshold_that_is_reached():
    network = bs.Network([bs.LifLayer(preset="rockpool")], (1,))
    outputs = bs.Simulator(network, bs.Float()).run([[[1], [3.5], [-5], [5.5]]]).outputs
    assert list(outputs.ravel()) == [1, 3, 0, 1]


def test_a_bad_starting_voltage_is_named():
    with pytest.raises(ValueError, match=r"v_initial must be one of 'rest', .*, not 'up'"):
        bs.LifLayer(v_initial="up")
    with pytest.raises(ValueError, match="v_initial must be finite"):
        bs.LifLayer(v_initial=np.nan)
    with pytest.raises(ValueError, match=r"v_initial has shape \(2,\)"):
        bs.Network([bs.LifLayer(v_initial=[0, 1])], (3,))
    with pytest.raises(ValueError, match=r"'lif1': v_initial must be within 127\.996"):
        bs.Simulator(bs.Network([bs.LifLayer(v_initial=-200)], (1,)), bs.Fixed(state_bits=16))
