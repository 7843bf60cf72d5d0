"""How the texts of a NeuronLayer may be written, and what is refused."""

import re

import numpy as np
import pytest

import bitspike as bs


def outputs_of(update, design=None, **options):
    layer = bs.NeuronLayer(update, **{"output": "v", "state": {"v": 0}, **options})
    network, inputs = bs.Network([layer], 1), [[[1], [2], [3]]]
    simulator = bs.Simulator(network, design or bs.Float(), device="cpu", calibration=inputs)
    return simulator.run(inputs).outputs.ravel().tolist()


@pytest.mark.parametrize(
    "update",
    [
        "t = x * 2; v += t if x > 1 else 0;",
        "\n    t = x * 2  # twice; it's τ\n\n    if x > 1:\n        v = v + t\n    ",
        "t = x * 2\n           if x > 1: v += t",
        "t = x * 2\r\nif x <= 1:\r\n\tpass\r\nelse:\r\n\tv += t\r\n",
        "t = x * 2  # old\rif x > 1: v += t\r",
        "v = (v +\n  2_0e-1 * x * (x > 1)\n)",
        "v = v + \\\n  max(x, 0,) * 0x2 * (1 < x <= 3)",
        "if x == 1: t = 0\nelif x == 2: t = 4\nelse: t = 6\nv -= -t",
        "if x > 1:\n  if x > 5:\n    v = 9\n  v += 2 * x\nelse:\n  v = -2 ** 2 + 4",
    ],
)
def test_texts_as_people_write_them(update):
    assert outputs_of(update) == outputs_of(update, bs.Fixed(8)) == [0, 4, 10]


@pytest.mark.parametrize(
    ("update", "word", "reason"),
    [
        ("v = v + tau", "tau", "'tau' is unknown; the names here are p, v, x"),
        ("v = 1\nv = sin(x)", "sin", "none of the functions abs, exp"),
        ("v = __import__(x)", "__import__", "none of the functions"),
        ("v = x.real", ".", "not part of the language"),
        ("v = x[0]", "[", "not part of the language"),
        ("v = x % 2", "%", "not part of the language"),
        ("v = x ^ 2", "^", "not part of the language"),
        ("v = 'a'", "'", "not part of the language"),
        ("v = τ", "?", "only ASCII"),
        ("import os", "import", "expected an assignment or 'if'"),
        ("while x: v = 1", "while", "expected an assignment or 'if'"),
        ("v = lambda: 1", "lambda", "expected a value"),
        ("dv/dt = -v", "/", "expected '='"),
        ("v == 1", "==", "expected '='"),
        ("v = 2 x", "x", "expected an operator"),
        ("v = 3ms", "3ms", "not a number"),
        ("v = 1e39", "1e39", "out of range"),
        ("v = x ** 0.5", "0.5", "whole number from 1 to 16"),
        ("v = x >> v", ">>", "numbers and parameters alone"),
        ("v = min(x)", "min", "two arguments or more, not 1"),
        ("v = normal(0, 1)", "normal", "no argument, not 2"),
        ("p = 1", "p", "a parameter, which cannot be assigned"),
        ("x += 1", "x", "an input, which cannot be assigned"),
        ("t += 1", "t", "unknown"),
        ("spikes = 1", "spikes", "the name of a signal"),
        ("if x: t = 1\nv = t", "t", "not assigned in every branch"),
        ("if x:\nv = 1", "v", "an indented line"),
        ("if x:\n    v = 1\n  v = 2", "v", "fits no branch"),
        ("v = 1 if x; v = 2", ";", "expected 'else'"),
        ("v = 1\nelse: v = 2", "else", "expected an assignment"),
    ],
)
def test_an_error_points_at_its_word(update, word, reason):
    with pytest.raises(ValueError, match=re.escape(reason)) as caught:
        bs.NeuronLayer(update, "v > p", state={"v": 0}, parameters={"p": 1})
    head, line, marks = str(caught.value).split("\n")
    assert f"update, line {update.count(chr(10)) + 1}, column " in head
    assert line[marks.index("^") : len(marks)] == word


@pytest.mark.parametrize(
    ("update", "reason"),
    [
        ("v = " + "(" * 5000 + "x" + ")" * 5000, "nested more than 100 deep"),
        ("v = " + "-" * 5000 + "x", "nested more than 100 deep"),
        ("v = " + "1 if x else " * 1000 + "x", "nested more than 100 deep"),
        ("if x: pass\n" + "elif x: pass\n" * 1000, "nested more than 100 deep"),
        ("v = x" + "+x" * 5000, "more than 2000 terms"),
        ("v = x\n" * 10**6, "past the limit of 20000"),
        ("v = x\0", "zero byte"),
        ("v = (x", "expected '\\)'"),
    ],
    ids=range(8),
)
def test_limits(update, reason):
    with pytest.raises(ValueError, match=reason) as caught:
        outputs_of(update)
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"output": None}, "give fires, or .* an output"),
        ({"reset": "v = 0"}, "reset is for neurons that fire"),
        ({"fires": "v = 1"}, "fires, line 1, column 3: expected an operator"),
        ({"parameters": {"v": 1}}, "'v' is in both state and parameters"),
        ({"parameters": {"a b": 1}}, "'a b' is not"),
        ({"parameters": {"if": 1}}, "keyword"),
        ({"state": {"v": np.nan}}, "v must be finite"),
        ({"state": {"v": [1, 2]}}, "does not broadcast"),
        ({"state": {f"v{n}": 0 for n in range(33)}}, "from 0 to 32, not 33"),
        ({"inputs": ["x", "y"]}, "an edge for each of its inputs x, y, in that order, but has 1"),
        ({"inputs": []}, "number of inputs"),
        ({"formats": {"w": (8, 1)}}, "'w' is neither a variable nor an input"),
        ({"formats": {"v": (33, 1)}}, "bits must be from 2 to 32"),
        ({"formats": {"v": (8, 0.1)}}, "power of two"),
        ({"seed": -1}, "seed must be"),
        ({"state": {"v": 200}, "formats": {"v": (8, 1)}}, "first value of 'v' must be within 128"),
        ({"output": "v / 0"}, "finite"),
        ({"output": "v >> 0.5"}, "whole number"),
        ({"design": bs.Fixed(8, state_swing_bits=8)}, "state_swing_bits is for a LifLayer"),
        ({"design": bs.Fixed(8, state_decay="shift")}, "state_decay is for a LifLayer"),
        ({"design": bs.Fixed.loihi()}, "Loihi has only the neurons of a LifLayer"),
        ({"output": "v * 1e30 * 1e30", "design": bs.Fixed(state_fraction_bits=8)}, "float32"),
        ({"parameters": {"p": [2**24 + 1]}}, "beyond 2\\^24"),
    ],
)
def test_arguments_that_are_refused(options, reason):
    with pytest.raises(ValueError, match=reason):
        outputs_of("v += x", **{"design": bs.Fixed(8), **options})


def test_what_the_equations_never_read_is_told():
    with pytest.warns(UserWarning, match="no use for 'tau', a seed"):
        outputs_of("v += x", parameters={"tau": 1}, seed=3)
    with pytest.warns(UserWarning, match="no use for what .* assigns to 'V'"):
        outputs_of("v += x", fires="v > 1", reset="V = 0")


def test_factors_that_do_not_fit_are_told():
    with pytest.warns(UserWarning, match="with 2 coefficient_bits, the factor 0.1 becomes 0"):
        outputs_of("v = x * 0.1", bs.Fixed(8, coefficient_bits=2))
    network = bs.Network([bs.NeuronLayer(output="x / k", parameters={"k": [1e-6, 100]})], 2)
    with pytest.raises(ValueError, match=r"the factors 0\.01 and 1e\+06 of two neurons"):
        bs.Simulator(network, bs.Fixed(8), ranges={"neuron1": 1})
