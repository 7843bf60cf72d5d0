import shutil

import h5py
import numpy as np
import pytest
from matplotlib.image import imread

import bitspike as bs
from bitspike._cli.main import main
from trace_files import damage_chunk, flip_bit


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main(line.split())
        printed, error = capsys.readouterr()
        return status, [" ".join(each.split()) for each in printed.split("\n")], error

    return run


@pytest.fixture
def result(tmp_path, cnn, images):
    design = bs.Stochastic(70, layers={"conv2": bs.Fixed(6)})
    simulator = bs.Simulator(cnn, design, images[:1], "cpu:scalar", ranges={"conv2": 2.5})
    labels = simulator.run(images).predictions
    labels[:2] = (labels[:2] + 1) % 5
    return simulator.run(images, labels, record="conv2", trace=tmp_path / "run.h5", first_sample=10)


def test_a_summary_reads_no_signal(command, result):
    for name in ("inputs", "outputs", "records/conv2/sums"):
        damage_chunk("run.h5", name)
    status, lines, _ = command("show run.h5")
    clipped, total = result.clipping["conv2"]
    assert status == 0
    assert set(lines) >= {
        "run.h5: a trace",
        f"written by bitspike {bs.__version__}",
        "numerics version 2",
        "device cpu:scalar (plain loops, the specification)",
        "holds samples 10 to 15",
        "accuracy 66.67% (4 of 6 correct)",
        "conv2 Fixed(bits=6), range 2.5",
        f"conv2 {clipped:,} of {total:,} inputs",
        f"conv2 sums int64 {result.records['conv2'].sums.shape} sample, channel, row, column",
    }


def test_a_model_and_a_state(command, cnn):
    cnn.save("model.h5")
    bs.State({"lif1": {"voltage": np.zeros((2, 3))}}, step=7).save("state.h5")
    assert {"model.h5: a model", "Network, input (2, 9, 10)"} <= set(command("show model.h5")[1])
    assert {"State, after 7 steps", "lif1 voltage (2, 3)"} <= set(command("show state.h5")[1])


def test_plots_stay_in_their_folder_and_apart(command, tmp_path, rng):
    names = ["../../a", "../../A", "..\\..\\a\x9b[2J$^$", "/a"]
    dense, lif = bs.DenseLayer(rng.random((5, 5))), bs.LifLayer(0.9)
    layers = [dense, lif, bs.LifLayer(max_spikes=3), bs.LifLayer(0.5, None)]
    network = bs.Network(dict(zip(names, layers, strict=True)), (5,))
    inputs = rng.random((2, 20, 5))
    simulator = bs.Simulator(network, bs.Stochastic(16), inputs, "cpu")
    simulator.run(inputs, record=names, trace="run.h5", first_sample=7)
    status, lines, _ = command("show run.h5 --plots in/here --sample 8")
    assert status == 0
    assert all(line.isprintable() for line in lines)
    files = sorted(tmp_path.parent.glob(f"{tmp_path.name}/**/*.png"))
    assert [str(each.relative_to(tmp_path / "in" / "here")) for each in files] == [
        "0-______a-correlation.png",
        "0-______a-streams.png",
        "1-______A-raster.png",
        "1-______A-voltages.png",
        "2-______a__2J___-raster.png",
        "2-______a__2J___-voltages.png",
        "3-_a-voltages.png",
    ]
    assert all(imread(each).std() > 0.02 for each in files)


@pytest.mark.parametrize("duration", [0, 9])
def test_plots_end_with_their_sequence(command, tmp_path, rng, duration):
    network = bs.Network([bs.DenseLayer(rng.random((3, 3))), bs.LifLayer(0.9)], (3,))
    inputs = rng.random((1, 20, 3))
    simulator = bs.Simulator(network, bs.Stochastic(16), inputs, "cpu")
    simulator.run(inputs, record=network.names, durations=[duration], trace="padded.h5")
    simulator.run(inputs[:, :duration], record=network.names, trace="cut.h5")
    pictures = []
    for name in ("padded", "cut"):
        assert command(f"show {name}.h5 --plots {name}")[0] == 0
        pictures.append({file.name: file.read_bytes() for file in (tmp_path / name).iterdir()})
    assert pictures[0] == pictures[1] != {}


def test_a_trace_with_nothing_to_plot(command, result, tmp_path):
    assert (
        "none: the trace has no streams, spikes or voltages" in command("show run.h5 --plots p")[1]
    )
    assert not (tmp_path / "p").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show run.h5 --sample 10", "needs --plots"),
        ("show run.h5 --plots p --sample 0", "no sample 0: it has samples 10 to 15"),
        ("show run.h5 --plots model.h5", "'model.h5': it is not a folder"),
        ("show model.h5 --plots p", "only a trace has signals to plot"),
        ("compare run.h5 model.h5", "not a bitspike trace, but a bitspike model"),
    ],
)
def test_refusals(command, result, cnn, line, message):
    cnn.save("model.h5")
    status, lines, error = command(line)
    assert (status, lines) == (2, [""])
    assert message in error


def test_compare(command, result):
    shutil.copy("run.h5", "other.h5")
    status, lines, _ = command("compare run.h5 other.h5")
    assert (status, lines[0]) == (0, "ok: the same bits in both traces (samples: 6, signals: 4)")
    flip_bit("other.h5", "outputs", (1, 2))
    status, lines, _ = command("compare run.h5 other.h5")
    assert status == 1
    assert lines[0].startswith("MISMATCH: layer 'dense1' differs in outputs, sample 11")


@pytest.mark.parametrize("version", ["format_version", "numerics_version"])
def test_a_newer_version_is_refused_by_name(command, result, version):
    with h5py.File(shutil.copy("run.h5", "new.h5"), "r+") as file:
        file.attrs[version] = 3
    for read in (
        bs.load,
        bs.verify,
        bs.Trace,
        bs.assert_replays,
        lambda b: bs.compare("run.h5", b),
    ):
        with pytest.raises(OSError, match=f"new.h5': its {version} is 3.*upgrade bitspike"):
            read("new.h5")
    status, _, error = command("show new.h5")
    assert (status, f"its {version} is 3" in error) == (2, True)
