import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import bitspike as bs

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).resolve().parents[2]


@pytest.fixture(params=[device.name for device in bs.devices()], scope="session")
def device(request):
    return request.param


@pytest.fixture
def set_threads():
    before = bs.threads()
    yield bs.set_threads
    bs.set_threads(before)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def repository():
    return REPOSITORY


@pytest.fixture(scope="session")
def outside_data():
    """Other people's models and data sets, which are not part of the repository."""
    folder = Path(os.environ.get("BITSPIKE_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        leave = pytest.fail if os.environ.get("CI") else pytest.skip
        leave(f"no outside test data in {folder}; BITSPIKE_TEST_DATA names another folder")
    return folder


@pytest.fixture
def cnn(rng):
    """Every option of the basic layers, with a negative input to each stochastic layer but one."""
    layers = [
        bs.ConvLayer(rng.normal(size=(6, 2, 3, 3)), rng.normal(size=6), pads=(1, 0, 2, 1)),
        bs.ReluLayer(),
        bs.MaxPoolLayer(3, stride=2, pads=1),
        bs.ConvLayer(rng.normal(size=(4, 3, 2, 2)), stride=(1, 2), dilation=(2, 1), groups=2),
        bs.AvgPoolLayer(2, stride=1, pads=(1, 0)),
        bs.FlattenLayer(),
        bs.DenseLayer(rng.normal(size=(5, 16)), rng.normal(size=5)),
    ]
    return bs.Network(layers, input_shape=(2, 9, 10))


@pytest.fixture
def images(rng):
    return rng.normal(size=(6, 2, 9, 10)).astype(np.float32)


@pytest.fixture
def from_tonic(repository):
    """Recordings of events, and the batches that Tonic made of them."""
    with np.load(repository / "tests/exports/tonic.npz") as arrays:
        return dict(arrays)


@pytest.fixture
def recordings(from_tonic):
    return [from_tonic[f"events.{at}"] for at in range(8)]
