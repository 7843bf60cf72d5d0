"""The portable kernels under Oclgrind, which reports races and accesses out of bounds."""

import os
import re
import subprocess
import sys
from pathlib import Path

WORKLOAD = Path(__file__).with_name("oclgrind_workload.py")
FOR_TENSOR_CORES = {"conv_bytes", "pack_bytes", "byte_fragments"}
FOR_TENSOR_CORES |= {"multiply_spikes", "spikes_to_bytes", "weights_as_bytes", "weights_in_stages"}
FOR_TENSOR_CORES |= {"multiply_cycles", "stage_cycles", "lay_out_cycles"}
FOR_TENSOR_CORES |= {"multiply_ranks", "lay_out_weights"}


def run_workload(folder, defines=""):
    environment = os.environ | {
        "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
        "XDG_CACHE_HOME": str(folder),
        "OCLGRIND_LOG": str(folder / "errors.log"),
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_INST_COUNTS": "1",
        "OCLGRIND_MAX_ERRORS": "10",
        # Oclgrind cannot interpret the hints about aliases that inlining leaves.
        "OCLGRIND_BUILD_OPTIONS": f"-fno-inline -Dalways_inline= {defines}",
    }
    done = subprocess.run(
        [sys.executable, WORKLOAD], env=environment, capture_output=True, text=True
    )
    return done, (folder / "errors.log").read_text()


def test_no_portable_kernel_races_or_leaves_its_buffers(tmp_path, repository):
    done, errors = run_workload(tmp_path)
    assert errors == ""
    assert done.returncode == 0, done.stderr
    source = "".join(path.read_text() for path in (repository / "gpu").rglob("*.cl"))
    kernels = set(re.findall(r"^kernel.*?void (\w+)", source, re.MULTILINE))
    assert set(re.findall(r"for kernel '(\w+)'", done.stdout)) == kernels - FOR_TENSOR_CORES


def test_a_missing_barrier_would_be_reported(tmp_path):
    _, errors = run_workload(tmp_path, defines="-Dbarrier(flags)=")
    assert "data race" in errors
