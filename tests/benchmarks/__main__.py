import argparse
import importlib
import json
import tempfile
from pathlib import Path

names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
parser = argparse.ArgumentParser(prog="scripts/bench")
parser.add_argument("name", choices=names)
parser.add_argument("--json", action="store_true")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    figures = importlib.import_module(f"tests.benchmarks.{arguments.name}").measure(Path(folder))
print(json.dumps(figures) if arguments.json else "\n".join(f"{name:36}{value}" for name, value in figures.items()))
