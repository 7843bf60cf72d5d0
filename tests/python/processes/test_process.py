"""What a run does to, and needs from, the process around it."""

import ctypes
import os
import platform
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import bitspike as bs

ENDLESS_RUN = """
import numpy as np, bitspike as bs
network = bs.Network([bs.DenseLayer(np.ones((512, 1))), {last}], (1,))
design = bs.Stochastic(2**20, inputs=bs.Philox(1))
simulator = bs.Simulator(network, design, ranges=dict(dense1=1), device="cpu:scalar")
simulator.run(np.full({shape}, 0.3), trace="run.h5")
"""

WITHOUT_OPENCL = """
import bitspike as bs
assert all(device.name.startswith("cpu:") for device in bs.devices())
assert bs.encode([0.5], 64).counts() == 32
bs.encode([0.5], 64, device="gpu")
"""


@pytest.mark.parametrize(
    ("last", "shape"),
    [("", (100_000, 1)), ("bs.CausalConvLayer(np.ones((512, 2)))", (2, 100_000, 1))],
)
def test_a_run_shows_progress_and_stops_at_ctrl_c(tmp_path, last, shape):
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS_RUN.format(last=last, shape=shape)],
        stderr=subprocess.PIPE,
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            assert child.stderr.read(8) == b"\rrunning"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[1].endswith(b"KeyboardInterrupt\n")
        finally:
            child.kill()
    assert list(tmp_path.iterdir()) == []


def test_python_threads_go_on_during_a_run(tmp_path):
    network = bs.Network([bs.DenseLayer(np.ones((256, 256)))], (256,))
    simulator = bs.Simulator(network, bs.Float(), device="cpu:scalar")
    run = threading.Thread(
        target=simulator.run, args=(np.ones((1000, 256)),), kwargs={"trace": tmp_path / "t.h5"}
    )
    run.start()
    # The temporary file exists only while the extension runs.
    seen = set()
    while run.is_alive():
        seen |= {path.suffix for path in tmp_path.iterdir()}
    assert ".part" in seen


@pytest.mark.parametrize("missing", ["loader", "platform"])
def test_without_opencl_the_cpu_runs_and_gpu_says_why(tmp_path, missing):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OCL_ICD")}
    environment["OCL_ICD_VENDORS"] = str(tmp_path)
    if missing == "loader":
        (tmp_path / "libOpenCL.so.1").touch()
        environment["LD_LIBRARY_PATH"] = str(tmp_path)
    child = subprocess.run(
        [sys.executable, "-c", WITHOUT_OPENCL], env=environment, capture_output=True, text=True
    )
    last_line = child.stderr.splitlines()[-1]
    assert last_line.startswith("ValueError: device 'gpu' is not available")
    assert missing in last_line


def test_a_child_process_sees_the_same_devices():
    names = [device.name for device in bs.devices()]
    script = "import bitspike as bs; print(*(device.name for device in bs.devices()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == names


def run_script(script, folder):
    child = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert child.returncode == 0, child.stderr


def test_the_process_may_end_while_a_daemon_thread_runs(tmp_path):
    script = """
import threading, time, numpy as np, bitspike as bs
simulator = bs.Simulator(bs.Network([bs.DenseLayer(np.eye(256))], 256), bs.Float(), device="cpu")
x = np.ones((200, 256), np.float32)
threading.Thread(target=lambda: all(map(simulator.run, [x] * 10**6)), daemon=True).start()
time.sleep(0.2)
"""
    run_script(script, tmp_path)


def test_a_forked_child_keeps_the_cpu_and_files(tmp_path):
    script = """
import os, threading, numpy as np, bitspike as bs
network = bs.Network([bs.DenseLayer(np.random.default_rng(0).random((999, 999)))], 999)
network.save("model.h5")
bs.devices()
saver = threading.Thread(target=lambda: [network.save("other.h5") for _ in range(5)])
saver.start()
while saver.is_alive():
    if os.fork() == 0:
        result = bs.Simulator(bs.load("model.h5"), bs.Float()).run(np.zeros((99, 999)))
        os._exit(result.outputs.any() or not all(d.name.startswith("cpu") for d in bs.devices()))
    assert os.wait()[1] == 0
"""
    run_script(script, tmp_path)


def test_float64_becomes_float32_whatever_the_rounding_mode():
    libm, toward_zero = (
        ctypes.CDLL("libm.so.6"),
        0xC00 if platform.machine() == "x86_64" else 0xC00000,
    )
    one = np.ones((1, 1, 1, 1))
    assert libm.fesetround(toward_zero) == 0
    try:
        added = bs.ops.add([0.1], [0.0], device="cpu")
        scaled, _ = bs.ops.gated_delta(one, one, one, one[0], one[0], scale=0.1, device="cpu")
    finally:
        libm.fesetround(0)
    assert added == scaled == np.float32(0.1)


def test_ci_has_an_opencl_device():
    if not os.environ.get("CI"):
        pytest.skip("only CI promises one")
    assert any(device.name.startswith("opencl:") for device in bs.devices())


def test_the_number_of_threads_is_checked():
    with pytest.raises(ValueError, match="threads must be from 1"):
        bs.set_threads(0)
