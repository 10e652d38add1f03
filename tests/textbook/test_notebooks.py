import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@each_notebook
def test_it_reads_well_on_a_repository_page(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(o.output_type == "error" or o.get("name") == "stderr" for o in outputs)
    texts = "".join(o.get("text", "") + o.get("data", {}).get("text/plain", "") for o in outputs)
    assert not re.search(r"(^|[\s'\"])/\w+/", texts), "an output shows a local path"
    assert path.stat().st_size < 300_000


@pytest.mark.slow
@each_notebook
def test_it_runs_and_its_assertions_hold(path, tmp_path):
    NotebookClient(nbformat.read(path, 4), resources={"metadata": {"path": tmp_path}}).execute()
