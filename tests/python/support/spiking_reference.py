"""docs/spiking.md in plain NumPy: the whole graph, one step after another."""

import math
from dataclasses import replace

import numpy as np

import bitspike as bs
from reference import (
    next_levels,
    numbers,
    real_outputs,
    tops,
    unweighted,
    weighted_sum,
    windows,
    with_chosen_generators,
)

F = np.float32


def given(value, default):
    return default if value is None else value


class Neurons:
    """What real and integer neurons share: firing, the reset and the refractory period."""

    def __init__(self, layer):
        self.layer, self.overflows = layer, 0
        self.voltage = self.current = self.spikes = self.wait = self.zero

    def step(self, x):
        layer, awake = self.layer, self.wait <= 0
        voltage = self.integrate(x, awake)
        if layer.threshold is None:
            self.voltage = np.maximum(voltage, self.floor)
            return self.real_voltage()
        over = np.greater_equal if layer.fires == "at" else np.greater
        fires = awake & over(voltage, self.threshold)
        spikes = fires * 1
        for more in range(2, min(layer.max_spikes, 400) + 1):
            spikes += fires & over(voltage / self.threshold, more)
        self.spikes = spikes.astype(voltage.dtype)
        if layer.reset == "value":
            voltage = np.where(fires, self.v_reset, voltage)
        elif layer.reset == "subtract":
            voltage = voltage - self.spikes * self.threshold
        self.voltage = np.maximum(voltage, self.floor)
        self.wait = np.where(fires, layer.refractory, np.maximum(self.wait - 1, 0))
        return spikes.astype(F)

    def owed(self):
        late = self.layer.reset == "subtract_next_step"
        return self.spikes * self.threshold if late else self.zero


class RealNeurons(Neurons):
    zero = F(0)

    def __init__(self, layer):
        super().__init__(layer)
        self.threshold, self.v_reset = F(given(layer.threshold, 0)), F(layer.v_reset)
        self.floor = F(given(layer.v_floor, -np.inf))
        self.voltage = F(layer._starting_voltage)

    def integrate(self, x, awake):
        layer = self.layer
        if layer.current_decay is not None:
            x = self.current = F(layer.current_decay) * self.current + F(layer.current_gain) * x
        drift = F((1 - np.float64(layer.decay)) * np.float64(layer.v_leak))
        moved = F(layer.decay) * self.voltage + F(layer.gain) * x + drift
        return np.where(awake, moved, self.voltage) - self.owed()

    def real_voltage(self):
        return self.voltage


def bits_for(ratio):
    return math.ceil(math.log2(ratio))


def magnitudes(values):
    """Those that are not zero."""
    values = np.abs(np.float64(values)).ravel()
    return values[values > 0]


def least_swing(layer, voltage_range):
    if voltage_range:
        return voltage_range
    threshold = np.float64(given(layer.threshold, 0))
    swings = magnitudes(threshold - np.float64(layer.v_reset))
    return min(swings, default=min(magnitudes(threshold), default=1))


def with_widths(layer, design, voltage_range):
    """The design, with what it leaves open chosen by the rules of docs/arithmetic.md."""
    if design.state_bits is not None:
        return replace(design, coefficient_bits=given(design.coefficient_bits, 16))
    swing = least_swing(layer, voltage_range)
    voltages = [
        given(layer.threshold, 0),
        layer.v_reset,
        layer.v_leak,
        layer._starting_voltage,
        swing,
    ]
    voltages.append(np.maximum(given(layer.v_floor, 0), 0))
    largest = max(float(np.abs(each).max()) for each in voltages)
    gains, leak = magnitudes(layer.gain), np.ravel(1 - np.float64(layer.decay))
    gain = max(gains, default=1)
    memory = max(1 / each if each else 4096 for each in leak)
    stray = max(1 / each if each else 1 for each in leak)
    coefficients, spread, fine, headroom = [*magnitudes(leak), *gains / gain], 1, 16, 16
    if layer.current_decay is not None:
        held, current_leak = np.clip(gain, 2**-6, 1), np.ravel(1 - np.float64(layer.current_decay))
        memory *= max(1, held * max(1 / each if each else 4096 for each in current_leak))
        stray *= max(1, held * max(1 / each if each else 1 for each in current_leak))
        first = magnitudes(layer.current_gain)
        coefficients += [*magnitudes(current_leak), *gains / gain * held, *first / first.max()]
        spread = gain / min(gains, default=1)
        headroom = 16 if voltage_range else max(16, max(2, spread / 8) / held)
        fine += bits_for(max(leak.max() / gain, 1))
    if design.state_fraction_bits is not None:
        level = design.state_fraction_bits
        unit = 2.0**-level
        coefficients = [*magnitudes(leak), *gains]
        if layer.current_decay is not None:
            coefficients += [*magnitudes(current_leak), *first]
    else:
        level = max(min(bits_for(256 * memory), 24), fine if voltage_range else 0)
        if not voltage_range and np.any(np.equal(layer.threshold, layer.v_reset)):
            level = max(level, 31 - bits_for(128 * spread * largest / swing))
        for_spikes = 31 - bits_for(2 * (layer.max_spikes or 1) * largest / swing)
        level = min(level, max(for_spikes, 12, bits_for(256 * stray)))
        level = max(min(level, 31 - bits_for(headroom * largest / swing)), 0)
        level = given(design.state_swing_bits, level)
        design, unit = replace(design, state_swing_bits=level), swing / 2**level
    headroom = max(128, 2 * (layer.max_spikes or 1))
    bits = min(max(1 + bits_for(headroom * spread * largest / unit), 16, level + 2), 32)
    exact = min(bits_for(1024 / min([1, *coefficients])), 30 - bits_for(max([1, *coefficients])))
    coefficient_bits = given(design.coefficient_bits, min(max(exact, 16), 24))
    return replace(design, state_bits=bits, coefficient_bits=coefficient_bits)


class IntegerNeurons(Neurons):
    zero = np.int64(0)

    def __init__(self, layer, design, voltage_range):
        super().__init__(layer)
        design = with_widths(layer, design, voltage_range)
        self.design, self.top = design, 2 ** (design.state_bits - 1) - 1
        gain, first_gain = (
            float(np.abs(given(g, 1)).max()) for g in (layer.gain, layer.current_gain)
        )
        if design.state_fraction_bits is not None:
            self.unit = self.current_unit = self.input_unit = 2.0**-design.state_fraction_bits
        else:
            if design.state_swing_bits is not None:
                self.unit = least_swing(layer, voltage_range) / 2**design.state_swing_bits
            elif voltage_range:
                self.unit = voltage_range / self.top
            else:
                self.unit = float(np.abs(layer.threshold).max()) / 2 ** (design.state_bits // 2)
            self.current_unit = self.unit * min(max(gain, 2**-6), 1) / gain
            plain = layer.current_decay is None
            self.input_unit = float(
                F(self.unit / gain if plain else self.current_unit / first_gain)
            )
        threshold = given(layer.threshold, 0)
        self.threshold = self.level(
            np.where(threshold > 0, np.maximum(threshold, self.unit), threshold)
        )
        self.v_reset, self.voltage = self.level(layer.v_reset), self.level(layer._starting_voltage)
        self.floor = self.level(given(layer.v_floor, -self.unit * 2**40))

    def level(self, value):
        return np.rint(np.float64(value) / self.unit).astype(np.int64)

    def times(self, levels, factor):
        one = 2**self.design.coefficient_bits
        product = levels * np.rint(np.float64(factor) * one).astype(np.int64)
        if self.design.state_rounding == "floor":
            return product // one
        return np.rint(product / one).astype(np.int64)

    def held(self, exact):
        if self.design.state_overflow == "wrap":
            return (exact + self.top + 1) % (2 * self.top + 2) - self.top - 1
        return np.clip(exact, -self.top - 1, self.top)

    def integrate(self, x, awake):
        layer, unit, filled = self.layer, self.input_unit, False
        if layer.current_decay is not None:
            exact = self.current + self.times(-self.current, 1 - np.float64(layer.current_decay))
            exact = exact + self.times(x, np.float64(layer.current_gain) * unit / self.current_unit)
            x = self.current = self.held(exact)
            unit, filled = self.current_unit, x != exact
        change = self.times(self.level(layer.v_leak) - self.voltage, 1 - np.float64(layer.decay))
        change = change + self.times(x, np.float64(layer.gain) * unit / self.unit)
        exact = self.voltage + awake * change - self.owed()
        self.overflows += np.count_nonzero(filled | (self.held(exact) != exact))
        return self.held(exact)

    def real_voltage(self):
        return self.voltage.astype(F) * F(self.unit)


def float_sums(layer, x):
    """Exact where weights, biases and inputs are small multiples of a power of two."""
    sums = weighted_sum(layer, np.float64(x)[..., None], np.float64(layer.weights)[..., None])
    return (sums + layer.bias.reshape(-1, *[1] * (sums.ndim - 2))).astype(F)


def weight_levels(layer, top):
    weights = np.float64(layer.weights)
    scales = np.abs(weights).reshape(len(weights), -1).max(axis=1)
    return np.rint((weights.T / scales).T * top).astype(np.int64), scales


def synapse_design(simulator, name):
    """Of a given generator, each layer's weights take the next Sobol dimension, or a later state
    of the LFSR."""
    design, first = with_chosen_generators(simulator, name), vars(simulator.design).get("weights")
    layers = simulator.network.layers
    earlier = [own for own, layer in layers.items() if hasattr(layer, "weights")].index(name)
    if isinstance(first, bs.Lfsr):
        states = numbers(replace(first, xor=0), earlier * (first.bits + 1) + 1)
        return replace(design, weights=replace(first, seed=int(states[-1])))
    if isinstance(first, bs.Sobol):
        return replace(design, weights=replace(first, dimension=first.dimension + earlier))
    return design


def cycle_bits(levels, generator, length, site, sample, cycle, lap=0):
    below = numbers(generator, length, levels.shape, site, sample, lap)[..., cycle] < abs(levels)
    return below * np.sign(levels)


def scaled(sums, units, bias, level_unit):
    if level_unit is None:
        return real_outputs(sums, units, bias)
    filters = zip(sums.swapaxes(0, 1), units, bias, strict=True)
    return np.stack([next_levels(*each, level_unit, 2**30) for each in filters], axis=1)


def pooled_sums(layer, x):
    return windows(x, layer.kernel, layer.stride, pads=layer.pads).sum(axis=(-2, -1))


class Model:
    """``spikes`` gives (largest count, divisor) for each synapse that takes spikes."""

    def __init__(self, simulator, spikes=None, first_sample=0):
        network, design = simulator.network, simulator.design
        self.network, self.first_sample = network, first_sample
        self.layers, self.ranges, self.spikes = network.layers, simulator.ranges, spikes or {}
        self.designs = {
            name: synapse_design(simulator, name)
            for name, layer in self.layers.items()
            if hasattr(layer, "weights")
        }
        self.neurons = {
            name: RealNeurons(layer)
            if isinstance(design, bs.Float)
            else IntegerNeurons(layer, design, self.ranges.get(name))
            for name, layer in self.layers.items()
            if isinstance(layer, bs.LifLayer)
        }
        self.history = {name: [] for name in self.layers}

    def level_unit(self, name):
        """Of the integer neurons that the layer's output reaches as levels, if it does."""
        readers = [to for source, to in self.network.edges if source == name]
        if len(readers) != 1:
            return None
        if readers[0] in self.neurons:
            return self.neurons[readers[0]].input_unit
        return self.level_unit(readers[0])

    def synapse(self, name, x, step):
        layer, design = self.layers[name], self.designs[name]
        if isinstance(design, bs.Float):
            return float_sums(layer, x)
        top, weight_top = tops(design)
        if name in self.spikes:
            top, divisor = self.spikes[name]
            span = float(F(top / divisor))
        else:
            span = self.ranges[name]
        x = np.clip(np.rint(x * F(top / span)), -top, top).astype(np.int64)
        weights, scales = weight_levels(layer, weight_top)
        if isinstance(design, bs.Stochastic):
            weight_top = design.cycles_per_step
            cycles = range(step * weight_top, (step + 1) * weight_top)
            sums = sum(self.cycle_sums(name, x, weights, cycle) for cycle in cycles)
            top = top if name in self.spikes else 1
        else:
            sums = weighted_sum(layer, x[..., None], weights[..., None])
        return scaled(sums, span * scales / (top * weight_top), layer.bias, self.level_unit(name))

    def cycle_sums(self, name, x, weights, cycles_since_rest):
        design, site = self.designs[name], 256 * self.network.names.index(name)
        lap, cycle = divmod(cycles_since_rest, design.length)
        weights = cycle_bits(weights, design.weights, design.length, site + 2, 0, cycle)
        if name not in self.spikes:
            source, samples = (
                (design.inputs, design.length, site + 1),
                enumerate(x, self.first_sample),
            )
            x = np.stack([cycle_bits(v, *source, n, cycle, lap) for n, v in samples])
        return weighted_sum(self.layers[name], x[..., None], weights[..., None])

    def node(self, name, edges, step):
        layer = self.layers[name]
        if isinstance(self.neurons.get(name), IntegerNeurons):
            factor = F(1 / self.neurons[name].input_unit)
            edges = [np.rint(x * factor).astype(np.int64) if x.dtype == F else x for x in edges]
        x = sum(edges[1:], edges[0])
        if name in self.neurons:
            return self.neurons[name].step(x)
        if isinstance(layer, bs.DelayLayer):
            self.history[name].append(x)
            ages = enumerate(reversed(self.history[name]))
            return sum(np.where(layer.steps == age, was, 0) for age, was in ages).astype(x.dtype)
        if isinstance(layer, bs.SumPoolLayer):
            return pooled_sums(layer, x)
        return self.synapse(name, x, step) if hasattr(layer, "weights") else unweighted(layer, x)

    def run(self, inputs, shapes):
        """Each layer's signals, as (sample, step, ...). ``shapes`` has those that feed back."""
        network, steps = self.network, []
        before = {name: np.zeros((len(inputs), *shape), F) for name, shape in shapes.items()}
        for step in range(inputs.shape[1]):
            now, signals = {"input": F(inputs[:, step])}, {}
            for name in network.names:
                sources = sorted(edge for edge in network.edges if edge[1] == name)
                edges = [(before if e in network.delayed_edges else now)[e[0]] for e in sources]
                signals[name, "output"] = now[name] = self.node(name, edges, step)
            for name, neurons in self.neurons.items():
                signals[name, "voltage"] = neurons.voltage
                if neurons.layer.current_decay is not None:
                    signals[name, "current"] = neurons.current
            steps.append(signals)
            before = now
        return {key: np.stack([each[key] for each in steps], axis=1) for key in steps[0]}


def counter_adder(levels, width, threshold, one_sided, cycle_axis=0):
    total, bits, half = 0, [], 2 ** (width - 1)
    for level in np.moveaxis(levels, cycle_axis, 0):
        total = np.clip(total + level, -half, half - 1)
        bits.append((total >= threshold) * 1 - (total <= -threshold) * (not one_sided))
        total = np.maximum(total - bits[-1] * threshold, -half // 2 if one_sided else -half)
    return np.stack(bits, cycle_axis)


def run_streaming(simulator, x, first_sample=0):
    """Each layer's output, as (sample, cycle, ...), for a chain that starts and ends weighted."""
    network, ranges = simulator.network, simulator.ranges
    design = synapse_design(simulator, network.names[0])
    names, layers, length = network.names, list(network.layers.values()), design.length
    top, weight_top = tops(design)
    levels = np.clip(np.rint(x * F(top / ranges[names[0]])), -top, top).astype(np.int64)
    samples = list(enumerate(levels, first_sample))
    x = np.array(
        [[cycle_bits(v, design.inputs, length, 1, n, t) for n, v in samples] for t in range(length)]
    )
    outputs, width = {}, given(design.state_bits, min(max(2 * bits_for(length), 16), 28))
    for node, (name, layer) in enumerate(zip(names, layers, strict=True)):
        if name in ranges:
            after = next((at for at in range(node + 1, len(names)) if names[at] in ranges), None)
            if hasattr(layer, "weights"):
                weights, scales = weight_levels(layer, weight_top)
                source = synapse_design(simulator, name).weights, length, 256 * node + 2, 0
                bits = [cycle_bits(weights, *source, t)[..., None] for t in range(length)]
                sums = [weighted_sum(layer, a[..., None], w) for a, w in zip(x, bits, strict=True)]
                bias = layer.bias
            else:
                taps = math.prod(layer.kernel) if isinstance(layer, bs.AvgPoolLayer) else 1
                sums = [pooled_sums(layer, each) for each in x]
                scales, bias = np.full(x.shape[2], 1 / taps), np.zeros(x.shape[2], F)
            unit = after and ranges[names[after]] / 2 ** (width // 2)
            x = np.stack([scaled(each, ranges[name] * scales, bias, unit) for each in sums])
            if after:
                rectified = any(isinstance(each, bs.ReluLayer) for each in layers[node:after])
                x = counter_adder(x, width, 2 ** (width // 2), rectified)
        elif isinstance(layer, bs.MaxPoolLayer):
            largest = np.stack([unweighted(layer, each) for each in x.cumsum(axis=0)])
            x = np.diff(largest, axis=0, prepend=0)
        else:
            x = np.stack([unweighted(layer, each) for each in x])
        outputs[name] = x.swapaxes(0, 1)
    return outputs
