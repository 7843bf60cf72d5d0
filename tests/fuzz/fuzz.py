"""Give damaged files to bitspike's readers: ``python tests/fuzz/fuzz.py --seconds 60 onnx nir``.

Each file is read in a process of its own, which must return or raise ValueError, TypeError or
OSError. Anything else is a finding: its files and report are kept, and the exit status is 1.
"""

import argparse
import faulthandler
import itertools
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "python" / "support"))

from readers import READERS

import bitspike as bs

PATIENCE_SECONDS = 20
SPARE_BYTES = 3 << 30
VERDICTS = {0: "read", 100: "refused"}


def ran_out_of_memory(error):
    return bool(error) and (isinstance(error, MemoryError) or ran_out_of_memory(error.__context__))


def exit_status_of(read, report):
    """This is the whole life of a child process."""
    with report.open("w") as stream:
        os.dup2(stream.fileno(), 2)
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(PATIENCE_SECONDS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    warnings.simplefilter("error", RuntimeWarning)
    try:
        read()
    except BaseException as error:
        if isinstance(error, ValueError | TypeError | OSError) and not ran_out_of_memory(error):
            return 100
        traceback.print_exc()
        return 1
    return 0


def verdict_on(reader, seed, findings):
    with tempfile.TemporaryDirectory() as folder:
        read = READERS[reader](random.Random(seed), Path(folder))
        report = Path(folder, "report.txt")
        if (child := os.fork()) == 0:
            os._exit(exit_status_of(read, report))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status not in VERDICTS:
            kept = shutil.copytree(
                folder, findings / f"{reader}-{seed}", symlinks=True, dirs_exist_ok=True
            )
            lines = report.read_text(errors="replace").splitlines()
            why = signal.Signals(-status).name if status < 0 else lines[-1][:200]
            print(f"{kept}: {why}", flush=True)
    return VERDICTS.get(status, "findings")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", help=f"of {', '.join(READERS)}; by default all")
    parser.add_argument("--seconds", type=float, default=60, help="for each reader")
    parser.add_argument("--files", type=int, help="the most for each reader")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--findings", type=Path, default=Path("build/findings"))
    options = parser.parse_args()
    bs.set_threads(1)
    warnings.simplefilter("ignore")
    is_clean = True
    for reader in options.readers or READERS:
        end = time.monotonic() + options.seconds
        totals = Counter()
        for seed in itertools.islice(itertools.count(options.first), options.files):
            totals[verdict_on(reader, seed, options.findings)] += 1
            if time.monotonic() > end:
                break
        counts = (f"{totals[verdict]} {verdict}" for verdict in ("read", "refused", "findings"))
        print(f"{reader}, seeds {options.first} to {seed}: {', '.join(counts)}", flush=True)
        is_clean &= not totals["findings"]
    return 0 if is_clean else 1


if __name__ == "__main__":
    sys.exit(main())
