import doctest
import importlib
import pkgutil
import re

import numpy as np

import bitspike as bs

MODULES = [
    module.name
    for module in pkgutil.walk_packages(bs.__path__, "bitspike.")
    if module.name != "bitspike.__main__"
]


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcomes = [
        doctest.testmod(importlib.import_module(name), extraglobs={"bs": bs, "np": np})
        for name in MODULES
    ]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert sum(outcome.failed for outcome in outcomes) == 0


def test_the_readme_example(repository, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code = re.search(r"```python\n(.*?)```", (repository / "README.md").read_text(), re.DOTALL)
    exec(code[1], {})
    assert "the same bits on cpu:scalar" in capsys.readouterr().out
