"""Each circuit against a loop over its cycles, and against the formula that it stands for."""

import operator
import pickle
from functools import partial

import numpy as np
import pytest
from scipy.stats import qmc

import bitspike as bs
from bitspike import circuits

LENGTHS = [1, 63, 64, 65, 100, 515]


def each_cycle(gate):
    return lambda *streams: [gate(*bits) for bits in zip(*streams, strict=True)]


def delayed(a, cycles):
    flip_flops = [0] * cycles
    for bit in a:
        flip_flops.append(bit)
        yield flip_flops.pop(0)


def toggle_adder(a, b):
    """A full adder that keeps its sum bit, and sends its carry."""
    kept = 0
    for x, y in zip(a, b, strict=True):
        carry, kept = divmod(x + y + kept, 2)
        yield carry


def cordiv(dividend, divisor):
    quotient = 0
    for x, y in zip(dividend, divisor, strict=True):
        if y:
            quotient = x
        yield quotient


def stanh(a, states):
    signed = 0
    for bit in a:
        yield int(signed >= 0)
        signed = min(signed + 1, states // 2 - 1) if bit else max(signed - 1, -states // 2)


def counter_relu(a, states):
    surplus = 0
    for bit in a:
        sent = 1 if surplus < 0 else bit
        surplus = min(surplus + 2 * sent - 1, states // 2 - 1)
        yield sent


def shift_register_max(a, b, states):
    register = [0] * (states - 1)
    for x, y in zip(a, b, strict=True):
        if x and not y:
            register.insert(0, 1)
            yield register.pop()
        else:
            if y and not x:
                register = [*register[1:], 0]
            yield y


def with_options(circuit, reference, operands, **options):
    return partial(circuit, **options), partial(reference, **options), operands


CIRCUITS = {
    "and": (operator.and_, each_cycle(min), 2),
    "or": (operator.or_, each_cycle(max), 2),
    "xor": (operator.xor, each_cycle(operator.ne), 2),
    "not": (operator.invert, each_cycle(operator.not_), 1),
    "xnor": (circuits.xnor, each_cycle(operator.eq), 2),
    "mux": (circuits.mux, each_cycle(lambda select, a, b: a if select else b), 3),
    "correlated_min": (circuits.correlated_min, each_cycle(min), 2),
    "correlated_max": (circuits.correlated_max, each_cycle(max), 2),
    "absolute_difference": (circuits.absolute_difference, each_cycle(lambda a, b: abs(a - b)), 2),
    "toggle_add": (circuits.toggle_add, toggle_adder, 2),
    "divide": (circuits.divide, cordiv, 2),
    **{f"delay{n}": with_options(circuits.delay, delayed, 1, cycles=n) for n in (0, 1, 64, 99)},
    **{f"tanh{n}": with_options(circuits.tanh, stanh, 1, states=n) for n in (2, 6, 300)},
    **{f"relu{n}": with_options(circuits.relu, counter_relu, 1, states=n) for n in (2, 6, 256)},
    **{
        f"maximum{n}": with_options(circuits.maximum, shift_register_max, 2, states=n)
        for n in (2, 5, 16)
    },
}


def random_bits(rng, shape, length):
    return (rng.random((*shape, length)) < rng.random((*shape, 1))).astype(np.uint8)


def check_cycles(circuit, reference, operands, device):
    result = circuit(*(bs.Streams.from_bits(bits).to(device) for bits in operands))
    broadcast = np.broadcast_arrays(*operands)
    expected = np.zeros(broadcast[0].shape, np.uint8)
    for at in np.ndindex(expected.shape[:-1]):
        expected[at] = list(reference(*(bits[at].tolist() for bits in broadcast)))
    assert (result.device, result.length) == (device, expected.shape[-1])
    # As words, so that a bit past the length would show.
    np.testing.assert_array_equal(result.words, bs.Streams.from_bits(expected).words, strict=True)


@pytest.mark.parametrize("name", CIRCUITS)
def test_every_cycle(name, device, rng):
    circuit, reference, count = CIRCUITS[name]
    for length in LENGTHS:
        operands = [random_bits(rng, (11,), length) for _ in range(count)]
        check_cycles(circuit, reference, operands, device)


@pytest.mark.parametrize(
    "shapes",
    [
        [(), (), ()],
        [(), (7,), (1,)],
        [(3, 1, 5), (6, 1), (5,)],
        [(2, 1, 1, 3), (1, 5, 1, 1), (4, 1)],
        [(0, 1), (3,), ()],
    ],
)
def test_shapes_broadcast(shapes, device, rng):
    operands = [random_bits(rng, shape, 70) for shape in shapes]
    check_cycles(*CIRCUITS["mux"][:2], operands, device)
    check_cycles(circuits.divide, cordiv, operands[:2], device)


@pytest.mark.parametrize(("states", "count"), [(1, 2), (3, 1), (17, 3), (300, 2), (65536, 1)])
@pytest.mark.parametrize("moore", [False, True])
def test_a_users_machine(states, count, moore, device, rng):
    next_state = rng.integers(states, size=(states, 2**count))
    output = rng.integers(2, size=states if moore else next_state.shape)

    def walk(*streams):
        state = states - 1
        for bits in zip(*streams, strict=True):
            symbol = sum(bit << j for j, bit in enumerate(bits))
            yield output[state] if moore else output[state, symbol]
            state = next_state[state, symbol]

    machine = pickle.loads(pickle.dumps(circuits.StateMachine(next_state, output, states - 1)))
    for length in (1, 65, 100):
        check_cycles(machine, walk, [random_bits(rng, (5,), length) for _ in range(count)], device)


@pytest.mark.parametrize("length", LENGTHS)
def test_regeneration_compares_the_count_with_new_numbers(length, device, rng):
    width = (length - 1).bit_length()
    numbers = qmc.Sobol(2, scramble=False).random_base2(width)[:length, 1] * 2**width

    def regenerated(bits):
        return [number < round(sum(bits) / length * 2**width) for number in numbers]

    circuit = partial(circuits.regenerate, generator=bs.Sobol(2))
    check_cycles(circuit, regenerated, [random_bits(rng, (9,), length)], device)


def test_not_and_xnor_leave_the_tail_zero(device):
    zeros = bs.Streams.from_bits(np.zeros(100)).to(device)
    for ones in (~zeros, circuits.xnor(zeros, zeros)):
        assert ones.words.tolist() == [2**64 - 1, 2**36 - 1]


def test_work_goes_to_the_device_that_is_not_the_host(device):
    there, here = bs.encode(0.5, 8, device=device), bs.encode(0.25, 8, device="cpu:scalar")
    assert (there & here).device == device
    assert (here & there).device == (device if device.startswith("opencl") else "cpu:scalar")
    assert here & there == here


A, B = (grid.ravel() for grid in np.meshgrid(np.linspace(0.1, 0.9, 5), np.linspace(0.2, 0.8, 4)))
X, Y = 2 * A - 1, 2 * B - 1
# The circuit, its operands as (values, seed), their coding, and what it should give.
FORMULAS = {
    "and": (operator.and_, [(A, 1), (B, 2)], "unipolar", A * B),
    "or": (operator.or_, [(A, 1), (B, 2)], "unipolar", A + B - A * B),
    "xor": (operator.xor, [(A, 1), (B, 2)], "unipolar", A + B - 2 * A * B),
    "not": (operator.invert, [(X, 1)], "bipolar", -X),
    "xnor": (circuits.xnor, [(X, 1), (Y, 2)], "bipolar", X * Y),
    "mux": (circuits.mux, [(0.3, 3), (A, 1), (B, 1)], "unipolar", 0.3 * A + 0.7 * B),
    "delay": (lambda a: a & circuits.delay(a), [(A, 1)], "unipolar", A * A),
    "correlated_min": (circuits.correlated_min, [(A, 1), (B, 1)], "unipolar", np.minimum(A, B)),
    "correlated_max": (circuits.correlated_max, [(A, 1), (B, 1)], "unipolar", np.maximum(A, B)),
    "absolute_difference": (circuits.absolute_difference, [(A, 1), (B, 1)], "unipolar", abs(A - B)),
    "toggle_add": (circuits.toggle_add, [(X, 1), (Y, 1)], "bipolar", (X + Y) / 2),
    "divide": (circuits.divide, [(A * B, 1), (B, 1)], "unipolar", A),
    "tanh": (partial(circuits.tanh, states=4), [(X, 1)], "bipolar", np.tanh(2 * np.arctanh(X))),
    "relu": (partial(circuits.relu, states=4096), [(X, 1)], "bipolar", np.maximum(X, 0)),
    "maximum": (circuits.maximum, [(A, 1), (B, 2)], "unipolar", np.maximum(A, B)),
    "regenerate": (lambda a: a & circuits.regenerate(a, bs.Philox(2)), [(A, 1)], "unipolar", A * A),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_values_converge(name):
    circuit, operands, coding, expected = FORMULAS[name]

    def error(length):
        streams = [bs.encode(v, length, bs.Philox(seed), coding, "cpu") for v, seed in operands]
        return np.sqrt(np.mean((circuit(*streams).decode(coding) - expected) ** 2))

    assert error(2**18) < min(0.004, error(2**8) / 8)


def test_a_longer_counter_approaches_tanh():
    x = np.linspace(-0.3, 0.3, 7)
    streams = bs.encode(x, 2**20, bs.Philox(1), "bipolar", "cpu")
    assert circuits.tanh(streams, 16).decode("bipolar") == pytest.approx(np.tanh(8 * x), abs=0.02)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (([0, 1], [0, 1]), r"next_state must be \(states, symbols\).* not \(2,\)"),
        (([[0, 0, 0]], [0]), r"next_state must be .* 2, 4 or 8 symbols .* not \(1, 3\)"),
        (([[0, 1], [0]], [0, 1]), "the rows of next_state must be equally long"),
        ((np.zeros((0, 2)), []), "states in next_state must be from 1 to 65536, not 0"),
        ((np.zeros((65537, 2)), [0]), "states in next_state must be from 1 to 65536, not 65537"),
        (([[0, 1], [2, 0]], [0, 1]), r"next_state must be from 0 to 1, .* \(1, 0\) is 2"),
        (([[0, -1]], [0]), r"next_state must be from 0 to 0, .* \(0, 1\) is -1"),
        (([[0, 0.5]], [0]), r"next_state must be whole numbers, .* \(0, 1\) is 0.5"),
        (([[0, 0]], [0, 1]), r"output must have shape \(1, 2\) .* or \(1,\), not \(2,\)"),
        (([[0, 0]], [[0, 2]]), r"output must be from 0 to 1, .* \(0, 1\) is 2"),
        (([[0, 0]], [0], 1), "first_state must be from 0 to 0, not 1"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(ValueError, match=message):
        circuits.StateMachine(*table)


def test_bad_operands_are_refused():
    a = bs.encode([0.5, 0.25], 8)
    row = bs.encode(np.zeros(2**16), 8)
    machine = circuits.StateMachine([[0, 0]], [1])
    for call, message in [
        (lambda: a & bs.encode(0.5, 9), "one length, not 8 and 9"),
        (lambda: circuits.mux(a, a, bs.encode(0.5, 9)), "one length, not 8 and 9"),
        (lambda: a | row, r"\(2,\) and \(65536,\) do not broadcast"),
        (lambda: row ^ row[:, None], r"limit of 2\^31 - 1 words"),
        (lambda: circuits.delay(a, -1), "cycles must be 0 or more, not -1"),
        (lambda: circuits.tanh(a, 5), "states must be even, not 5"),
        (lambda: circuits.relu(a, 0), "states must be from 2 to 65536, not 0"),
        (lambda: circuits.maximum(a, a, 2**40), "states must be from 2 to 65536"),
        (lambda: machine(a, a), "takes 1 operand, not 2"),
        (machine, "takes 1 operand, not 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    for call in (lambda: a & 1, lambda: circuits.xnor(a, a.bits()), lambda: machine([1])):
        with pytest.raises(TypeError, match="must be Streams"):
            call()


def test_indexing_is_numpys(device, rng):
    bits = random_bits(rng, (4, 3), 70)
    streams = bs.Streams.from_bits(bits).to(device)
    mask = rng.random((4, 3)) < 0.5
    for index in np.s_[2, -4, np.int8(1), 1:3, ::-1, 3:1, (1, 2), (..., 0), None, [3, 0, 3], mask]:
        expected = bits.reshape(12, 70)[np.arange(12).reshape(4, 3)[index]]
        np.testing.assert_array_equal(streams[index].bits(), expected, strict=True)
        assert streams[index].device == device
    assert len(streams) == 4
    assert [row.bits().tolist() for row in streams] == bits.tolist()
    assert streams[:, :0][1].shape == (0,)
    for index in (4, -5, (0, 0, 0), 0.5):
        with pytest.raises(IndexError):
            streams[index]
    with pytest.raises(TypeError, match=r"number of cycles is \.length"):
        len(streams[0, 0])
    with pytest.raises(TypeError, match=r"use bits\(\)"):
        np.asarray(streams)


def test_equality_is_of_shape_length_and_bits(device):
    streams = bs.Streams.from_bits([1, 0, 1])
    assert streams == streams.to(device) and len({streams, streams.to(device)}) == 1
    for other in ([1, 1, 1], [1, 0, 1, 0], [[1, 0, 1]]):
        assert streams != bs.Streams.from_bits(other)
    assert streams != [1, 0, 1]
