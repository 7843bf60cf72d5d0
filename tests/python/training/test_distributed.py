import subprocess
import sys

import numpy as np
import torch

import bitspike as bs
import bitspike.torch

SAMPLES = torch.linspace(0, 1, 16 * 12).sin().reshape(16, 12).roll(5)


def trained(samples, wrap=lambda model: model):
    rng = np.random.default_rng(0)
    first, last = (bs.DenseLayer(rng.normal(size=(n, 12)), rng.normal(size=n)) for n in (12, 3))
    network = bs.Network([first, bs.ReluLayer(), last], (12,))
    model = bs.torch.convert(network, bs.Stochastic(256, adder="or"), SAMPLES, "cpu")
    wrapped, optimiser = wrap(model), torch.optim.SGD(model.parameters(), 1e-3)
    for _ in range(3):
        optimiser.zero_grad()
        wrapped(samples).square().mean().backward()
        optimiser.step()
    return model.state_dict()


def test_two_processes_on_halves_of_a_batch_train_as_one_does(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    workers = [subprocess.Popen([sys.executable, __file__, rank, tmp_path]) for rank in "01"]
    try:
        assert [each.wait(200) for each in workers] == [0, 0]
    finally:
        for each in workers:
            each.kill()
    one, other = (torch.load(tmp_path / f"{rank}.pt") for rank in "01")
    torch.testing.assert_close(one, other, rtol=0, atol=0)
    torch.testing.assert_close(one, trained(SAMPLES))
    assert one["layers.dense1.log_range"] != 0


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), sys.argv[2]
    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/meeting", rank=rank, world_size=2
    )
    state = trained(SAMPLES.chunk(2)[rank], torch.nn.parallel.DistributedDataParallel)
    torch.save(state, f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()
