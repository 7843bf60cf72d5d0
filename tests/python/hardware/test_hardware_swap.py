"""Whenever an export is cut short, its folder holds one whole export and the user's files."""

import errno
import itertools
import os
import shutil

import pytest

import bitspike as bs

CHANGES = ("rename", "replace", "link", "symlink", "unlink", "rmdir", "mkdir")
OWN = {"testbench.v": b"module", "mine.hex": b"12\n", "logs/run.log": b"passed"}


def content(folder):
    files = [*folder.glob("[!.]*"), *folder.glob("logs/*")]
    return {str(each.relative_to(folder)): each.read_bytes() for each in files if each.is_file()}


@pytest.fixture
def exports(tmp_path):
    """Two ways to export, which share some names, and what each leaves in the user's folder."""
    network = bs.Network([bs.DenseLayer([[0.5, -1.0]])], 2)
    simulator = bs.Simulator(network, bs.Fixed(8), ranges={"dense1": 1}, device="cpu")
    simulator.run([[1, 0.25], [0.5, 0.75]], record="dense1", trace=tmp_path / "run.h5")

    def export(folder, sample, *signals):
        trace = tmp_path / "run.h5"
        bs.hardware.write_vectors(trace, "dense1", folder, samples=sample, signals=signals)

    def old(folder):
        (folder / "logs").mkdir(parents=True)
        for name, text in OWN.items():
            (folder / name).write_bytes(text)
        export(folder, 0, "levels", "sums")
        return folder

    def new(folder):
        export(folder, 1, "levels", "output")

    new(tmp_path / "alone")
    return old, new, [content(old(tmp_path / "before")), content(tmp_path / "alone") | OWN]


def before_each_change(patch, action):
    def watched(real):
        def call(*arguments, **options):
            action()
            return real(*arguments, **options)

        return call

    for name in CHANGES:
        patch.setattr(os, name, watched(getattr(os, name)))


def test_a_kill_at_any_moment_and_the_export_after_it(exports, tmp_path, monkeypatch):
    old, new, (before, after) = exports
    folder, killed, busy = old(tmp_path / "vectors"), [], []

    def keep_what_a_kill_would_leave():
        if not busy:
            busy.append(True)
            killed.append(shutil.copytree(folder, tmp_path / str(len(killed)), symlinks=True))
            busy.clear()

    with monkeypatch.context() as patch:
        before_each_change(patch, keep_what_a_kill_would_leave)
        new(folder)
    found = [content(each) for each in killed]
    assert before in found and after in found
    assert found == [before] * found.count(before) + [after] * found.count(after)
    for each in [*killed, folder]:
        for part in each.glob("bitspike-*.part"):
            shutil.rmtree(part)
        assert content(each) in (before, after)
        new(each)
        assert content(each) == after
        assert_plain(each)


def assert_plain(folder):
    assert not [each for each in folder.iterdir() if each.is_symlink() or each.name[0] == "."]


@pytest.mark.parametrize("has_links", [True, False])
def test_ctrl_c_at_any_moment(exports, tmp_path, monkeypatch, has_links):
    old, new, wholes = exports

    def refuse(*_):
        raise OSError(errno.EPERM, "no links here")

    if not has_links:
        monkeypatch.setattr(os, "symlink", refuse)
    for moment in itertools.count():
        folder, left = old(tmp_path / str(moment)), [moment]

        def interrupt(left=left):
            left[0] -= 1
            if left[0] == -1:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            before_each_change(patch, interrupt)
            try:
                new(folder)
                break
            except KeyboardInterrupt:
                pass
        assert content(folder) in wholes
        assert_plain(folder)
    assert moment > 10
    assert content(folder) == wholes[1]
