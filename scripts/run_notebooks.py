"""Run the notebooks and store their outputs, so that they can be read as they are."""

import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

for file in sorted((Path(__file__).parents[1] / "examples" / "notebooks").glob("*.ipynb")):
    notebook = nbformat.read(file, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        NotebookClient(
            notebook, record_timing=False, coalesce_streams=True, resources=resources
        ).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # Without progress bars and other libraries' logs.
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]
    nbformat.write(notebook, file)
