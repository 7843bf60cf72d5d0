import subprocess
import sys

import pytest

FAULTY = """
import os, sys, fuzz
def exhaust():
    try:
        bytes(2**33)
    except MemoryError:
        raise ValueError("refused too late") from None
faults = [int, lambda: int("?"), lambda: {}[1], os.abort, exhaust, lambda: os.read(os.pipe()[0], 1)]
fuzz.READERS["faulty"] = lambda dice, folder: faults.pop(0)
fuzz.PATIENCE_SECONDS = 1
sys.exit(fuzz.main())
"""


def fuzz(repository, findings, *arguments):
    command = [sys.executable, *arguments, "--findings", findings]
    folder = repository / "tests" / "fuzz"
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_every_reader_withstands_some_damaged_files(repository, tmp_path):
    done = fuzz(repository, tmp_path, "fuzz.py", "--files", "15")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "onnx, seeds 0 to 14" in done.stdout


def test_exceptions_crashes_exhaustion_and_hangs_are_findings(repository, tmp_path):
    done = fuzz(repository, tmp_path, "-c", FAULTY, "faulty", "--files", "6")
    assert done.returncode == 1
    assert "1 read, 1 refused, 4 findings" in done.stdout
    assert {path.name for path in tmp_path.iterdir()} == {f"faulty-{n}" for n in (2, 3, 4, 5)}


@pytest.mark.parametrize(
    ("reader", "seed"),
    [
        ("matlab", 52),  # A type that SciPy does not know
        ("matlab", 72),  # More elements than the file could hold
        ("liberty", 29),  # A flip-flop without an output
        ("liberty", 48),  # A table without values
        ("liberty", 96),  # A unit of 0
        ("manifest", 59),  # A layer without an identifier
    ],
)
def test_damage_that_needs_a_check_of_its_own_is_refused(repository, tmp_path, reader, seed):
    done = fuzz(repository, tmp_path, "fuzz.py", reader, "--first", str(seed), "--files", "1")
    assert "0 read, 1 refused" in done.stdout, done.stdout + done.stderr
