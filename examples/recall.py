"""Store key-value pairs in a fast-weight memory, and recall them one step at a time.

The projections that make queries, keys and values run in float, and as bitstreams of several
lengths. The memory stays on the device between steps.
"""

import numpy as np

import bitspike as bs

SEQUENCES, PAIRS, SYMBOLS, WIDTH = 64, 24, 64, 48
# A token is a key's code, a value's code, and whether to write.
TOKEN = 2 * WIDTH + 1


def memory_network(rng: np.random.Generator) -> tuple[bs.Network, np.ndarray]:
    """Return the network, and the rotation that its value projection applies."""
    key_rotation, value_rotation = np.linalg.qr(rng.normal(size=(2, WIDTH, WIDTH)))[0]
    token = np.eye(TOKEN)
    layers = {
        "key": bs.DenseLayer(key_rotation @ token[:WIDTH]),
        "value": bs.DenseLayer(value_rotation @ token[WIDTH:-1]),
        "decay": bs.DenseLayer(np.zeros((1, TOKEN)), [1]),
        "beta": bs.DenseLayer(token[-1:]),
    }
    edges = [("input", name) for name in layers]
    edges += [(name, "memory") for name in ("key", "key", "value", "decay", "beta")]
    network = bs.Network(layers | {"memory": bs.GatedDeltaLayer()}, (TOKEN,), edges=edges)
    return network, value_rotation


def main() -> None:
    rng = np.random.default_rng(0)
    network, value_rotation = memory_network(rng)
    codes = rng.choice([-1, 1], (SYMBOLS, WIDTH)) / np.sqrt(WIDTH)
    keys = rng.permuted(np.tile(np.arange(SYMBOLS), (SEQUENCES, 1)), axis=1)[:, :PAIRS]
    values = rng.integers(SYMBOLS, size=keys.shape)
    writes = np.dstack([codes[keys], codes[values], np.ones(keys.shape)])
    reads = np.dstack([codes[keys], np.zeros((*keys.shape, WIDTH + 1))])

    print(f"{PAIRS} pairs in each of {SEQUENCES} sequences\n{'projections':<14}recall")
    designs = {f"length {n}": bs.Stochastic(n) for n in (1, 2, 4, 16, 64, 256)}
    for name, design in {"float": bs.Float(), **designs}.items():
        simulator = bs.Simulator(network, design, calibration=writes)
        state = simulator.run(writes).state
        right = 0
        for step in range(PAIRS):
            result = simulator.run(reads[:, step : step + 1], state=state)
            state = result.state
            nearest = (result.outputs[:, 0] @ value_rotation @ codes.T).argmax(axis=1)
            right += np.count_nonzero(nearest == values[:, step])
        print(f"{name:<14}{right / values.size:6.1%}")


if __name__ == "__main__":
    main()
