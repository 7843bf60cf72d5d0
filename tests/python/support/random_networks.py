"""Random networks of every kind of layer, with branches, joins and loops."""

import copy
import math

import numpy as np

import bitspike as bs
import random_equations


class Dice:
    """Seeded choices, as plain Python values."""

    def __init__(self, *seed):
        self.rng = np.random.default_rng(seed)

    def apart(self):
        """Dice whose throws leave those of these as they are."""
        other = copy.copy(self)
        [other.rng] = self.rng.spawn(1)
        return other

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def some(self, probability, **options):
        """Each of the keyword arguments, with that probability."""
        return {name: value for name, value in options.items() if self.chance(probability)}

    def broadcasting(self, shape):
        """A shape that broadcasts to the given one."""
        return [self.pick(1, size, size) for size in shape[self.between(0, len(shape)) :]]


class Builder:
    """Each block adds layers behind the node ``at``, and returns the name of its last one.

    ``large`` layers span several tiles of every kernel. Only ``signed`` parameters are negative.
    """

    # A GPU builds programs for each.
    share_of_equations = 0.08
    # Of the chances of a gather, a root, a power or a product of two values.
    share_without_circuit = 1

    def __init__(self, dice, family, large, signed):
        self.dice, self.family, self.large, self.signed = dice, family, large, signed
        self.layers, self.edges = {}, []
        # The multiply-adds, and the values that layers put out, for one sample and step.
        self.products = self.values = 0
        image = (self.channels(), dice.between(1, 9), dice.between(1, 9))
        odd = [dice.between(1, 5) for _ in range(dice.pick(2, 4))]
        self.shapes = {"input": tuple(dice.pick(image, image, [self.width()], [self.width()], odd))}

    def network(self):
        output = self.blocks("input")
        if self.family in ("plain", "sequence"):
            self.dice = self.dice.apart()
            if self.dice.chance(0.25 * self.share_without_circuit):
                output = self.matmul(output)
        return bs.Network(self.layers, self.shapes["input"], edges=self.edges, output=output)

    def blocks(self, at):
        dice = self.dice
        if self.family == "streaming":
            at = self.stream(at)
        elif self.family == "passing":
            between = (
                [self.weighted, self.streamed_join] * 2
                + [self.pool] * 3
                + [self.relu, self.reshape, self.transpose]
            )
            at = self.weighted(at)
            for _ in range(dice.between(0, 1 if self.large else 4)):
                at = dice.pick(*between)(at)
            at = dice.pick(self.weighted, self.weighted, self.pool, self.real)(at)
        else:
            blocks = [self.weighted] * 4 + [self.pool, self.real] * 2 + [self.relu, self.reshape]
            blocks.append(self.join)
            own = {
                "plain": [self.weighted],
                "sequence": [self.delay, self.causal_conv, self.gated_delta],
                "spiking": [self.neurons, self.firing, self.firing, self.loop, self.loop],
            }[self.family]
            blocks += own + [self.delay] * (self.family == "spiking")
            chosen = [dice.pick(*blocks) for _ in range(dice.between(0, 2 if self.large else 5))]
            chosen.insert(dice.between(0, len(chosen)), dice.pick(*own))
            for block in chosen:
                at = block(at)
        return at

    def width(self):
        large = (64, 127, 128, 130, 257, 300, 520)
        return self.dice.pick(*(large if self.large else (1, 2, 3, 7, 8, 17, 31, 33, 64, 65)))

    def channels(self):
        return self.dice.pick(*((3, 16, 33, 64, 72, 132) if self.large else (1, 1, 2, 3, 4, 5, 9)))

    def add(self, layer, *sources, shape=None):
        # Edges add in the order of their names, which should not be that of the layers.
        name = f"{self.dice.pick(*'abcXYZ')}{len(self.layers)}"
        self.layers[name] = layer
        self.edges += [(source, name) for source in sources]
        self.shapes[name] = shape or bs.Network([layer], self.shapes[sources[0]]).output_shape
        self.values += self.size(name)
        return name

    def size(self, at):
        return math.prod(self.shapes[at])

    def flat(self, at):
        return at if len(self.shapes[at]) == 1 else self.add(bs.FlattenLayer(), at)

    def reshape(self, at, rank=None):
        shape, rank = [self.size(at)], rank or self.dice.between(1, 4)
        while len(shape) < rank:
            shape.append(self.divisor(shape[0], 9))
            shape[0] //= shape[-1]
        return self.add(bs.ReshapeLayer(shape), at)

    def image(self, at):
        return at if len(self.shapes[at]) == 3 else self.reshape(at, 3)

    def divisor(self, number, most):
        return self.dice.pick(*(each for each in range(1, most + 1) if number % each == 0))

    def parameters(self, *shape):
        """Weights and a bias. Eighths make ties, and some filters are all zeros."""
        dice, rng = self.dice, self.dice.rng
        weights = rng.integers(-7, 9, shape) / 8 if dice.chance(0.3) else rng.normal(0.1, 1, shape)
        weights /= 2 ** (math.prod(shape[1:]).bit_length() // 2)
        if shape[0] > 1 and dice.chance(0.15):
            weights[dice.between(0, shape[0] - 1)] = 0
        bias = (
            rng.integers(-2 * self.signed, 5, shape[0]) / dice.pick(8, 11)
            if dice.chance(0.7)
            else None
        )
        return weights if self.signed else abs(weights), bias

    def dense(self, at, neurons=None):
        at, neurons = self.flat(at), neurons or self.width()
        self.products += neurons * self.size(at)
        return self.add(bs.DenseLayer(*self.parameters(neurons, self.size(at))), at)

    def conv(self, at, same=False):
        dice, at = self.dice, self.image(at)
        channels, *plane = self.shapes[at]
        groups = dice.pick(1, 1, 1, channels, self.divisor(channels, 4))
        filters = channels if same else groups * -(-self.channels() // groups)
        if same:
            kernel = [dice.pick(1, 3), dice.pick(1, 3)]
            window = {"pads": [each // 2 for each in kernel]}
        else:
            pads = dice.pick([0] * 4, [1] * 4, [dice.between(0, 3) for _ in range(4)])
            dilation = [dice.pick(1, 1, 2, 3) for _ in plane]
            room = [(plane[i] + pads[i] + pads[i + 2] - 1) // dilation[i] + 1 for i in (0, 1)]
            kernel = [min(dice.pick(1, 2, 3, 3, 5), most) for most in room]
            stride = [dice.pick(1, 1, 2, 3) for _ in plane]
            window = {"pads": pads, "dilation": dilation, "stride": stride}
        weights, bias = self.parameters(filters, channels // groups, *kernel)
        at = self.add(bs.ConvLayer(weights, bias, groups=groups, **window), at)
        self.products += self.size(at) * weights[0].size
        return at

    def weighted(self, at):
        is_image = len(self.shapes[at]) == 3
        at = self.conv(at) if self.dice.chance(0.75 if is_image else 0.1) else self.dense(at)
        at = self.batch_norm(at) if self.dice.chance(0.15) else at
        return self.relu(at) if self.dice.chance(0.4) else at

    def same_shape(self, at):
        shape = self.shapes[at]
        if len(shape) == 3:
            return self.conv(at, same=True)
        return self.dense(at, shape[0]) if len(shape) == 1 else self.activation(at)

    def pool(self, at, kinds=(bs.MaxPoolLayer, bs.SumPoolLayer, bs.AvgPoolLayer)):
        dice, at = self.dice, self.image(at)
        kind, kernel = dice.pick(*kinds), [dice.between(1, min(n, 3)) for n in self.shapes[at][1:]]
        options = dice.some(
            0.4,
            stride=[dice.between(1, 3) for _ in kernel],
            pads=[dice.between(0, each - 1) for each in kernel * 2],
            ceil_mode=True,
        )
        if kind is bs.AvgPoolLayer and self.family in ("streaming", "passing"):
            # Its windows must all divide by one number.
            options |= {"count_include_pad": True, "ceil_mode": False}
        elif kind is bs.AvgPoolLayer:
            options["count_include_pad"] = dice.chance(0.5)
        return self.add(kind(kernel, **options), at)

    def relu(self, at):
        return self.add(bs.ReluLayer(), at)

    def batch_norm(self, at):
        mean, variance, scale, bias = self.dice.rng.uniform(0.1, 1, (4, self.shapes[at][0]))
        scale -= 0.3 if self.signed else 0
        options = self.dice.some(0.7, scale=scale, bias=bias, epsilon=0.01)
        return self.add(bs.BatchNormLayer(self.signed * mean - 0.6, variance, **options), at)

    def activation(self, at):
        dice, shape = self.dice, self.shapes[at]
        constant = dice.rng.uniform(0.25, 2, dice.broadcasting(shape))
        operation = dice.pick("add", "subtract", "multiply", "divide")
        first = dice.chance(0.1 if operation == "divide" else 0.5)
        layer = dice.pick(
            bs.LeakyReluLayer(dice.pick(0.01, 0.5, -2)),
            bs.ClipLayer(**dice.some(0.7, low=dice.pick(-0.5, 0), high=0.75)),
            bs.SigmoidLayer(),
            bs.TanhLayer(),
            bs.SoftmaxLayer(dice.between(-1, len(shape) - 1), log=dice.chance(0.3)),
            bs.ElementwiseLayer(operation, constant, constant_first=first),
        )
        return self.vision_activation(at) if dice.apart().chance(0.4) else self.add(layer, at)

    def vision_activation(self, at):
        dice, shape = self.dice, self.shapes[at]
        constant = dice.rng.uniform(0.25, 2, dice.broadcasting(shape))
        if dice.chance(0.2 * self.share_without_circuit):
            at = self.add(bs.LeakyReluLayer(-1), at)
            return self.add(dice.pick(bs.SqrtLayer(), bs.ElementwiseLayer("power", constant)), at)
        layer = dice.pick(
            bs.HardSigmoidLayer(**dice.some(0.5, slope=0.7, offset=0.25)),
            bs.HardSwishLayer(),
            bs.EluLayer(**dice.some(0.5, alpha=1.67, scale=1.05)),
            bs.GeluLayer(approximate=dice.chance(0.5)),
            bs.ErfLayer(),
            bs.ElementwiseLayer("prelu", constant - 0.5),
            bs.LayerNormLayer(self.some_axes(at), dice.pick(1e-5, 0.1)),
        )
        return self.add(layer, at)

    def some_axes(self, at):
        rank = len(self.shapes[at])
        return sorted(self.dice.rng.permutation(rank)[: self.dice.between(1, rank)].tolist())

    def gather(self, at, weighs=False):
        dice, shape = self.dice, self.shapes[at]
        axis = dice.between(-1, len(shape) - 1)
        size = dice.between(1, shape[axis] + 2), dice.between(1, 4)
        indices = dice.rng.integers(shape[axis], size=size)
        if weighs:
            weights = dice.rng.integers(-2 * self.signed, 5, size) / 7
            return self.add(bs.ResampleLayer(indices, weights, axis), at)
        return self.add(
            bs.GatherLayer(dice.pick(indices[:, 0], range(shape[axis] // 2 + 1)), axis), at
        )

    def mean(self, at):
        return self.add(bs.MeanLayer(self.some_axes(at)), at)

    def pad(self, at):
        mode = self.dice.pick("constant", "edge", "reflect", "wrap")
        before, after = (
            [self.dice.between(-1, 2) if size > 4 else size // 2 for size in self.shapes[at]]
            for _ in range(2)
        )
        value = self.dice.pick(0, 0.5) if mode == "constant" else 0
        return self.add(bs.PadLayer(before, after, mode=mode, value=value), at)

    def transpose(self, at):
        if self.dice.apart().chance(0.4 * self.share_without_circuit):
            return self.gather(at)
        axes = self.dice.rng.permutation(len(self.shapes[at])).tolist()
        return self.add(bs.TransposeLayer(axes), at)

    def real(self, at):
        if self.dice.apart().chance(0.15 * self.share_without_circuit):
            return self.gather(at, weighs=True)
        others = (self.batch_norm, self.mean, self.pad, self.transpose)
        return self.dice.pick(*others, *[self.activation] * 5)(at)

    def join(self, at):
        dice, shape = self.dice, self.shapes[at]
        branches = [at, self.same_shape(at)] + ([self.activation(at)] if dice.chance(0.5) else [])
        branches = dice.rng.permutation(branches).tolist()
        how = dice.pick("sum", "operands", "concat")
        if how == "sum":
            return self.add(dice.pick(bs.ReluLayer(), bs.TanhLayer()), *branches)
        if how == "concat":
            axis = dice.between(0, len(shape) - 1)
            joined = (*shape[:axis], shape[axis] * len(branches), *shape[axis + 1 :])
            return self.add(bs.ConcatLayer(axis), *branches, shape=joined)
        operation = dice.pick("add", "subtract", "multiply", "divide")
        last = (
            self.add(bs.SigmoidLayer(), branches.pop()) if operation == "divide" else branches.pop()
        )
        first = self.add(bs.ReluLayer(), *branches) if len(branches) > 1 else branches[0]
        operands = [self.mean(each) if dice.chance(0.3) else each for each in (first, last)]
        joined = np.broadcast_shapes(*(self.shapes[each] for each in operands))
        return self.add(bs.ElementwiseLayer(operation), *operands, shape=joined)

    def matmul(self, at):
        dice, matrices = self.dice, self.divisor(self.size(at), 3)
        depth = self.divisor(self.size(at) // matrices, 70)
        rows, columns = self.size(at) // matrices // depth, dice.pick(1, 2, 9, 17)
        front = dice.pick([matrices], [1, matrices]) if matrices > 1 else []
        first = self.add(bs.ReshapeLayer([*front, rows, depth]), at)
        second = self.dense(at, matrices * depth * columns)
        second = self.add(bs.ReshapeLayer([*front, depth, columns]), second)
        self.products += self.size(at) * columns
        at = self.add(bs.MatMulLayer(), first, second, shape=(*front, rows, columns))
        return self.weighted(at) if dice.chance(0.3) else at

    def streamed_join(self, at):
        dice, at = self.dice, at if len(self.shapes[at]) == 3 else self.flat(at)
        shape, branch = self.shapes[at], self.same_shape(at)
        branches = dice.rng.permutation(
            [at, self.relu(branch) if dice.chance(0.3) else branch]
        ).tolist()
        if dice.chance(0.3):
            axis = dice.between(0, len(shape) - 1)
            return self.add(
                bs.ConcatLayer(axis),
                *branches,
                shape=(*shape[:axis], 2 * shape[axis], *shape[axis + 1 :]),
            )
        layer = dice.pick(
            bs.ReluLayer(), bs.ElementwiseLayer("add"), bs.ElementwiseLayer("subtract")
        )
        return self.add(layer, *branches, shape=shape)

    def per_neuron(self, at, *values):
        return self.dice.rng.choice(values, self.dice.broadcasting(self.shapes[at]))

    def delay(self, at):
        return self.add(bs.DelayLayer(self.per_neuron(at, 0, 1, 1, 2, 5)), at)

    def causal_conv(self, at):
        at = self.flat(at)
        weights = self.dice.rng.normal(size=(self.size(at), self.dice.between(1, 6)))
        return self.add(bs.CausalConvLayer(weights), at)

    def gated_delta(self, at):
        heads, values = self.dice.between(1, 3), self.dice.pick(1, 3, 8, 13)
        keys, at = self.dice.pick(1, 5, 32, 70, 130, 160), self.flat(at)
        # Keys shorter than 1 and gates below it keep the memory finite.
        short = bs.ClipLayer(-(keys**-0.5), keys**-0.5)
        operands = [self.add(short, self.dense(at, heads * keys)) for _ in range(2)]
        operands.append(self.dense(at, heads * values))
        operands += [self.add(bs.SigmoidLayer(), self.dense(at, heads)) for _ in range(2)]
        self.products += 3 * heads * keys * values
        layer = bs.GatedDeltaLayer(self.dice.pick(1, 0.3))
        return self.add(layer, *operands, shape=(heads * values,))

    def equations(self, at, fires):
        dice, shape = self.dice, self.shapes[at]
        inputs = ("x",) if fires else dice.pick(("x",), ("x", "y"), ("y", "x", "y"))
        edges = [at, *(self.same_shape(at) for _ in inputs[1:])]
        layer = random_equations.layer(dice, shape, inputs, fires=fires or dice.chance(0.6))
        self.values += 10 * self.size(at)
        return self.add(layer, *edges, shape=shape)

    def neurons(self, at, fires=False):
        dice = self.dice
        if dice.apart().chance(self.share_of_equations):
            return self.equations(at, fires)

        def each(*values):
            return self.per_neuron(at, *values)

        options = dice.some(
            0.3, gain=each(0.5, 1.5, 0.9), current_decay=each(0, 0.5, 0.7), v_floor=each(-0.5, 0)
        )
        options |= dice.some(0.2, v_initial=each(-0.25, 0, 0.2))
        if "current_decay" in options:
            options |= dice.some(0.5, current_gain=each(0.5, 1.3))
        if dice.chance(0.75):
            options |= {"decay": each(0, 0.5, 0.9, 0.99)} | dice.some(0.3, v_leak=each(-0.1, 0.3))
        if not fires and dice.chance(0.3):
            return self.add(bs.LifLayer(threshold=None, **options), at)
        options |= dice.some(
            0.3,
            reset=dice.pick("value", "subtract", "subtract_next_step"),
            fires=dice.pick("above", "at"),
            max_spikes=dice.pick(1, 2, 3, 200),
            refractory=each(0, 1, 3),
            preset=dice.pick("norse", "rockpool", "sinabs", "snntorch", "spikingjelly"),
        )
        if options.get("reset") == "value":
            options["v_reset"] = each(-0.25, 0, 0.1)
        return self.add(bs.LifLayer(threshold=each(0.25, 0.5, 0.6, 1), **options), at)

    def firing(self, at):
        at = self.neurons(self.weighted(at), fires=True)
        return self.weighted(at) if self.dice.chance(0.5) else at

    def loop(self, at):
        dice = self.dice
        at = first = self.neurons(self.weighted(at), fires=True)
        if dice.chance(0.25):
            at = self.neurons(self.same_shape(at), fires=True)
        back = self.same_shape(self.delay(at) if dice.chance(0.2) else at)
        self.edges.append((self.activation(back) if dice.chance(0.15) else back, first))
        return at

    def stream(self, at):
        dice = self.dice
        at = self.real(at) if dice.chance(0.2) else at
        for _ in range(dice.between(0, 2)):
            at = self.conv(at) if len(self.shapes[at]) == 3 else self.dense(at)
            at = self.batch_norm(at) if dice.chance(0.2) else at
            at = self.relu(at) if dice.chance(0.5) else at
            at = self.pool(at) if len(self.shapes[at]) == 3 and dice.chance(0.6) else at
        if len(self.shapes[at]) != 3 or dice.chance(0.5):
            return self.dense(at)
        at = self.pool(self.conv(at), (bs.SumPoolLayer, bs.AvgPoolLayer))
        return self.mean(at) if dice.chance(0.5) else at
