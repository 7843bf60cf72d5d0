"""Sweeps on one cluster of two worker processes."""

import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas
import pytest
from distributed import Future, WorkerPlugin

import bitspike as bs
from bitspike import _core, _tune
from bitspike._cli.local_cluster import local_client
from bitspike._cli.main import main
from bitspike._sweep.store import Store
from sweep_support import DESIGNS, SAMPLES, expected_counts, other_simulator, problem, save_files

ALL_BLOCKS = {(design, first) for design in range(len(DESIGNS)) for first in range(0, SAMPLES, 10)}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Watch(WorkerPlugin):
    """Logs the networks that a worker receives and the blocks that it starts, then acts."""

    name = "watch"

    def __init__(self, folder, act):
        self.folder, self.act = folder, act

    def setup(self, worker):
        self.originals = run, build = bs.Simulator.run, bs.Network.__init__

        def watched_run(simulator, inputs, **options):
            design = DESIGNS.index(simulator.design)
            self.log("blocks", design, options["first_sample"])
            self.act(self, design)
            return run(simulator, inputs, **options)

        def watched_build(network, *arguments, **options):
            self.log("networks")
            build(network, *arguments, **options)

        bs.Simulator.run, bs.Network.__init__ = watched_run, watched_build

    def teardown(self, worker):
        bs.Simulator.run, bs.Network.__init__ = self.originals

    def log(self, name, *numbers):
        with (self.folder / name).open("a") as file:
            file.write(" ".join(map(str, [os.getpid(), *numbers])) + "\n")

    def read(self, name):
        file = self.folder / name
        lines = file.read_text().splitlines() if file.exists() else []
        return [tuple(map(int, line.split())) for line in lines]

    def blocks(self):
        return [line[1:] for line in self.read("blocks")]


def wait_for_both_workers(watch, _design):
    wait_until(lambda: len({pid for pid, *_ in watch.read("blocks")}) > 1)


def die_together(watch, _design):
    if len(watch.blocks()) > 8 and len(watch.read("deaths")) < 2:
        watch.log("deaths")
        wait_until(lambda: len(watch.read("deaths")) == 2)
        os.kill(os.getpid(), signal.SIGKILL)


def die_of_fixed_point(_watch, design):
    if design == 1:
        os.kill(os.getpid(), signal.SIGKILL)


def pause_after_eight_blocks(watch, _design):
    wait_until(lambda: len(watch.blocks()) <= 8 or (watch.folder / "go").exists())


@pytest.fixture(scope="module")
def client():
    with local_client(2) as client:
        yield client


def wait_until_idle(client):
    """Nothing of a sweep stays behind, however it ended."""
    wait_until(lambda: not client.cluster.scheduler.tasks)
    client.wait_for_workers(2)
    wait_until(
        lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
    )


@pytest.fixture
def watching(client, tmp_path):
    def start(act):
        client.register_plugin(watch := Watch(tmp_path, act))
        return watch

    yield start
    (tmp_path / "go").touch()
    wait_until_idle(client)
    client.unregister_worker_plugin(Watch.name)


def test_equal_counts_and_the_data_reaches_each_worker_once(client, watching):
    watch = watching(wait_for_both_workers)
    given = problem(top_k=2)
    table = bs.sweep(**given, executor=client)
    assert table["correct"].tolist() == expected_counts(given)
    assert table.drop(columns="seconds").equals(bs.sweep(**given).drop(columns="seconds"))
    assert sorted(watch.blocks()) == sorted(ALL_BLOCKS)
    assert sorted(watch.read("networks")) == sorted(
        (pid,) for pid in client.run(os.getpid).values()
    )


def test_designs_are_priced_on_the_workers(client):
    given = problem(estimate={"costs": bs.hardware.Costs()})
    table = bs.sweep(**given, executor=client).drop(columns="seconds")
    assert table.energy.notna().any()
    here = bs.sweep(**given).drop(columns="seconds")
    pandas.testing.assert_frame_equal(table, here, check_exact=True)


def test_large_data_gives_no_warning(client, recwarn):
    given = problem(400_000, designs=DESIGNS[:1], block_size=100_000)
    assert bs.sweep(**given, executor=client)["correct"].tolist() == expected_counts(given)
    assert not recwarn.list


def test_repeated_steps_travel_once(client, monkeypatch):
    def submit(function, job, *arguments, **options):
        sizes.append(len(pickle.dumps(job)))
        return type(client).submit(client, function, job, *arguments, **options)

    sizes = []
    monkeypatch.setattr(client, "submit", submit)
    given = problem(designs=DESIGNS[:2])
    given["network"] = bs.Network([*given["network"].layers.values(), bs.LifLayer()], (7,))
    view = np.broadcast_to(given["inputs"][:, None], (SAMPLES, 100, 7))
    given |= {"inputs": view, "calibration": view}
    assert bs.sweep(**given, executor=client)["correct"].tolist() == expected_counts(given)
    assert sizes[0] < view.nbytes / 10


def test_the_workers_warnings_reach_the_caller(client):
    given = problem(designs=DESIGNS[1:2])
    with pytest.warns(UserWarning, match="Fixed.*range"):
        bs.sweep(**given | {"calibration": 1000 * given["calibration"]}, executor=client)


def test_spike_trains_travel(client, rng):
    network = bs.Network([bs.DenseLayer(rng.normal(size=(6, 7))), bs.LifLayer()], input_shape=(7,))
    given = problem(
        network=network,
        designs=[bs.Fixed(), bs.Stochastic(16)],
        inputs=bs.Streams.from_bits(rng.random((SAMPLES, 7, 9)) < 0.5),
        calibration=None,
        input_spikes=1,
    )
    assert bs.sweep(**given, executor=client)["correct"].tolist() == expected_counts(given)


def test_one_design_fails_and_the_others_finish(client):
    given = problem(designs=[DESIGNS[1], bs.Fixed(layers={"dense9": bs.Float()}), DESIGNS[2]])
    with pytest.warns(UserWarning, match="1 of 3 designs failed.*dense9"):
        table = bs.sweep(**given, executor=client)
    assert table["correct"][[0, 2]].tolist() == expected_counts(problem(designs=DESIGNS[1:3]))
    assert table["error"].isna().tolist() == [True, False, True]


def test_no_result_is_fetched_of_a_design_that_has_failed(client, monkeypatch):
    """Dask logs an error for each one that is cancelled while it is on its way."""
    fetched = []
    gather = client._gather

    def watched(futures, *arguments, **options):
        fetched.extend(future.key[1] for future in futures)
        return gather(futures, *arguments, **options)

    monkeypatch.setattr(client, "_gather", watched)
    designs = [bs.Fixed(bits, layers={"dense9": bs.Float()}) for bits in range(2, 8)]
    with pytest.warns(UserWarning, match="6 of 6 designs failed"):
        bs.sweep(**problem(designs=designs, block_size=3), executor=client)
    assert sorted(fetched) == list(range(6))


def test_sweeps_at_once_share_a_cluster_and_a_store(client, tmp_path):
    sweeps = [problem(), problem(), problem(labels=np.arange(SAMPLES) % 6)]
    with ThreadPoolExecutor(3) as pool:
        tables = pool.map(lambda own: bs.sweep(**own, executor=client, store=tmp_path), sweeps)
    assert [table["correct"].tolist() for table in tables] == list(map(expected_counts, sweeps))


def test_simulators_reach_each_worker_once(client, watching):
    watch = watching(wait_for_both_workers)
    own = [
        other_simulator(design, step) for design, step in zip(DESIGNS[1:3], (13, 17), strict=True)
    ]
    given = problem(network=None, designs={"mine": own}, calibration=None)
    table = bs.sweep(**given, executor=client)
    runs = [each.run(given["inputs"], given["labels"]) for each in own]
    assert table["correct"].tolist() == [run.correct for run in runs]
    received = watch.read("networks")
    assert [received.count(worker) for worker in set(received)] == [2, 2]


class WatchTuning(Watch):
    def setup(self, worker):
        self.original = tune = _tune.tune

        def watched(*arguments, **options):
            self.log("tunings")
            return tune(*arguments, **options)

        _tune.tune = watched

    def teardown(self, worker):
        _tune.tune = self.original


def test_a_design_is_tuned_once_on_the_whole_cluster(client, tmp_path, monkeypatch):
    designs = [*DESIGNS[:3], bs.Fixed(layers={"dense9": bs.Float()})]
    given = problem(designs=designs, tune=True, seeds=2)
    client.register_plugin(watch := WatchTuning(tmp_path, None))
    try:
        with pytest.warns(UserWarning, match="1 of 5 designs failed.*while tuning"):
            table = bs.sweep(**given, executor=client, store=tmp_path / "store")
            here = bs.sweep(**given)
        assert table.drop(columns="seconds").equals(here.drop(columns="seconds"))
        bs.sweep(**given | {"designs": designs[:3]}, executor=client, store=tmp_path / "store")
        assert len(watch.read("tunings")) == 3
        monkeypatch.setattr(_tune, "VERSION", -1)
        with pytest.raises(RuntimeError, match="of tune, but the sweep has -1"):
            bs.sweep(**given, executor=client)
    finally:
        wait_until_idle(client)
        client.unregister_worker_plugin(Watch.name)


def test_what_is_wrong_with_a_worker_stops_the_sweep(client, monkeypatch):
    with pytest.raises(ValueError, match="abacus"):
        bs.sweep(**problem(device="abacus"), executor=client)
    monkeypatch.setattr(_core, "numerics_version", 999)
    with pytest.raises(RuntimeError, match=r"a worker has bitspike .* but the sweep has 999"):
        bs.sweep(**problem(), executor=client)
    wait_until_idle(client)


def test_ctrl_c_cancels_what_has_not_started(client, watching, tmp_path, monkeypatch):
    watch = watching(pause_after_eight_blocks)
    monkeypatch.setattr(Store, "keep", lambda *_: signal.raise_signal(signal.SIGINT))
    # The traceback is kept, as a notebook keeps it, so nothing is left to garbage collection.
    with pytest.raises(KeyboardInterrupt) as _kept:
        bs.sweep(**problem(), executor=client, store=tmp_path / "store")
    wait_until(lambda: not client.cluster.scheduler.tasks)
    (tmp_path / "go").touch()
    wait_until_idle(client)
    assert len(watch.blocks()) < len(ALL_BLOCKS) / 2


def test_the_commands_workers_leave_ctrl_c_to_it(client):
    workers = client.run(os.getpid)
    client.run(lambda: signal.raise_signal(signal.SIGINT))
    assert bs.sweep(**problem(designs=DESIGNS[:1]), executor=client)["error"].isna().all()
    assert client.run(os.getpid) == workers


def test_a_sweep_that_the_cluster_cancels_says_so(client, watching, tmp_path, monkeypatch):
    watching(pause_after_eight_blocks)

    def cancel(*_):
        client.cancel([Future(key, client) for key in list(client.futures)])

    monkeypatch.setattr(Store, "keep", cancel)
    with pytest.raises(RuntimeError, match="the cluster cancelled the sweep"):
        bs.sweep(**problem(), executor=client, store=tmp_path / "store")


def test_a_killed_driver_repeats_no_finished_block(client, watching, tmp_path):
    watch = watching(pause_after_eight_blocks)
    store = tmp_path / "store"
    script = (
        "import sys, bitspike, distributed, sweep_support\n"
        "client = distributed.Client(sys.argv[1])\n"
        "bitspike.sweep(**sweep_support.problem(), executor=client, store=sys.argv[2])"
    )

    def saved_blocks():
        # Path.glob fails on a folder that goes while it looks.
        return sum(name.endswith(".json") for *_, names in os.walk(store) for name in names)

    command = [sys.executable, "-c", script, client.scheduler.address, store]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1] / "support") as driver:
        try:
            wait_until(lambda: saved_blocks() >= 5 or driver.poll() is not None)
        finally:
            driver.kill()
    assert driver.returncode == -signal.SIGKILL
    (tmp_path / "go").touch()
    wait_until_idle(client)
    finished = {file: file.stat().st_ino for file in store.glob("*/*.json")}
    (tmp_path / "blocks").unlink()

    table = bs.sweep(**problem(), executor=client, store=store)
    assert table["correct"].tolist() == expected_counts(problem())
    assert 0 < len(watch.blocks()) == len(ALL_BLOCKS) - len(finished)
    assert finished == {file: file.stat().st_ino for file in finished}


def test_the_command_takes_a_scheduler(client, watching, tmp_path, monkeypatch, capsys):
    watch = watching(pause_after_eight_blocks)
    monkeypatch.chdir(tmp_path)
    line = save_files('[[design]]\narithmetic = "fixed"\nbits = 3\n')
    assert main([*line.split(), "--scheduler", client.scheduler.address]) == 0
    assert f"{expected_counts(problem())[1] / SAMPLES:.2%}" in capsys.readouterr().out
    assert watch.blocks() == [(1, 0)]


def test_every_worker_is_killed_and_new_ones_finish(client, watching):
    watch = watching(die_together)
    table = bs.sweep(**problem(), executor=client)
    assert table["correct"].tolist() == expected_counts(problem())
    dead = {pid for (pid,) in watch.read("deaths")}
    assert len(dead) == 2
    assert watch.read("blocks")[-1][0] not in dead


def test_a_design_that_kills_its_workers_fails_alone(client, watching, monkeypatch):
    watching(die_of_fixed_point)
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    given = problem(designs=[DESIGNS[1], DESIGNS[2], DESIGNS[3]], block_size=SAMPLES)
    with pytest.warns(UserWarning, match="1 of 3 designs failed.*KilledWorker"):
        table = bs.sweep(**given, executor=client)
    assert table["correct"][1:].tolist() == expected_counts(given)[1:]
