"""Spiking neurons and delays. A network that has them runs on (batch, steps, ...)."""

# So that help() shows the names of the types, and not all that they stand for.
from __future__ import annotations

from dataclasses import KW_ONLY, InitVar
from typing import Annotated, Any, Literal

from numpy.typing import ArrayLike

from .. import _arguments, _core
from .annotations import PerNeuron, Steps
from .basic import Layer, native_layer

Reset = Literal["value", "subtract", "subtract_next_step"]
Preset = Literal["norse", "rockpool", "sinabs", "snntorch", "spikingjelly"]


def _start(name: str, value: Any) -> ArrayLike:
    return (_arguments.word if isinstance(value, str) else _arguments.per_neuron)(name, value)


Start = Annotated[ArrayLike | Literal["rest", "v_leak", "v_reset"], _start]


class LifLayer(Layer, kind="lif"):
    """A neuron for each element of its input: IF, LIF, current-based LIF, or an integrator.

    In each step ``i = current_decay * i + current_gain * x``, or ``i = x`` without a
    ``current_decay``. Then ``v = decay * v + gain * i + (1 - decay) * v_leak``, the neuron fires,
    and it resets. Its output is the number of spikes. Each number may be an array that broadcasts
    to the layer's shape.

    Args:
        decay: What a step leaves of the voltage, from 0 to 1. With 1 it is an IF neuron.
        threshold: None makes an integrator, whose output is its voltage.
        gain: What a step adds to the voltage for a unit of current.
        v_leak: The voltage that it decays to.
        current_decay: What a step leaves of the synaptic current, if there is one.
        current_gain: What a step adds to that current for a unit of input; 1 by default.
        reset: "value" (the default) sets the voltage to ``v_reset``. "subtract" takes the threshold
            away, and "subtract_next_step" does so after the next step's decay.
        v_reset: See ``reset``.
        fires: "above" the threshold (the default), or "at" it too.
        max_spikes: Up to so many spikes in a step, one for each threshold; 1 by default.
        v_floor: The lowest voltage, if there is one. Minus infinity takes away a preset's.
        refractory: The steps after a spike for which the voltage stands still.
        v_initial: The voltage before the first step. Or a rule, which follows the other arguments
            through ``dataclasses.replace``: "v_reset"; "v_leak", but ``v_reset`` without a leak; or
            by default "rest", which is ``v_leak``, but ``v_reset`` where that would fire.
        preset: "snntorch", "norse", "sinabs", "rockpool" or "spikingjelly". That tool's conventions
            fill in ``reset``, ``fires``, ``max_spikes``, ``v_floor`` and ``v_initial`` where they
            are None.

    >>> net = bs.Network([bs.LifLayer(0.5, reset="subtract")], input_shape=(1,))
    >>> result = bs.Simulator(net, bs.Float()).run(np.full((1, 4, 1), 0.75), record="lif1")
    >>> result.outputs.ravel()
    array([0., 1., 0., 1.], dtype=float32)
    >>> result.records["lif1"].voltage.ravel()
    array([0.75   , 0.125  , 0.8125 , 0.15625], dtype=float32)
    """

    decay: PerNeuron = 1.0
    threshold: PerNeuron | None = 1.0
    _: KW_ONLY
    gain: PerNeuron = 1.0
    v_leak: PerNeuron = 0.0
    current_decay: PerNeuron | None = None
    current_gain: PerNeuron | None = None
    reset: Reset | None = None
    v_reset: PerNeuron = 0.0
    fires: Literal["above", "at"] | None = None
    max_spikes: int | None = None
    v_floor: PerNeuron | None = None
    refractory: Steps = 0
    v_initial: Start | None = None
    preset: InitVar[Preset | None] = None

    def __post_init__(self, preset: Preset | None) -> None:
        if preset is None and self.v_initial is None:
            object.__setattr__(self, "v_initial", "rest")
        self._make({} if preset is None else {"preset": _arguments.word("preset", preset)})

    @property
    def _starting_voltage(self) -> ArrayLike:
        return _arguments.per_neuron("v_initial", native_layer(self).derived()["v_initial"])

    @staticmethod
    def from_time_constants(
        dt: float,
        tau: ArrayLike | None = None,
        threshold: ArrayLike | None = 1.0,
        *,
        r: ArrayLike = 1.0,
        v_leak: ArrayLike = 0.0,
        tau_syn: ArrayLike | None = None,
        w_in: ArrayLike = 1.0,
        refractory: ArrayLike = 0.0,
        **firing: Any,
    ) -> LifLayer:
        """Step NIR's equations by forward Euler, with all times in the unit of ``dt``.

        They are ``tau_syn di/dt = -i + w_in x`` and ``tau dv/dt = (v_leak - v) + r i``. Without
        ``tau_syn``, ``i`` is the input. Without ``tau`` nothing leaks, and ``dv/dt = r i``.
        ``refractory`` must be a whole number of steps. The other arguments are the constructor's.

        >>> neurons = bs.LifLayer.from_time_constants(1e-4, tau=4e-4, refractory=1e-3)
        >>> neurons.decay, neurons.gain, neurons.refractory
        (0.75, 0.25, 10)
        """
        step = _arguments.real("dt", dt)
        dynamics: dict[str, Any] = _core.per_step(
            step,
            None if tau is None else _arguments.doubles("tau", tau),
            _arguments.doubles("r", r),
            None if tau_syn is None else _arguments.doubles("tau_syn", tau_syn),
            _arguments.doubles("w_in", w_in),
        )
        try:
            steps = _core.whole_steps(_arguments.doubles("refractory", refractory), step)
        except ValueError as error:
            raise ValueError(f"refractory: {error}") from None
        return LifLayer(threshold=threshold, v_leak=v_leak, refractory=steps, **dynamics, **firing)


class DelayLayer(Layer, kind="delay"):
    """Each element as it was ``steps`` steps before, or zero until then.

    ``steps`` is a whole number, or an array of them that broadcasts to the layer's shape.

    >>> net = bs.Network([bs.DelayLayer([0, 2])], input_shape=(2,))
    >>> bs.Simulator(net, bs.Float()).run([[[1, 1], [2, 2], [3, 3]]]).outputs[0].T
    array([[1., 2., 3.],
           [0., 0., 1.]], dtype=float32)
    """

    steps: Steps
