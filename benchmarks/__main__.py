"""Every benchmark in turn, each in a process of its own: `make benchmarks`."""

import argparse
import subprocess
import sys
from pathlib import Path

from devtools.processes import environment

HERE = Path(__file__).parent

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help="only the benchmarks whose names hold one of these words")
parser.add_argument("--data", type=Path, help="the folder of public data sets")
parser.add_argument("--quick", action="store_true", help="small inputs, to see that all runs")
options = parser.parse_args()

failed = []
for path in sorted(set(HERE.rglob("*.py")) - {Path(__file__)}):
    source = path.read_text()
    name = ".".join(path.relative_to(HERE.parent).with_suffix("").parts).removesuffix(".__main__")
    runnable = '__name__ == "__main__"' in source or path.name == "__main__.py"
    # A peer's script runs in an environment of its own, and its benchmark starts it.
    if runnable and not name.endswith("_peer") and any(word in name for word in options.names or [""]):
        arguments = ["--data", options.data] if options.data and '"--data"' in source else []
        print(f"\n## {name}", flush=True)
        command = [sys.executable, "-m", name, *arguments, *["--quick"] * options.quick]
        if subprocess.run(command, env=environment()).returncode:
            failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
