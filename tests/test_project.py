import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["cli", "api", "dashboard", "training", "replay", "stream", "models", "features", "telemetry"]
SOURCES = [
    path for layer in LAYERS for path in (ROOT / layer).rglob("*.*") if "__pycache__" not in path.parts
]


def test_imports_only_point_down():
    for path in (path for path in SOURCES if path.suffix == ".py"):
        layer, *inner = path.relative_to(ROOT).parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level > len(inner) and node.module:
                assert LAYERS.index(node.module.split(".")[0]) >= LAYERS.index(layer), f"{path}:{node.lineno}"


def test_the_wheel_holds_every_source_file_and_nothing_else(tmp_path):
    shutil.copytree(
        ROOT, tmp_path / "tree", ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", tmp_path / "tree"], check=True, capture_output=True
    )
    (wheel,) = (tmp_path / "tree" / "dist").iterdir()
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    sources = (*SOURCES, *ROOT.glob("*.py"), ROOT / "py.typed")
    assert packed == {f"roadpulse/{path.relative_to(ROOT).as_posix()}" for path in sources}


def test_help_imports_nothing_heavy():
    probe = "import sys, roadpulse.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", probe], check=True, capture_output=True, text=True, cwd=ROOT / "docs"
    )
    assert not {"numpy", "numba", "polars", "aiokafka", "sklearn"} & set(loaded.stdout.split())
