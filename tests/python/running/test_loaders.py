"""Loaders that behave as torch's does. ``full/test_tensors.py`` asks the same of that one."""

import tracemalloc

import numpy as np
import pytest

import bitspike as bs
import loader_cases


class Tensor:
    def __init__(self, values):
        self.values = np.array(values)
        self.shape, self.dtype = self.values.shape, f"torch.{self.values.dtype}"

    def __array__(self, dtype=None, copy=None):
        return self.values


def default_collate(samples):
    if isinstance(samples[0], list | tuple):
        return [default_collate(parts) for parts in zip(*samples, strict=True)]
    return Tensor(samples)


class SequentialSampler:
    def order(self, count):
        return range(count)


class RandomSampler:
    def order(self, count):
        return np.random.default_rng(1).permutation(count)


class BatchSampler:
    def __init__(self, sampler, size):
        self.sampler, self.size = sampler, size


class DataLoader:
    def __init__(self, dataset, batch_size, shuffle=False):
        self.dataset, self.collate_fn = dataset, default_collate
        sampler = RandomSampler() if shuffle else SequentialSampler()
        self._index_sampler = BatchSampler(sampler, batch_size)

    def __iter__(self):
        order = self._index_sampler.sampler.order(len(self.dataset))
        for first in range(0, len(order), size := self._index_sampler.size):
            yield self.collate_fn([self.dataset[at] for at in order[first : first + size]])


@pytest.mark.parametrize("check", loader_cases.CHECKS)
def test_a_loader_is_read_right_or_refused(check, rng):
    check(DataLoader, rng)


def test_a_list_of_samples_stays_one_batch(rng):
    sim, x, expected = loader_cases.sequences(rng, (7,), 0)
    for listed in (list(x), iter([list(x)]), [Tensor(row) for row in np.float32(x)]):
        assert np.array_equal(sim.run(listed).outputs, expected.outputs)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def pixels(batches):
    return (np.full((20, 2000), at % 7, np.uint8) for at in range(batches))


def test_a_trace_holds_the_batches_once(tmp_path):
    sim = bs.Simulator(bs.Network([bs.DenseLayer(np.ones((2, 2000)))], (2000,)), bs.Float())
    assert peak_bytes(lambda: sim.run(pixels(50), trace=tmp_path / "run.h5")) < 1.3 * 8e6
    assert np.array_equal(bs.Trace(tmp_path / "run.h5").inputs, np.concatenate([*pixels(50)]))


def test_a_sweep_holds_the_batches_once_in_their_dtype():
    network = bs.Network([bs.DenseLayer(np.ones((2, 2000)))], (2000,))

    def sweep():
        table = bs.sweep(network, [bs.Float()], pixels(100), [0] * 2000, block_size=50)
        assert table["correct"].tolist() == [2000]

    sweep()
    assert peak_bytes(sweep) < 1.4 * 4e6
