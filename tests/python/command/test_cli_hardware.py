"""``bitspike verilog``, ``bitspike estimate``, and a sweep's ``--estimate``."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas
import pytest

import bitspike as bs
from bitspike._cli.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, rng):
    monkeypatch.chdir(tmp_path)
    layers = {"=first": bs.DenseLayer(rng.normal(size=(4, 6))), "relu": bs.ReluLayer()}
    bs.Network(layers | {"last": bs.DenseLayer(rng.normal(size=(2, 4)))}, 6).save("net.h5")
    np.save("x.npy", rng.random((20, 6), np.float32))
    np.save("y.npy", rng.integers(2, size=20))
    Path("geo.toml").write_text('[[design]]\npreset = "geo"\nlength = 8\n')
    Path("two.toml").write_text(
        '[[design]]\narithmetic = "float"\n[[design]]\narithmetic = "stochastic"\nlength = 8\n'
    )

    def run(line):
        return main(shlex.split(line)), *capsys.readouterr()

    return run


def simulator(design):
    return bs.Simulator(bs.load("net.h5"), design, np.load("x.npy"))


def test_verilog_writes_what_python_does_and_runs_it(command):
    options = "--length 8 --parallelism =first=2x3 --cycles 64 --limit 3"
    status, out, _ = command(f"verilog net.h5 x.npy rtl {options} --cosimulate")
    assert status == 0
    assert "ok: the same bits in icarus (samples: 3, layers: 2" in out
    folding = {"cycles": 64, "parallelism": {"=first": (2, 3)}}
    manifest = bs.hardware.write_verilog(
        simulator(bs.Stochastic(8)), "own", np.load("x.npy")[:3], **folding
    )
    assert json.loads(Path("rtl/manifest.json").read_text()) == manifest
    assert all(
        Path("rtl", name).read_bytes() == Path("own", name).read_bytes()
        for name in manifest["files"]
    )


@pytest.mark.filterwarnings("ignore:.*were clipped")
def test_estimate_prints_and_saves_the_table(command):
    status, out, _ = command("estimate net.h5 x.npy --design geo.toml --load-weights --table t.csv")
    right = bs.hardware.estimate(
        simulator(bs.Stochastic.geo(8)), np.load("x.npy")[:16], load_weights=True
    )
    saved = pandas.read_csv("t.csv", index_col="layer")
    assert status == 0
    assert saved.index[0] == "'=first"
    np.testing.assert_allclose(saved, right.astype(float))
    assert f"{right['area'].sum():,.0f}" in out.splitlines()[-1]


def test_a_sweep_prices_what_can_be_built(command):
    status, out, _ = command("sweep net.h5 x.npy two.toml --labels y.npy --estimate --table t.csv")
    right = bs.hardware.estimate(simulator(bs.Stochastic(8)), np.load("x.npy")[:16])
    assert status == 0
    np.testing.assert_allclose(pandas.read_csv("t.csv")["energy"], [np.nan, right["energy"].sum()])
    assert f"{right['area'].sum() / 1e6:8.3g}" in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("verilog net.h5 x.npy rtl", "one of the arguments --length --bits --design is required"),
        (
            "verilog net.h5 x.npy rtl --design two.toml",
            "a file of one design, and 'two.toml' has 2",
        ),
        ("verilog net.h5 x.npy x.npy --bits 8", "not a folder"),
        ("verilog net.h5 x.npy rtl --bits 8 --cycles 2", "cycles=2 is too few"),
        ("verilog net.h5 x.npy rtl --bits 8 --parallelism last=2", "not such as conv1=8x25"),
        (
            "verilog net.h5 x.npy rtl --bits 8 --parallelism last=2x1 --parallelism last=1x1",
            "two values",
        ),
        ("estimate net.h5 x.npy --design geo.toml --state-bits 8", "cannot go with --design"),
        ("estimate net.h5 x.npy --bits 8 --liberty none.lib", "none.lib"),
        ("estimate net.h5 x.npy --bits 8 --labels y.npy", "unrecognized arguments"),
    ],
)
def test_a_bad_line_writes_nothing(line, message, command):
    status, _, error = command(line)
    assert (status, Path("rtl").exists()) == (2, False)
    assert message in error
