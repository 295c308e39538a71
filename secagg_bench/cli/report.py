"""`report`, and the end of a run: the files, and the summary in the terminal."""

from collections.abc import Iterable, Sequence

from secagg_bench.base.checks import user_path
from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import listening
from secagg_bench.base.terminal import complain, say
from secagg_bench.cli.console import PlainConsole
from secagg_bench.report.publish import publish
from secagg_bench.report.terminal import notices, summary_table
from secagg_bench.results.measured import WITHHELD
from secagg_bench.results.merge import merge
from secagg_bench.results.provenance import digest
from secagg_bench.results.store import Store, readings
from secagg_bench.results.table import StoredRun

SHOW = "study.show_records"


def run(words: Sequence[str]) -> int:
    names = [word for word in words if not word.startswith(("out=", f"{SHOW}="))]
    options = dict(word.split("=", 1) for word in words if word not in names)
    if not names:
        raise InputError("report needs the folder of a run, as in report runs/default.")
    own = f"runs/combined-{digest(names)[:8]}" if len(set(names)) > 1 else names[0]
    target = Store(user_path(options.get("out") or own))
    runs = {name: _load(Store(user_path(name)), target) for name in names}
    whole = merge(runs) if len(runs) > 1 else runs[names[0]]
    results = whole.showing(_shown(options.get(SHOW), runs.values()))
    in_place = target.folder.resolve() in [user_path(name).resolve() for name in names]
    if not in_place:
        target.refuse_other_run(results.manifest)
    # Saving takes the folder's lock, which a run that is under way holds.
    if len(runs) > 1 or not in_place or SHOW in options or whole.galleries != results.galleries:
        results.save(target)
    for line in readings(results.manifest.cells):
        say(line)
    return conclude(results, target)


def _load(store: Store, target: Store) -> StoredRun:
    results = StoredRun.load(store)
    if not results.trials:
        raise InputError(
            f"{store.folder} holds no finished cell to report on. To compute them, run: "
            + "; ".join(results.manifest.commands)
        )
    if store.is_table_only and store.folder.resolve() == target.folder.resolve():
        raise InputError(
            f"{store.folder} has no cells/, so its report cannot be rebuilt whole. Add out=OTHER "
            "for one without curves and galleries."
        )
    return results


def _shown(asked: str | None, runs: Iterable[StoredRun]) -> bool | None:
    """As asked, or else as the most careful of the runs."""
    if asked is None:
        return min((one.manifest.show_records for one in runs), key=[False, None, True].index)
    if asked.lower() not in ("true", "false"):
        raise InputError(f"{SHOW} must be true or false, not {asked!r}.")
    return asked.lower() == "true"


def conclude(results: StoredRun, store: Store) -> int:
    """Write the report and print its summary. Returns 1 if a cell failed."""
    with listening(complain, "writing the report"):
        report = publish(results, store)
    PlainConsole().print(summary_table(results))
    for notice in notices(results, report):
        say(notice)
    failed = results.full[results.full["status"] == "failed"]
    for row in failed.drop_duplicates(["scheme", "attack", "reason"]).itertuples():
        complain(f"failed: {row.scheme!s} against {row.attack!s}: {row.reason!s}")
    if results.missing:
        say(f"Planned cells with no results yet: {len(results.missing)}")
    if results.manifest.shows_private and results.galleries:
        say(f"{store.folder} holds some of your records, in files that only you can read.")
    elif any(WITHHELD in trials[0].series for trials in results.trials.values()):
        say(f"Records and their reconstructions are left out. A run with {SHOW}=true shows them.")
    say(f"Report: {store.folder / 'report.html'}")
    return int(len(failed) > 0)
