"""Hold a trace against a replay, a simulator or another trace."""

from dataclasses import dataclass
from typing import Any

from .. import _arguments, _core
from .._bitstream.devices import Device, device_name
from .._run.simulator import Simulator
from .._support.progress import progress_bar
from .reader import Trace, opened, path_of


@dataclass(frozen=True, kw_only=True)
class Verification:
    """Whether two sides have the same bits, or where they first differ. It is true if ``ok`` is.

    Attributes:
        ok: Whether nothing differs.
        message: One line: what was compared, or the first difference with both values.
        layer: The first layer with a signal that differs.
        signal: The name of that signal.
        sample: Its first differing sample, as an index in the whole data set.
        position: The first differing position in that sample, as the trace holds it.
        bit: The lowest bit that differs in the element there.
        step: Its step, counted within the run, if the signal has steps.
        cycle: Its cycle, if the signal has cycles.
        neuron: Its neuron, counted row-major, if the signal is spikes.
        values: What the (first) trace and the other side have there. Of streams and spikes, the two
            bits.
        cycles: The clocks that hardware took, from ``cosimulate``.

    >>> net = bs.Network([bs.ReluLayer()], input_shape=(1,))
    >>> _ = bs.Simulator(net, bs.Float()).run([[1]], trace="run.h5")
    >>> print(bs.verify("run.h5", "cpu:scalar"))
    the same bits on cpu:scalar (samples: 1, signals: 1)
    """

    ok: bool
    message: str
    layer: str | None = None
    signal: str | None = None
    sample: int | None = None
    position: tuple[int, ...] | None = None
    bit: int | None = None
    step: int | None = None
    cycle: int | None = None
    neuron: int | None = None
    values: tuple[float, float] | None = None
    cycles: int | None = None

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.message


def _verification(found: dict[str, Any]) -> Verification:
    tuples = {name: tuple(each) for name, each in found.items() if isinstance(each, list)}
    found.update(tuples, message=_decoded(found["message"]))
    return Verification(**found)


def _decoded(message: bytes) -> str:
    return message.decode(errors="backslashreplace")


def verify(
    path: _arguments.PathLike | Trace, device: str | Device = "auto", *, progress: bool = True
) -> Verification:
    """Replay a trace on ``device`` and compare every recorded bit and constant.

    Any differing value gives ``ok=False``. Only a file that cannot be read as a trace raises
    ``OSError``.

    >>> net = bs.Network([bs.ReluLayer()], input_shape=(1,))
    >>> _ = bs.Simulator(net, bs.Float()).run([[1]], trace="run.h5")
    >>> bs.verify("run.h5").ok
    True
    """
    with progress_bar("verifying", _arguments.flag("progress", progress)) as report:
        found = _core.verify(path_of(path), device_name(device), report)
    return _verification(found)


def compare(a: _arguments.PathLike | Trace, b: _arguments.PathLike | Trace) -> Verification:
    """Compare all that two traces hold but who wrote them, in bounded memory.

    The message says whether their networks, designs, inputs, shapes or sets of signals differ.
    Even then, the signals and samples that they have in common are searched for the first bit.

    >>> net = bs.Network([bs.DenseLayer([[1.0]])], input_shape=(1,))
    >>> for seed in (1, 2):
    ...     sim = bs.Simulator(net, bs.Stochastic(64, inputs=bs.Philox(seed)), ranges={"dense1": 1})
    ...     _ = sim.run([[0.5]], record={"dense1": "streams"}, trace=f"seed{seed}.h5")
    >>> found = bs.compare("seed1.h5", "seed2.h5")
    >>> found.layer, found.signal, found.sample, found.cycle, found.values
    ('dense1', 'streams', 0, 2, (1, 0))
    """
    return _verification(_core.compare(opened("a", a)._native, opened("b", b)._native))


def assert_replays(
    path: _arguments.PathLike | Trace,
    simulator: Simulator | None = None,
    *,
    device: str | Device | None = None,
) -> None:
    """Raise ``AssertionError`` with the first difference, unless a trace replays. It is for tests.

    By itself, it is ``verify`` on ``device``, by default "auto". With ``simulator``, that must
    write the very same trace when it is run on the trace's inputs.

    >>> sim = bs.Simulator(bs.Network([bs.ReluLayer()], input_shape=(1,)), bs.Float())
    >>> _ = sim.run([[1]], trace="run.h5")
    >>> bs.assert_replays("run.h5")
    >>> bs.assert_replays("run.h5", sim)
    """
    __tracebackhide__ = True
    against: str | _core.Simulator
    if simulator is None:
        against = device_name("auto" if device is None else device)
    elif device is None:
        against = _arguments.instance("simulator", simulator, Simulator, "a Simulator")._native
    else:
        raise ValueError("a simulator runs on its own device, so it takes no other")
    if failure := _core.replay_failure(path_of(path), against):
        raise AssertionError(_decoded(failure))
