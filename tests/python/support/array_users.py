"""Every kind of call that takes arrays, and a way to compare what they return."""

import numpy as np

import bitspike as bs


def contents(value):
    """Everything in a result, in a form that compares bit by bit."""
    if isinstance(value, bs.Result | bs.Record):
        return contents(vars(value))
    if isinstance(value, dict):
        return {name: contents(each) for name, each in value.items()}
    return (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value


def use_everywhere(convert):
    """The numbers are 0 and 1, which every dtype holds."""
    eye, labels = convert(np.array([[1, 0, 1], [0, 1, 1]])), convert(np.array([1, 0]))
    steps = convert(np.array([[[1, 0], [1, 1]], [[0, 1], [0, 0]]]))
    net = bs.Network([bs.DenseLayer(eye, labels)], (3,))
    sim = bs.Simulator(net, bs.Stochastic(16), eye, "cpu")
    snn = bs.Simulator(bs.Network([bs.LifLayer(labels, refractory=labels)], (2,)), bs.Float())
    machine = bs.circuits.StateMachine(convert(np.array([[0, 1], [1, 0]])), labels)
    streams = bs.Streams.from_bits(eye)
    found = [
        sim.run(eye, labels),
        sim.run([eye[0], eye[1]], [labels[0], labels[1]]),
        snn.run(steps, durations=labels),
        bs.diagnose(sim, eye)["own_error"].to_numpy(),
        bs.sweep(net, [bs.Fixed()], eye, labels, iter([eye]))["accuracy"].to_numpy(),
        bs.encode(eye, 16, bs.Table(labels)),
        machine(streams),
        bs.metrics.running_error(streams, labels),
        bs.ops.multiply(eye, eye, device="cpu"),
        float(bs.ops.sum(eye, device="cpu")),
        bs.DeviceArray(eye, "cpu").numpy().tolist(),
        bs.State({"layer": {"voltage": eye}})["layer"]["voltage"].tolist(),
        bs.spikes.rate(eye, 5),
        bs.spikes.counts(steps),
        bs.spikes.fit_classifier(eye, labels).weights,
    ]
    return [contents(each) for each in found]
