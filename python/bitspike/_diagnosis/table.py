"""A row of errors, clipping, saturation and activity for each layer."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from .. import _arguments
from .._layers.traits import has_own_design
from .._run.held_steps import held_for
from .._run.inputs import Inputs
from .._run.simulator import Simulator
from .._support.extras import needing
from .._support.progress import progress_bar
from .activity import Activity, activities
from .alone import alone
from .neurons_alone import neurons_alone
from .reference import Error, Reference, real_output
from .variants import as_samples, given_design, has_cycles, runs_alone

if TYPE_CHECKING:
    import pandas


def diagnose(
    simulator: Simulator, inputs: Inputs, *, steps: int | None = None, progress: bool = True
) -> "pandas.DataFrame":
    """Return a table with a row for each layer that has a design of its own. It needs pandas.

    An error is the norm of the difference from the layer's output under ``Float``, over the norm
    of that output. A column that does not apply to a layer is NaN. ``steps`` is as in ``run``.

    - ``own_error``: of this layer alone, in its design, on the inputs that it has in float.
    - ``error_so_far``: in the whole design.
    - ``clipped``: the share of its inputs that were outside its range.
    - ``overflows``: as in ``Result.overflows``.
    - ``scc``: the correlation of the operands, pooled over a sample of its multipliers.
    - ``adder_scc``: the same of the products that meet in one adder. OR and APC need it near 0.
    - ``input_toggles``, ``weight_toggles``, ``product_toggles``: per cycle, at those multipliers.

    >>> net = bs.Network([bs.DenseLayer([[0.5, -1.0]])], input_shape=(2,))
    >>> sim = bs.Simulator(net, bs.Stochastic(256), ranges={"dense1": 1.0})
    >>> row = bs.diagnose(sim, [[1.0, 0.25], [0.5, 3.0]]).loc["dense1"]
    >>> print(f"{row.own_error:.2f} {row.clipped:.2f}")
    0.72 0.25
    """
    with needing("pandas", "diagnose"):
        import pandas

    _arguments.instance("simulator", simulator, Simulator, "a Simulator")
    inputs = held_for(steps, "inputs", inputs, simulator.network)
    samples = as_samples("inputs", inputs, simulator.network)
    shown = _arguments.flag("progress", progress)
    designed = [name for name, layer in simulator.network.layers.items() if has_own_design(layer)]
    wanted = {*designed, *simulator.ranges}
    names = [name for name in simulator.network.names if name in wanted]
    reference = Reference(simulator, names)
    apart = [name for name in designed if runs_alone(simulator, name)]
    neurons = neurons_alone(reference, apart)
    singly = {
        name: neurons.get(name) or alone(reference, name, simulator._built_design(name))
        for name in apart
    }
    so_far = {name: Error() for name in names}
    clipped, totals, overflows = Counter[str](), Counter[str](), Counter[str]()
    record = {probe: ["output"] for probe in reference.probes.values()}
    with progress_bar("diagnosing", shown, len(samples)) as report:
        for batch in reference.batches(samples):
            found = simulator.run(
                batch.inputs, record=record, first_sample=batch.first, progress=False
            )
            overflows.update(found.overflows)
            clipped.update({name: own.clipped for name, own in found.clipping.items()})
            totals.update({name: own.total for name, own in found.clipping.items()})
            for name, probe in reference.probes.items():
                values = real_output(
                    found.records[probe], reference.by_rate or has_cycles(simulator, probe)
                )
                so_far[name].add(values, batch.wanted(name))
            for layer in singly.values():
                layer.run(batch)
            report(batch.first + len(batch.inputs))
    activity = activities(simulator, samples, shown)
    rows = [
        [
            type(given_design(simulator, name)).__name__,
            singly[name].error.relative if name in singly else np.nan,
            so_far[name].relative,
            clipped[name] / (totals[name] or np.nan),
            overflows[name],
            *activity.get(name, Activity()),
        ]
        for name in names
    ]
    columns = ["design", "own_error", "error_so_far", "clipped", "overflows", *Activity._fields]
    return pandas.DataFrame(rows, pandas.Index(names, name="layer"), columns)
