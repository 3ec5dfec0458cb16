"""Running the training notebook."""

from forgerl_training.run_folder import RunFolder
from support import ROOT


def read_notebook():
    import nbformat

    return nbformat.read(ROOT / "training" / "ForgeRL_Training.ipynb", as_version=4)


def run_notebook(settings, folder):
    """With a line added to its parameters. It must reach its table and its plot."""
    import nbclient

    notebook = read_notebook()
    (parameters,) = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", ()))
    parameters.source += f"\n{settings}"
    nbclient.execute(notebook, cwd=str(folder), timeout=1800)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("\ntrained    success" in output.get("text", "") for output in outputs)
    assert any("application/vnd.plotly.v1+json" in output.get("data", ()) for output in outputs)
    return RunFolder(folder / "runs" / "notebook")
