"""Runs the examples of a page, top to bottom, as a reader would type them.

A ``python`` block runs, and so do the ``bitspike`` commands of a ``sh`` block. A ``text`` block
right after a ``python`` one is what that prints. What needs hardware that CI lacks is fenced as
``py`` or ``bash``.
"""

import contextlib
import io
import re
import shlex
import shutil
from pathlib import Path

import numpy as np

import bitspike as bs
from bitspike._cli.main import main

REPOSITORY = Path(__file__).resolve().parents[3]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
BLOCK = re.compile(
    r"^```(?P<language>\w*)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)

OWN_FILES = {
    "model.onnx": "tests/exports/keras_lenet_opset15.onnx",
    "fashion_snn.nir": "tests/exports/fashion_snn.nir",
    "fashion_test.npz": "python/bitspike/demo_data/fashion_test.npz",
}
OUTSIDE_FILES = ("mnist-8.onnx", "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz")


def commands(block):
    lines = block["code"].replace("\\\n", "").splitlines() if block["language"] == "sh" else []
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bitspike ")]


def examples(page):
    blocks = BLOCK.finditer(page.read_text())
    return [block for block in blocks if block["language"] == "python" or commands(block)]


def run_examples(page, request):
    blocks = examples(page)
    request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    _provide_files(page, "".join(block["code"] for block in blocks), request)
    namespace = {"__name__": "__main__"}
    for block in blocks:
        if block["language"] == "python":
            _run_python(page, block, namespace)
            namespace.update(bs=bs, np=np)
        for arguments in commands(block):
            limit = ["--limit", "16"] if arguments[0] in ("run", "sweep") else []
            assert main(arguments + limit) == 0, arguments
    for name, test in list(namespace.items()):
        if name.startswith("test_"):
            test()


def _provide_files(page, code, request):
    for name, source in OWN_FILES.items():
        if name in code:
            shutil.copy(REPOSITORY / source, name)
    for name in OUTSIDE_FILES:
        if name in code:
            shutil.copy(request.getfixturevalue("outside_data") / "mnist" / name, name)
    for block in BLOCK.finditer(page.read_text()):
        if block["language"] == "toml":
            Path("designs.toml").write_text(block["code"])


def _run_python(page, block, namespace):
    # So that a traceback shows the lines of the page.
    padding = "\n" * block.string.count("\n", 0, block.start("code"))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(padding + block["code"], page, "exec"), namespace)
    if block["output"] is not None:
        lines = [line.rstrip() for line in printed.getvalue().splitlines()]
        assert lines == block["output"].splitlines(), f"it prints:\n{printed.getvalue()}"
