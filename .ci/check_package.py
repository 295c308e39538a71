"""Build the sdist, build the wheel from it, compare that with the tree, and run it elsewhere."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PLACES = {
    "secagg_bench": "secagg_bench",
    "attacks": "secagg_bench/attacks",
    "conf": "secagg_bench/conf",
}


def source_files():
    """Each file's name in the wheel. The walk does not follow the two links."""
    return {
        f"{place}/{Path(folder, name).relative_to(ROOT / source).as_posix()}"
        for source, place in PLACES.items()
        for folder, _, names in os.walk(ROOT / source)
        for name in names
        if not name.endswith(".pyc")
    }


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)

        def python(*arguments, **variables):
            command = [sys.executable, *map(str, arguments)]
            done = subprocess.run(
                command, cwd=scratch, env=os.environ | variables, capture_output=True, text=True
            )
            if done.returncode:
                sys.exit(done.stdout + done.stderr)
            return done.stdout

        python("-m", "build", "--outdir", scratch, ROOT)
        (wheel,) = scratch.glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            packed = {name for name in archive.namelist() if ".dist-info/" not in name}
        if differing := packed ^ source_files():
            sys.exit(f"The wheel and the tree differ in: {sorted(differing)}")

        site = scratch / "site"
        python("-m", "pip", "install", "--no-deps", "--target", site, wheel)
        elsewhere = {"PYTHONPATH": str(site), "SECAGG_BENCH_CACHE": str(scratch / "cache")}
        found = python("-c", "import secagg_bench.attacks as a; print(a.__file__)", **elsewhere)
        if not found.startswith(str(site)):
            sys.exit(f"The check would have run {found} in place of the wheel.")
        python(site / "bin/secagg-bench", "experiment=smoke", "out=run", **elsewhere)
        size = (scratch / "run/report.html").stat().st_size
        print(
            f"{wheel.name} has the tree's {len(packed)} files, and wrote {size:,} bytes of report."
        )


if __name__ == "__main__":
    main()
