"""A sample without a numeric output is never right."""

import numpy as np

import bitspike as bs


def test_images_of_class_0_with_one_nan_pixel(device, tmp_path):
    network, images, labels = bs.load_demo()
    images = images[labels == 0][:4].copy()
    images[1:, 0, 14, 14] = np.nan
    simulator = bs.Simulator(network, bs.Float(), device=device)
    result = simulator.run(images, [0] * 4, trace=tmp_path / "run.h5")
    assert (result.predictions.tolist(), result.correct) == ([0, -1, -1, -1], 1)
    assert result.nan_samples == simulator.run(images, download=False).nan_samples == 3
    assert "nan_samples=3" in repr(result)
    bs.assert_replays(tmp_path / "run.h5", device=device)


def test_a_sequence_is_wrong_from_the_step_in_which_its_last_number_goes():
    simulator = bs.Simulator(bs.Network([bs.LifLayer(threshold=None)], (2,)), bs.Float())
    result = simulator.run([[[1, 0], [0, np.nan], [np.nan, 0]]], [0])
    assert (result.running_accuracy.tolist(), result.nan_samples) == ([1, 1, 0], 1)
