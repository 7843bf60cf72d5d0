"""The readers of text: designs, a sweep's store, equations, tables, and hardware's files."""

import gzip
import json
import re

import numpy as np
from damage import INTEGERS, REALS, WORDS, damage_bytes, repeats

import bitspike as bs
from bitspike._cli.design_file import read_designs
from bitspike._data_files import INPUT_NAMES, LABEL_NAMES, read_array
from tiny_library import LIBRARY

DESIGNS = [
    'arithmetic = "float"\nlayers.dense1 = { arithmetic = "fixed", bits = [4, 8] }',
    'arithmetic = "fixed"\nweight_bits = 4\naccumulator_bits = 12\noverflow = "wrap"\n'
    'faults = { flip = 0.01, stuck_at_0 = 0.1, seed = 3, on = ["inputs", "weights"] }',
    'arithmetic = "stochastic"\nlength = [16, 33]\ninputs = { kind = "philox", seed = 1 }\n'
    'weights = { kind = "lfsr", bits = 4, taps = [4, 3], delay = 1, with_zero = false }',
    'arithmetic = "stochastic"\nlength = 8\ncoding = "bipolar"\ninputs = "ramp"\n'
    'adder = ["apc", { kind = "mux", select = { kind = "halton", base = 3 } }]',
    'arithmetic = "stochastic"\nlength = 8\nstreaming = true\nstate_bits = 12\n'
    'inputs = { kind = "table", numbers = [3, 0, 1, 2], skip = 1 }\n'
    'weight_levels = { rounding = "floor", scale = "tensor" }',
    'preset = "ugemm"\nlength = 16\nadder = { kind = "counter", scale = 2, depth = 8 }',
    'preset = "geo"\nlength = 16\nadder = { kind = "or", group = 2 }',
]
TOKEN = re.compile(r'"[^"]*"|[\w.+-]+|\s+|.')
NUMBERS = [str(each) for each in INTEGERS + REALS] + ["9" * 5000, "1e999", "Infinity", "NaN"]
ODD_VALUES = ["[]", "{}", "[[]]", "[{}]", "true", "null", "1979-05-27", "[" * 2000 + "]" * 2000]
ODD_VALUES += [json.dumps(word) for word in [*WORDS, "\0"]]

NETWORK = bs.Network([bs.DenseLayer([[1, 0.5], [0.25, 1]], [0, 0.1])], (2,))
INPUTS = np.random.default_rng(0).random((6, 2))


def kind_of(token):
    return "value" if token[0] in '"0123456789' else "key" if token[0].isalpha() else "mark"


def damage_text(dice, path, known):
    """Most tokens give way to one of their own kind, from ``known`` text or an awkward one."""
    if dice.random() < 0.15:
        return damage_bytes(dice, path)
    tokens, others = TOKEN.findall(path.read_text()), TOKEN.findall(known)
    for _ in repeats(dice):
        kind = dice.choice(["value"] * 4 + ["key", "mark"])
        places = [at for at, token in enumerate(tokens) if token and kind_of(token) == kind]
        alike = [token for token in others if kind_of(token) == kind] or [""]
        at = dice.choice(places or [0])
        choices = [alike, NUMBERS, NUMBERS, ODD_VALUES, [f"[{tokens[at]}, 1]"]]
        tokens[at] = dice.choice(dice.choice(choices if kind == "value" else [alike, alike, [""]]))
    return path.write_text("".join(tokens))


EQUATIONS = """
t = exp(-abs(v)) / (p + uniform()) + max(x, v // 3, 0.5) * normal()
if 0 < t <= 1 and not v != 2: v += log(t ** 2) - (v >> 1) << p
elif x or p:
    v = floor(v * 1e9) if t > 65536 else min(v / p, -v * v * v * x)
"""


def equations(dice, folder):
    path = folder / "update.txt"
    path.write_text(EQUATIONS)
    damage_text(dice, path, EQUATIONS)
    stated = dice.sample("vx", dice.randint(0, 2))
    formats = {name: (dice.randint(2, 32), 2.0 ** dice.randint(-40, 20)) for name in stated}

    def read():
        text = path.read_text(errors="replace")
        layer = bs.NeuronLayer(
            text, "v > 1", state={"v": 0}, parameters={"p": [1, 9]}, formats=formats
        )
        for design in bs.Float(), bs.Fixed(8, state_fraction_bits=16), bs.Fixed(8):
            states = [
                bs.Simulator(bs.Network([layer], 2), design, INPUTS[None], device)
                .run(INPUTS[None])
                .state
                for device in ("cpu", "cpu:scalar")
            ]
            assert states[0] == states[1]

    return read


def design_file(dice, folder):
    path = folder / "designs.toml"
    path.write_text("".join(f"[[design]]\n{each}\n" for each in dice.sample(DESIGNS, 2)))
    damage_text(dice, path, "\n".join(DESIGNS))

    def read():
        for design in read_designs(path):
            if getattr(design, "length", 0) < 10**5:
                bs.Simulator(NETWORK, design, INPUTS, "cpu").run(INPUTS)

    return read


def sweep_store(dice, folder):
    def counts():
        designs, labels = [bs.Float(), bs.Stochastic(2)], [0, 1] * 3
        options = {"store": folder / "store", "device": "cpu", "block_size": 4, "progress": False}
        table = bs.sweep(NETWORK, designs, INPUTS, labels, INPUTS, **options)
        return table[["correct", "samples"]].to_numpy().tolist()

    expected, files = counts(), sorted(folder.rglob("*.json"))
    path, other, how = dice.choice(files), dice.choice(files), dice.randrange(10)
    if how == 0:
        path.write_bytes(other.read_bytes())
    elif how == 1:
        span = f"{dice.choice([0, 2, 4, 10**20])}-{dice.choice([0, 2, 4, 6, 7])}"
        path.rename(other.with_name(re.sub(r"^\d+-\d+", span, other.name)))
    elif how == 2:
        path.unlink()
        dice.choice([path.mkdir, lambda: path.symlink_to(path)])()
    else:
        damage_text(dice, path, other.read_text())

    def read():
        assert counts() == expected, "the store changed a result"

    return read


TABLES = [
    "id,a,b,label\n0,0.5,1e-3,1\n1,-2,3,0\n2,7,0.25,1\n",
    '"Run 1"\r\n"a";"b";"class"\r\n0,5;1,25;1\r\n2;-3,5;0\r\n',
    "# a b y\n1.5 2.5 1\n3.5 4.5 0\n# the end\n",
    "5\t2\t3\n4\t5\t6\n",
]


def table(dice, folder):
    path = folder / "data.csv"
    path.write_text(dice.choice(TABLES))
    damage_text(dice, path, "".join(TABLES))
    if dice.random() < 0.15:
        content, path = gzip.compress(path.read_bytes(), mtime=0), folder / "data.csv.gz"
        path.write_bytes(content)
        damage_bytes(dice, path)
    columns = dice.choice(["", "", "", ":1", ":2-3", ":a,b"])
    names = dice.choice([INPUT_NAMES, LABEL_NAMES])

    def read():
        values = read_array(f"{path}{columns}", names)
        assert values.ndim == 2 and values.size

    return read


def liberty(dice, folder):
    path = folder / "cells.lib"
    path.write_text(LIBRARY)
    damage_text(dice, path, LIBRARY)
    return lambda: bs.hardware.Costs.from_liberty(path)


def manifest(dice, folder):
    simulator = bs.Simulator(NETWORK, bs.Fixed(4), INPUTS, "cpu")
    bs.hardware.write_verilog(simulator, folder / "rtl")
    path = folder / "rtl" / "manifest.json"
    damage_text(dice, path, path.read_text())
    return lambda: bs.hardware.cosimulate(simulator, folder / "rtl", INPUTS[:1], tool="icarus")


def hex_dump(dice, folder):
    design, signal = dice.choice(
        [(bs.Float(), "output"), (bs.Fixed(8), "sums"), (bs.Fixed(8), "levels")]
        + [(bs.Stochastic(5), name) for name in ("streams", "counts", "cycle_counts")]
    )
    trace = folder / "run.h5"
    bs.Simulator(NETWORK, design, INPUTS, "cpu").run(INPUTS[:2], trace=trace)
    path = bs.hardware.write_vectors(trace, "dense1", folder, signals=signal)[0]
    words = re.sub("//.*", "", path.read_text()).split()
    damaged = list(words)
    for _ in repeats(dice):
        at = dice.randrange(len(damaged))
        marks = [f"@{at:x} ", f"@{dice.choice(INTEGERS):x} ", "// 1\n", "/* 1 */", "/*", "*/", "/"]
        marks += [
            "0",
            "1",
            "f" * 5000,
            "x",
            "Z",
            "_",
            "-",
            "0x",
            "@",
            "\r",
            "\ufeff",
            "\u0661",
            "\0",
        ]
        forms = ["{0}{1}", "{1}{0}", "{0} {1}", "{0}", ""]
        damaged[at] = dice.choice(forms).format(dice.choice(marks), damaged[at])
    path.write_text(dice.choice(["\n", " ", "\r\n"]).join(damaged))
    if dice.random() < 0.15:
        damage_bytes(dice, path)

    def read():
        found = bs.hardware.compare(trace, "dense1", signal, path)
        text = path.read_bytes().decode(errors="replace")
        if re.fullmatch(r"[0-9a-f \r\n]*", text):
            is_same = [int(word, 16) for word in text.split()] == [int(word, 16) for word in words]
            assert found.ok == is_same, found

    return read
