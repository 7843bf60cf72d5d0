import numpy as np
import pytest
import torch
from torch.utils import data
from torch.utils.data import DataLoader, TensorDataset
from tqdm import tqdm

import bitspike as bs
import loader_cases
from array_users import contents, use_everywhere

KINDS = {
    "integers": lambda tensor: tensor.long(),
    "bool": lambda tensor: tensor.bool(),
    "gradient": lambda tensor: tensor.double().requires_grad_() * 1,
    "parameter": torch.nn.Parameter,
    "bfloat16": lambda tensor: tensor.bfloat16().requires_grad_(),
    "float8": lambda tensor: tensor.to(torch.float8_e4m3fn),
    "transposed": lambda tensor: tensor.transpose(0, -1).contiguous().transpose(0, -1),
    "sparse": lambda tensor: tensor.to_sparse(),
}


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_tensors_are_arrays(kind):
    found = use_everywhere(lambda values: kind(torch.tensor(values, dtype=torch.float32)))
    assert found == use_everywhere(np.asarray)


def test_a_tensor_elsewhere_is_refused():
    elsewhere = torch.ones(2, 2, device="meta")
    for weights in (elsewhere, list(elsewhere)):
        with pytest.raises(
            TypeError,
            match="weights must be on the CPU or a CUDA device, not on torch's device 'meta'",
        ):
            bs.DenseLayer(weights)


def test_loaders_and_data_sets(cnn, images):
    labels = np.arange(6) % 5
    x, y = torch.tensor(images), torch.tensor(labels)
    design = bs.Stochastic(32, inputs=bs.Philox(1))
    expected = contents(bs.Simulator(cnn, design, images).run(images, labels))
    for loader, given in [
        (DataLoader(TensorDataset(x, y), batch_size=4), None),
        (DataLoader(TensorDataset(x), batch_size=4), y),
        (DataLoader(x, batch_size=5), y),
        (TensorDataset(x, y), None),
    ]:
        assert contents(bs.Simulator(cnn, design, loader).run(loader, given)) == expected


@pytest.mark.parametrize("check", loader_cases.CHECKS)
def test_a_loader_is_read_right_or_refused(check, rng):
    check(DataLoader, rng)


def test_only_an_order_that_is_known_goes_with_labels(rng):
    class Stream(data.IterableDataset):
        def __iter__(self):
            return iter(x)

    def accuracy(loader, order=slice(None)):
        return bs.sweep(sim.network, [bs.Float()], loader, expected.predictions[order]).accuracy[0]

    sim, x, expected = loader_cases.sequences(rng, (4,), 0)
    order, random = [3, 1, 0, 6], data.RandomSampler(x)
    assert accuracy(DataLoader(x, 2, sampler=order), order) == 1
    assert accuracy(DataLoader(x, batch_sampler=[order[:3], order[3:]]), order) == 1
    assert accuracy(DataLoader(Stream(), 2)) == 1
    assert accuracy(DataLoader(x, 2, sampler=data.DistributedSampler(x, 1, 0, shuffle=False))) == 1
    assert accuracy(DataLoader(torch.tensor(x), 5, collate_fn=list)) == 1
    for loader in [
        tqdm(DataLoader(x, 2, shuffle=True), disable=True),
        iter(DataLoader(x, 2, shuffle=True)),
        DataLoader(x, 2, sampler=data.SubsetRandomSampler(range(7))),
        DataLoader(x, 2, sampler=data.DistributedSampler(x, 1, 0)),
        DataLoader(x, batch_sampler=data.BatchSampler(random, 2, drop_last=False)),
        DataLoader(x[:, None], None, shuffle=True),
    ]:
        with pytest.raises(ValueError, match="need not come in the order of labels"):
            accuracy(loader)
