"""The `secagg-bench` command. Heavy imports wait until the arguments have been read."""

import argparse
import io
import re
import shlex
import sys
from collections.abc import Sequence
from typing import NoReturn

from secagg_bench import __version__
from secagg_bench.base.errors import BenchError, InputError
from secagg_bench.base.terminal import complain

COMMANDS = ("list", "report", "check-scheme", "check-parameters", "evaluate-run", "gate")
USAGE = """\
secagg-bench [KEY=VALUE ...]                      run a grid and write its report
       secagg-bench list [NAME]                          show schemes, attacks, options and defaults
       secagg-bench report DIR [DIR ...] [out=DIR]       report on stored runs, finished or not
       secagg-bench check-scheme NAME [colluders=K] [scheme.KEY=VALUE]   check a scheme's claims
       secagg-bench check-parameters KEY=VALUE ...       judge the parameters of Flower's SecAgg+
       secagg-bench evaluate-run KEY=VALUE ...           test a finished run by its saved models
       secagg-bench gate DIR [max.COLUMN=X min.COLUMN=X ...] [junit=FILE]   judge a run, for CI"""

EXAMPLES = """\
keys: scheme, attack, workload, measure, experiment, trials, seed, out, device, threads,
and their options, such as scheme.sigma or dropout.rate. Commas sweep a key.

examples:
  secagg-bench
  secagg-bench experiment=smoke
  secagg-bench scheme=ota_perturbed,secagg attack=eavesdropper workload.clients=50 out=my-run
  secagg-bench scheme=ota_optimized attack=eavesdropper attack.antennas=1,2,4,8,16 trials=10
  secagg-bench workload=file workload.path=updates.npz
  secagg-bench check-parameters clients=100 dropout=0.1 num_shares=21 reconstruction_threshold=11
  secagg-bench evaluate-run model=app.Net rounds=recording members=app.used others=app.held_out
  secagg-bench --config-dir my scheme=mine hydra/launcher=cores"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See secagg-bench --help.")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 if all went well, 1 if a cell, check or write failed, 2 for bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # an encoding may lack ε, or a name's letters
        sys.stdout.reconfigure(errors="replace")
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except BenchError as error:
        complain(f"secagg-bench: error: {error}")
        return 2
    except OSError as error:
        cause = f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}"
        complain(f"secagg-bench: error: {cause}. Finished cells are kept.")
        return 1
    except KeyboardInterrupt:
        complain("secagg-bench: interrupted. Run the same command to go on.")
        return 130


def _parser() -> _Parser:
    parser = _Parser(
        prog="secagg-bench",
        usage=USAGE,
        description="Compare federated-learning aggregation schemes under attack.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument(
        "--help", "-h", action="store_true", help="this; after scheme=NAME or the like, its options"
    )
    parser.add_argument("--config-dir", metavar="DIR", help="your own configs")
    parser.add_argument("--dry-run", action="store_true", help="check and list the cells only")
    parser.add_argument("--version", action="version", version=__version__)
    return parser


def _dispatch(argv: Sequence[str]) -> int:
    """Each command imports only what it needs."""
    options = (parser := _parser()).parse_intermixed_args(argv)
    if options.help:
        chosen = re.findall(r"(?m)^(?:scheme|attack|workload|measure)=(.+)", "\n".join(argv))
        if not chosen:
            parser.print_help()
            return 0
        options.words = ["list", *",".join(chosen).split(",")]

    from secagg_bench.base.checks import suggest, user_path

    folder = user_path(options.config_dir) if options.config_dir else None
    match options.words:
        case [word, *_] if options.dry_run and word in COMMANDS:
            raise InputError(f"--dry-run is for a grid, and {word} would ignore it. Leave it out.")
        case ["list", *names]:
            from secagg_bench.cli import listing

            return listing.run(names, folder)
        case ["report", *words]:
            from secagg_bench.cli import report

            return report.run(words)
        case ["check-scheme", *words]:
            from secagg_bench.cli import check_scheme

            return check_scheme.run(words, folder)
        case ["check-parameters", *words]:
            from secagg_bench.cli import parameters

            return parameters.run(words)
        case ["evaluate-run", *words]:
            from secagg_bench.cli import saved_run

            return saved_run.run(words, shlex.join([parser.prog, *argv]))
        case ["gate", *words]:
            from secagg_bench.cli import gate

            return gate.run(words)
        case [word, *_] if "=" not in word:
            hint = suggest(word, COMMANDS)
            raise InputError(f"{word!r} is neither KEY=VALUE nor a command. {hint}")

    from secagg_bench.cli import run

    return run.run(options.words, folder, shlex.join([parser.prog, *argv]), options.dry_run)
