from pathlib import Path

import numpy as np

import bitspike as bs
from bitspike._data_files import read_array

EXPORT = Path(__file__).parents[2] / "exports" / "fashion_snn.nir"
IMAGES = "/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz"


def test_all_10_000_test_images_have_the_spike_counts_of_snntorch():
    simulator = bs.Simulator(bs.load(EXPORT, preset="snntorch"), bs.Float())
    images = read_array(IMAGES)[:, None, None] / np.float32(255)
    counts = [simulator.run(part.repeat(16, 1)).outputs.sum(1) for part in np.split(images, 10)]
    expected = np.load(EXPORT.with_suffix(".npz"))["counts"]
    np.testing.assert_array_equal(np.concatenate(counts), expected)
