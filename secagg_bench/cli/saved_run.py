"""`evaluate-run`: `evaluate_run`, with dotted names for code."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from secagg_bench.base.checks import check_choice, user_path
from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import listening
from secagg_bench.base.terminal import complain, say
from secagg_bench.cli.configs import make_importable
from secagg_bench.cli.overrides import single_value
from secagg_bench.workloads.options import locate
from secagg_bench.workloads.own_dataset import built

NEEDED = ("model", "rounds", "members", "others")
KEYS = (*NEEDED, "client_train", "client_size", "loss", "seed", "out")


def run(words: Sequence[str], command: str) -> int:
    given: dict[str, Any] = {word.partition("=")[0]: single_value(word) for word in words}
    for key in given:
        check_choice("key", key, KEYS)
    if missing := [key for key in NEEDED if key not in given]:
        raise InputError(
            f"evaluate-run needs {', '.join(missing)}, as in model=app.Net rounds=recording "
            "members=app.trained_on others=app.held_out client_train=app.train."
        )
    typed = dict(word.split("=", 1) for word in words)

    from secagg_bench.cli.report import conclude
    from secagg_bench.experiment.saved_run import stored_run
    from secagg_bench.results.provenance import digest
    from secagg_bench.results.store import Store, readings

    make_importable([str(Path.cwd())])
    given |= {key: built(given[key], key) for key in ("model", "members", "others")}
    given |= {key: locate(typed[key], key) for key in ("client_train", "loss") if key in given}
    given["rounds"] = typed["rounds"]
    given.pop("out", None)
    store = Store(user_path(typed.get("out") or f"runs/saved-{digest(words)[:8]}"))
    model = typed["model"] if "{" in typed["model"] else f"{{_target_: {typed['model']}}}"
    with listening(complain, "evaluating"):
        larger = max(("members", "others"), key=lambda key: operator.length_hint(given[key]))
        names = {"source": typed[larger], "model": model}
        results = stored_run(**given, names=names)
    results = replace(results, manifest=replace(results.manifest, commands=[command]))
    (results := results.showing(None)).save(store)
    for line in readings(results.manifest.cells):
        say(line)
    return conclude(results, store)
