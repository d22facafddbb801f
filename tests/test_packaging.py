import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.models import SMALLEST

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_everything_and_answers_from_elsewhere(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    shutil.copytree(ROOT, source, ignore=litter)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        shipped = set(wheel.namelist())
        wheel.extractall(site)
    modules = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("llmkg/**/*.py")}
    assets = [*ROOT.glob("prompts/*.jinja"), *ROOT.glob("retrieval/*.toml")]
    assert shipped >= modules | {f"llmkg/assets/{path.parent.name}/{path.name}" for path in assets}
    assert {name.split("/")[0] for name in shipped if ".dist-info" not in name} == {"llmkg"}

    (tmp_path / "graph.tsv").write_text("Orla\tlocated in\tTartu\n")
    ask = ["ask", "graph.tsv", "Where is Orla located?", "--model", SMALLEST, "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "llmkg", *ask],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        check=True,
        capture_output=True,
    )
    assert json.loads(done.stdout)["answers"] == [{"id": "Tartu", "label": "Tartu"}]
