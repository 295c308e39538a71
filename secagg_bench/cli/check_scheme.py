"""`check-scheme`: the contract suite on a scheme, and a test of its claims."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import counted, listening
from secagg_bench.base.terminal import complain, say
from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.experiment.claims import MOST_COLLUDERS, run_claims
from secagg_bench.experiment.contract import CLIENTS, run_contract


def run(words: Sequence[str], config_dir: Path | None) -> int:
    if not words:
        raise InputError("check-scheme needs a scheme's name, as in check-scheme secagg.")
    name, overrides, colluders = words[0], [], None
    for word in words[1:]:
        if word.startswith("colluders="):
            colluders = _count(word.removeprefix("colluders="))
        elif word.lstrip("+").startswith("scheme."):
            overrides.append(word)
        else:
            raise InputError(
                f"check-scheme takes only scheme.KEY=VALUE and colluders=NUMBER, not {word!r}."
            )
    failed = False
    with listening(complain, "checking"):
        grid = plan(Configs(config_dir), [f"scheme={name}", "attack=none", *overrides])
        for job in counted(grid.jobs, "scheme"):
            say(" ".join(one for one in job.overrides if one.startswith("scheme")))
            scheme = job.cell.template.scheme
            for check in itertools.chain(run_contract(scheme), run_claims(scheme, colluders)):
                failed |= check.status == "FAILED"
                say(f"  {check.status:8} {check.claim}")
                if check.why:
                    say(f"{'':11}{check.why}")
    return int(failed)


def _count(text: str) -> int:
    if text not in map(str, range(MOST_COLLUDERS + 1)):
        raise InputError(
            f"colluders must be from 0 to {MOST_COLLUDERS}, of {CLIENTS} clients, not {text!r}."
        )
    return int(text)
