import nbformat
import pytest
from conftest import REPOSITORY
from nbclient import NotebookClient

NOTEBOOKS = sorted((REPOSITORY / "examples" / "notebooks").glob("*.ipynb"))
# What the text of a notebook rests on. If one of these moves, rewrite the text.
QUOTED = {
    "1_streams": ["xor=184", "exact 20.4 plain 34.1 xor=56 20.0"],
    "2_cnn": [
        "default least_error 85.2% 91.0% 92.4% 93.0%",
        "default max 80.0% 88.0%",
        "plain Sobol least_error 80.6% 80.6% 83.2% 89.8% 91.0%",
        "plain Sobol max 72.0% 67.4% 73.2% 85.0%",
        "conv1 16, conv2 16, dense1 32: 1.6%",
    ],
}


def check_outputs(notebook, quoted):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 4
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
    texts = [output.get("text") or output.data["text/plain"] for output in outputs]
    shown = " ".join("".join(texts).split())
    assert [figures for figures in quoted if figures not in shown] == []


@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_a_notebook_is_stored_with_the_outputs_of_one_run(file):
    notebook = nbformat.read(file, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1)), "run scripts/run_notebooks.py"
    check_outputs(notebook, QUOTED.get(file.stem, []))


@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_a_notebook_runs_and_draws(file, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(file, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    check_outputs(notebook, QUOTED.get(file.stem, []))
