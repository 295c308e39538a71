"""CPU time of this checkout's commands over that of an earlier release's, in one run.

    python benchmarks/against_release.py CHECKOUT [--grid]

Both run in this environment. Workers' time counts, and each command starts from a cold cache.
"""

import argparse
import compileall
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Each job's words, its exit status, its repeats, and the most that the ratio may be.
QUICK = {
    "list": (["list"], 0, 2, 0.25),
    "refusing a bad option": (["scheme=ota_perturbed", "scheme.sigma=-1"], 2, 2, 0.25),
}
GRID = {"the default grid": (["experiment=default"], 0, 1, 0.5)}


def compiled(checkout: Path, folder: Path) -> Path:
    """A compiled copy of its package, so that neither side pays for compiling."""
    shutil.copytree(checkout / "secagg_bench", folder / "secagg_bench")
    compileall.compile_dir(folder, quiet=1)
    return folder


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(source: Path, words: list[str], status: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        own = {"PYTHONPATH": str(source), "SECAGG_BENCH_CACHE": f"{folder}/cache"}
        command, before = [sys.executable, "-m", "secagg_bench", *words], children_seconds()
        ran = subprocess.run(command, cwd=folder, env=os.environ | own, capture_output=True)
    if ran.returncode != status:
        sys.exit(f"{' '.join(words)} exited with {ran.returncode}: {ran.stderr.decode()}")
    return children_seconds() - before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path, help="of the earlier release")
    parser.add_argument("--grid", action="store_true", help="also the default grid: minutes")
    options = parser.parse_args()
    if not (options.checkout / "secagg_bench").is_dir():
        parser.error(f"{options.checkout} holds no secagg_bench/")
    short = False
    with tempfile.TemporaryDirectory() as folder:
        sources = compiled(options.checkout, Path(folder, "a")), compiled(ROOT, Path(folder, "b"))
        for job, (words, status, repeats, most) in (
            QUICK | GRID if options.grid else QUICK
        ).items():
            times = [[seconds(one, words, status) for one in sources] for _ in range(repeats)]
            earlier, now = map(min, zip(*times, strict=True))
            print(f"{job}: {now:.1f} CPU seconds against {earlier:.1f}, or {now / earlier:.2f}")
            short |= now / earlier > most
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
