import csv
import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bitspike as bs
from bitspike._cli.design_file import read_designs
from bitspike._cli.main import main
from sweep_support import SAMPLES, expected_counts, problem, save_files, spread, watch_runs

SMALL = """\
# Référence
[[design]]
arithmetic = "float"

[[design]]
arithmetic = "stochastic"
length = [2, 8]
"""
SMALL_DESIGNS = [bs.Float(), bs.Stochastic(2), bs.Stochastic(8)]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(options="", designs=SMALL):
        return main(f"{save_files(designs)} {options}".split()), *capsys.readouterr()

    return run


@pytest.fixture
def read(tmp_path):
    def designs(text):
        (file := tmp_path / "designs.toml").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        return read_designs(file)

    return designs


def test_the_table_is_the_librarys_and_the_store_is_shared(command, monkeypatch):
    status, out, err = command("--table t.csv --top-k 2 --top-k 3 --store s --block-size 20")
    assert (status, err) == (0, "")
    runs = watch_runs(monkeypatch)
    table = bs.sweep(**problem(designs=SMALL_DESIGNS, top_k=[2, 3]), store="s")
    assert not runs
    saved = pd.read_csv("t.csv")
    assert list(saved.columns) == list(table.columns)
    assert saved["correct"].tolist() == expected_counts(problem(designs=SMALL_DESIGNS))
    for name in ("design", "accuracy_low", "top_3_correct"):
        assert pd.read_csv("t.csv", dtype=str)[name].tolist() == list(map(str, table[name]))
    assert f"{table['top_2_accuracy'][2]:.2%}" in out.splitlines()[3]
    assert "labels: 'data.npz:labels'" in out and "samples of 'data.npz:calibration'" in out


def test_the_range_rule_is_the_librarys(command, monkeypatch):
    command("--range-rule max --store s")
    runs = watch_runs(monkeypatch)
    bs.sweep(**problem(designs=SMALL_DESIGNS), store="s", range_rule="max")
    assert not runs
    bs.sweep(**problem(designs=SMALL_DESIGNS), store="s")
    assert runs


LABELLED = """\
[[design]]
label = " =1+1"
arithmetic = "stochastic"
length = 4
inputs = { kind = "philox", seed = 1 }

[[design]]
arithmetic = "float"

[[design]]
label = "auto"
arithmetic = "fixed"
bits = [3, 4]
"""


@pytest.mark.parametrize(("option", "seeds"), [("3", [0, 1, 2]), ("4,9", [4, 9])])
def test_labels_and_seeds(command, option, seeds):
    status, out, err = command(f"--seeds {option} --table t.csv", LABELLED)
    assert (status, err) == (0, "")
    noisy = [bs.Stochastic(4, inputs=bs.Philox(1 + seed)) for seed in seeds]
    counts = expected_counts(problem(designs=[*noisy, bs.Float(), bs.Fixed(3), bs.Fixed(4)]))
    saved = pd.read_csv("t.csv", keep_default_na=False)
    assert saved["correct"].tolist() == counts
    assert saved["label"].tolist() == ["' =1+1"] * len(seeds) + ["", "auto", "auto"]
    shares = np.array(counts[: len(seeds)]) / SAMPLES
    assert f"{shares.mean():8.2%} {shares.std(ddof=1):8.2%} {len(seeds):8}   =1+1: Stoch" in out


@pytest.mark.parametrize(
    ("options", "designs", "message"),
    [
        ("--seeds 0", LABELLED, "seeds must be from 1"),
        ("--seeds 1-3", LABELLED, "'1-3' is no count"),
        ("--seeds 2", SMALL, "no design uses any"),
        ("--tune", '[design]\nlabel = "a"\narithmetic = "float"', "--tune needs another design"),
        ("", SMALL + 'label = ["a", "b"]', "number 2: label must be a string"),
        ("", SMALL + 'label = ""', "number 2: label must be one line"),
    ],
)
def test_bad_labels_and_seeds(command, options, designs, message):
    status, _, err = command(options, designs)
    assert status == 2 and message in err


def test_local_workers(command):
    assert command("--workers 2 --table t.csv --block-size 10")[0] == 0
    counts = expected_counts(problem(designs=SMALL_DESIGNS))
    assert pd.read_csv("t.csv")["correct"].tolist() == counts


def test_a_spiking_network_for_some_steps(command):
    line = save_files('[design]\narithmetic = "fixed"')
    layers = [bs.DenseLayer(spread(6, 7, step=37)), bs.LifLayer()]
    given = problem(network=bs.Network(layers, input_shape=(7,)), designs=[bs.Fixed()])
    given["network"].save("model.h5")
    assert main(f"{line} --steps 5 --divide 2 --limit 50 --table t.csv".split()) == 0
    for name in ("inputs", "calibration"):
        given[name] = np.repeat(given[name][:50, None] / 2, 5, axis=1)
    given["labels"] = given["labels"][:50]
    assert pd.read_csv("t.csv")["correct"].tolist() == expected_counts(given)


def test_a_failed_design_is_in_the_table_and_names_stay_text(command):
    names = ["=1+1", "+A1", "-A1", "@SUM(A1)", "0012", 'a,\\"b\\"\\n=1']
    tables = (f'[[design]]\narithmetic = "float"\nlayers."{name}" = "fixed"\n' for name in names)
    status, out, err = command("--table t.csv", SMALL + "".join(tables))
    assert status == 1
    assert "6 of 9 designs failed" in err
    assert "failed" in out
    with Path("t.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert len(rows) == 10
    assert [bool(row[rows[0].index("error")]) for row in rows[1:]] == [False] * 3 + [True] * 6
    assert not [cell for row in rows for cell in row if re.match(r"[=+\-@\s']|0012", cell)]


def test_a_table_that_cannot_be_written_leaves_the_old_one(command, monkeypatch):
    def full(_table, path, **_):
        path.write_text("design,")
        raise OSError(28, os.strerror(28))

    Path("t.csv").write_text("old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", full)
    status, out, err = command("--table t.csv")
    assert (status, Path("t.csv").read_text()) == (2, "old")
    assert "No space left" in err
    assert f"{expected_counts(problem())[0] / SAMPLES:.2%}" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--table t.txt", "--table must end in .csv"),
        ("--table no/t.csv", "cannot write 'no/t.csv'"),
        ("--store=", "store must name a folder"),
        ("--store model.h5", "cannot use 'model.h5' as a store"),
        ("--top-k 7", "from 1 to the 6 classes"),
        ("--block-size 0", "--block-size must be at least 1"),
        ("--workers 0", "--workers must be from 1 to 256"),
        ("--workers 1 --scheduler nowhere", "not allowed with"),
        ("--scheduler=", "--scheduler needs an address"),
        ("--steps 2", "--steps is for a network with state"),
    ],
)
def test_bad_options_are_refused_before_any_work(command, options, message, monkeypatch):
    runs = watch_runs(monkeypatch)
    status, out, err = command(options)
    assert (status, out, runs) == (2, "", [])
    assert message in err


@pytest.mark.parametrize(("package", "options"), [("pandas", ""), ("distributed", "--workers 1")])
def test_a_missing_package_is_named(command, monkeypatch, package, options):
    monkeypatch.setitem(sys.modules, package, None)
    assert f"pip install {package}" in command(options)[2]


def test_lists_give_every_combination_with_the_last_key_fastest(read):
    assert read(
        """
        [[design]]
        arithmetic = "Stochastic"
        length = [16, 32]
        inputs = ["ramp", { kind = "lfsr", bits = 4, taps = [4, 3], seed = [1, 2] }]
        weights = { kind = "table", numbers = [[0, 1, 3, 2], [3, 1, 0, 2]] }
        """
    ) == [
        bs.Stochastic(length, inputs=inputs, weights=bs.Table(numbers))
        for length in (16, 32)
        for inputs in (bs.Ramp(), bs.Lfsr(4, 1, taps=[4, 3]), bs.Lfsr(4, 2, taps=[4, 3]))
        for numbers in ([0, 1, 3, 2], [3, 1, 0, 2])
    ]


def test_links_blocks_and_tables_are_read_and_swept(read):
    designs = read("""
        [[design]]
        arithmetic = "stochastic"
        length = 16
        coding = "bipolar"
        multiplier = {outputs = [[1, 0], [0, 1]]}
        adder = {kind = "tree", tables = [[[0, 1], [1, 2]]]}
        link = {kind = "regenerated", generator = {kind = "philox", seed = 1}}
        blocks.relu = {kind = "counter_relu", states = [4, 8]}
    """)
    expected = [
        bs.Stochastic(
            16,
            coding="bipolar",
            multiplier=bs.blocks.TruthTable([[1, 0], [0, 1]]),
            adder=bs.adders.Tree([[[0, 1], [1, 2]]]),
            link=bs.Link("regenerated", generator=bs.Philox(1)),
            blocks={"relu": bs.blocks.counter_relu(states)},
        )
        for states in (4, 8)
    ]
    assert designs == expected
    table = bs.sweep(**problem(designs=expected))
    assert table["correct"].tolist() == expected_counts(problem(designs=expected))
    assert table["design"].is_unique


def test_the_n_of_an_or_adder(read):
    assert read(STOCHASTIC + 'adder = { kind = "or", group = "column", n = [1, 2] }') == [
        bs.Stochastic(8, adder=bs.adders.Or("column", n=n)) for n in (1, 2)
    ]


def test_an_xor_constant_and_generators_that_are_left_to_the_design(read):
    table = STOCHASTIC + 'inputs = "auto"\nweights = ["auto", { kind = "sobol", xor = [0, 5] }]'
    weights = [None, bs.Sobol(), bs.Sobol(xor=5)]
    assert read(table) == [bs.Stochastic(8, weights=each) for each in weights]
    geo = read('[design]\npreset = "geo"\nlength = 32\nstate_bits = ["auto", 8]')
    assert [design.state_bits for design in geo] == [None, 8]


def test_one_key_of_a_presets_levels_leaves_the_others(read):
    (design,) = read('[[design]]\npreset = "geo"\nlength = 32\ninput_levels.rounding = "floor"')
    assert design.input_levels == replace(bs.Stochastic.geo(32).input_levels, rounding="floor")
    assert design.weight_levels == bs.Stochastic.geo(32).weight_levels


@pytest.mark.filterwarnings("ignore:.*which the adder apc")
def test_adders_levels_faults_presets_and_layers(read):
    assert read(
        """
        [[design]]
        arithmetic = "stochastic"
        length = 8
        adder = { kind = "mux", select = { kind = "philox", seed = 3 } }
        weight_levels.rounding = "floor"
        faults = { flip = 0.25, on = ["inputs", "stored_weights"] }
        [design.layers]
        "features.0" = "float"
        on = [{ arithmetic = "fixed", bits = 4 }, { preset = "geo", length = 16 }]

        [[design]]
        preset = "ugemm"
        length = 32
        coding = "unipolar"
        adder = "apc"

        [[design]]
        arithmetic = "fixed"
        preset = "sc_neurocore"
        state_bits = 20
        """
    ) == [
        *(
            bs.Stochastic(
                8,
                adder=bs.adders.Mux(bs.Philox(3)),
                weight_levels=bs.Levels("floor"),
                faults=bs.Faults(0.25, on=["inputs", "stored_weights"]),
                layers={"features.0": bs.Float(), "on": own},
            )
            for own in (bs.Fixed(4), bs.Stochastic.geo(16))
        ),
        replace(bs.Stochastic.ugemm(32, "unipolar"), adder=bs.adders.Apc()),
        replace(bs.Fixed.sc_neurocore(), state_bits=20),
    ]


@pytest.mark.parametrize(
    "content",
    [
        SMALL.encode("utf-8-sig"),
        SMALL.replace("\n", "\r\n").encode("utf-8-sig"),
        SMALL.replace("\n", "\r"),
        SMALL.replace(" = ", "\t=\t").replace("\n", " \n\t").rstrip(),
        SMALL.replace('"', "'").replace("8]", "8,]"),
    ],
)
def test_a_file_as_people_save_it(read, content):
    assert read(content) == SMALL_DESIGNS


def test_the_manuals_file(read, repository):
    page = (repository / "docs" / "sweeps.md").read_text()
    count = re.search(r"This file gives (\d+) designs", page)[1]
    assert len(read(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])) == int(count)


STOCHASTIC = '[[design]]\narithmetic = "stochastic"\nlength = 8\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SMALL.encode("utf-16"), "save it as UTF-8"),
        (SMALL.encode("cp1252"), "save it as UTF-8"),
        (SMALL.replace('"float"', "“float”"), "as TOML.*line 3"),
        (SMALL.replace("= [", "=\xa0["), r"as TOML.*line 7.*length =\\xa0\["),
        ("a = " + "[" * 5000, "as TOML"),
        ("a = " + "9" * 5000, "as TOML"),
        ("", r"no design; each goes under a line \[\[design\]\]"),
        ("[[designs]]", "unknown key 'designs'"),
        ("design = 3", "must be a word or a table"),
        ("[[design]]\nlength = 8", "'arithmetic' is missing beside length; .*float, fixed, stoch"),
        ('[[design]]\narithmetic = "stochastic"', "'length' is missing"),
        (SMALL + "lenght = 8", "number 2: unknown key 'lenght'; the keys here are adder, .*length"),
        (STOCHASTIC + 'inputs = "sobel"', "inputs: kind must be one of halton, .*not 'sobel'"),
        (STOCHASTIC + 'inputs = {kind = "philox", sead = 1}', "inputs: .*'sead'.*bits, seed"),
        (
            STOCHASTIC + 'adder = {kind = "apc", bits = 1}',
            "adder: .*'bits'; the keys here are none",
        ),
        (STOCHASTIC + "faults = 0.1", "faults: it must be a table"),
        (STOCHASTIC + 'faults.flip = "0,1"', "faults: flip must be a number"),
        (STOCHASTIC + "streaming = []", "the list for 'streaming' is empty"),
        (STOCHASTIC + 'layers.a = {arithmetic = "fixed", bits = 1}', "layers: 'a': .*bits"),
        (STOCHASTIC + 'preset = "sc_neurocore"', "arithmetic must be one of fixed"),
        (STOCHASTIC + 'preset = "geo"\nbits = 8', "unknown key 'bits'"),
        (STOCHASTIC + 'preset = "neo"', "preset must be one of ugemm, geo, sc_neurocore"),
        (STOCHASTIC.replace("8", "8.5"), "length must be an integer"),
        (STOCHASTIC + "".join(f"k{i} = [1, 2]\n" for i in range(40)), "1,099,511,627,776 designs"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(read, content, message):
    with pytest.raises(ValueError, match=f"designs.toml'.*{message}"):
        read(content)


def test_auto_stands_for_a_key_that_is_left_out(tmp_path):
    (file := tmp_path / "designs.toml").write_text(
        '[[design]]\narithmetic = "stochastic"\nlength = 8\n'
        'inputs = ["auto", "ramp"]\nstate_bits = ["auto", 12]\n'
    )
    assert read_designs(file) == [
        bs.Stochastic(8, inputs=inputs, state_bits=bits)
        for inputs in (None, bs.Ramp())
        for bits in (None, 12)
    ]
