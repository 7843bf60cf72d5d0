import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import bitspike as bs
from array_users import contents

COPIES = {
    "deepcopy": copy.deepcopy,
    **{
        f"protocol {n}": lambda value, n=n: pickle.loads(pickle.dumps(value, n))
        for n in range(2, pickle.HIGHEST_PROTOCOL + 1)
    },
}
every_copy = pytest.mark.parametrize("copied", COPIES.values(), ids=COPIES)


@pytest.fixture
def snn(rng):
    layers = [bs.DenseLayer(rng.random((70, 3))), bs.LifLayer(0.9, refractory=2)]
    return bs.Simulator(bs.Network(layers, (3,)), bs.Fixed(6), input_spikes=1, shortcuts=False)


@every_copy
def test_values(copied):
    for value in [
        bs.Float(layers={"a": bs.Fixed(4, faults=bs.Faults(flip=0.1))}),
        bs.Stochastic.geo(64),
        bs.Stochastic(4, inputs=bs.Table([3, 0, 1, 2]), weights=bs.encode([[0.5]], 4)),
        bs.Stochastic(8, inputs=bs.Halton(3), weights=bs.Ramp(), adder="mux"),
        bs.Stdp(0.5),
        bs.devices()[0],
    ]:
        assert copied(value) == value
    layer = copied(bs.LifLayer([0.5, 0.25], preset="sinabs"))
    assert (layer.decay.tolist(), layer.reset, layer.v_floor) == ([0.5, 0.25], "subtract", -1)


@every_copy
def test_what_is_on_a_device_comes_back_on_the_cpu(copied, device):
    streams = bs.Streams.from_bits([[1, 0, 1] * 30]).to(device)
    assert copied(streams) == streams
    array = bs.DeviceArray([2**31 - 1, 1], device)
    for each in (array, bs.ops.sum(array)):
        assert contents(copied(each).numpy()) == contents(each.numpy())
        assert copied(each).device == copied(streams).device
        assert copied(each).device.startswith("cpu")

    sim = bs.Simulator(bs.Network([bs.ReluLayer()], (2,)), bs.Float(), device=device)
    assert copied(sim).device == device
    assert copied(sim.run([[-1, 2]], download=False)).outputs.tolist() == [[0, 2]]


@every_copy
def test_simulators_and_their_results(copied, cnn, images, snn, rng):
    sim = bs.Simulator(cnn, bs.Stochastic(32, layers={"conv2": bs.Fixed()}), images[:2])
    spikes = rng.random((2, 9, 3)) < 0.5
    for each, x, record in [(sim, images[:2], {"conv1": ["streams"]}), (snn, spikes, "lif1")]:
        result = each.run(x, [0, 1], record=record)
        assert str(copied(each)) == str(each)
        assert contents(copied(each).run(x, [0, 1], record=record)) == contents(result)
        assert contents(copied(result)) == contents(result)


def test_spikes_stay_packed(snn):
    record = snn.run(np.ones((2, 500, 3)), record={"lif1": "spikes"}).records["lif1"]
    assert record.output.nbytes > 10 * len(pickle.dumps(record))


def test_in_another_process(snn, rng):
    trains = bs.spikes.rate(rng.random((2, 3)), 9)
    options = {"record": "lif1", "state": snn.run(trains).state}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        found = pool.submit(snn.run, trains, **options).result()
    assert contents(found) == contents(snn.run(trains, **options))
