"""`check-scheme`: the contract suite on a scheme."""

from collections.abc import Sequence
from pathlib import Path

from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import counted, listening
from secagg_bench.base.terminal import complain, say
from secagg_bench.cli.configs import Configs
from secagg_bench.cli.grid import plan
from secagg_bench.experiment.contract import run_contract, verdicts


def run(words: Sequence[str], config_dir: Path | None) -> int:
    if not words:
        raise InputError("check-scheme needs a scheme's name, as in check-scheme secagg.")
    name, *overrides = words
    for override in overrides:
        if not override.lstrip("+").startswith("scheme."):
            raise InputError(f"check-scheme takes only scheme.KEY=VALUE, not {override!r}.")
    failed = False
    with listening(complain, "checking"):
        grid = plan(Configs(config_dir), [f"scheme={name}", "attack=none", *overrides])
        for job in counted(grid.jobs, "scheme"):
            say(" ".join(one for one in job.overrides if one.startswith("scheme")))
            scheme = job.cell.template.scheme
            for check in run_contract(scheme):
                failed |= check.status == "FAILED"
                say(f"  {check.status:8} {check.claim}")
                if check.why:
                    say(f"{'':11}{check.why}")
            for attack, found in verdicts(scheme):
                say(f"  {'verdict':8} {attack}: {found.verdict}. {found.why}".rstrip())
    return int(failed)
