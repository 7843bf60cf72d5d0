import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import bitspike as bs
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
            TypeError, match="weights must be on the CPU, not on torch's device 'meta'"
        ):
            bs.DenseLayer(weights)


def test_loaders_and_data_sets(cnn, images):
    labels = np.arange(6) % 5
    x, y = torch.tensor(images), torch.tensor(labels)
    design = bs.Stochastic(32, inputs=bs.Philox(1))
    expected = contents(bs.Simulator(cnn, design, images).run(images, labels))
    for data, given in [
        (DataLoader(TensorDataset(x, y), batch_size=4), None),
        (DataLoader(TensorDataset(x), batch_size=4), y),
        (DataLoader(x, batch_size=5), y),
        (TensorDataset(x, y), None),
    ]:
        assert contents(bs.Simulator(cnn, design, data).run(data, given)) == expected
