"""The `secagg-bench` command. Heavy imports wait until the arguments have been read."""

import argparse
import io
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from secagg_bench import __version__
from secagg_bench.base.errors import BenchError, InputError

USAGE = """\
secagg-bench [KEY=VALUE ...]                      run a grid and write its report
       secagg-bench list [NAME]                          show schemes, attacks, options and defaults
       secagg-bench report DIR [DIR ...] [out=DIR]       report on stored runs, finished or not
       secagg-bench check-scheme NAME [scheme.KEY=VALUE] run the contract suite on a scheme
       secagg-bench check-parameters KEY=VALUE ...       judge the parameters of Flower's SecAgg+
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
  secagg-bench --config-dir my scheme=mine hydra/launcher=cores"""


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 if all went well, 1 if a cell, check or write failed, 2 for bad input."""
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="secagg-bench",
        usage=USAGE,
        description="Compare federated-learning aggregation schemes under attack.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,
    )
    parser.add_argument(
        "--help", "-h", action="store_true", help="this; after scheme=NAME or the like, its options"
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--config-dir", "-cd", type=Path, metavar="DIR", help="your own configs")
    parser.add_argument("--dry-run", action="store_true", help="check and list the cells only")
    parser.add_argument("--multirun", "-m", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=__version__)
    options = parser.parse_intermixed_args(argv)
    if options.help:
        chosen = re.findall(r"(?m)^(?:scheme|attack|workload|measure)=(.+)", "\n".join(argv))
        if not chosen:
            parser.print_help()
            return 0
        options.words = ["list", *",".join(chosen).split(",")]
    if isinstance(sys.stdout, io.TextIOWrapper):  # an encoding may lack ε, or a name's letters
        sys.stdout.reconfigure(errors="replace")
    try:
        return _dispatch(options, shlex.join([parser.prog, *argv]))
    except BenchError as error:
        print("secagg-bench: error:", *str(error).split("\n"), file=sys.stderr)
        return 2
    except OSError as error:
        cause = f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}"
        print(f"secagg-bench: error: {cause}. Finished cells are kept.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("secagg-bench: interrupted. Run the same command to go on.", file=sys.stderr)
        return 130


def _dispatch(options: argparse.Namespace, command: str) -> int:
    # These two need neither Hydra nor a runner, and start sooner without them.
    if options.words[:1] == ["check-parameters"]:
        from secagg_bench.cli import parameters

        return parameters.run(options.words[1:])
    if options.words[:1] == ["gate"]:
        from secagg_bench.cli import gate

        return gate.run(options.words[1:])

    from secagg_bench.base.checks import suggest
    from secagg_bench.cli import commands

    if options.config_dir:
        options.config_dir = options.config_dir.expanduser()
    match options.words:
        case ["list", *names]:
            return commands.list_options(names, options.config_dir)
        case ["report", *words]:
            return commands.report(words)
        case ["check-scheme", name, *overrides]:
            return commands.check_scheme(name, overrides, options.config_dir)
        case ["check-scheme"]:
            raise InputError("check-scheme needs a scheme's name, as in check-scheme secagg.")
        case [word, *_] if "=" not in word:
            hint = suggest(word, ("list", "report", "check-scheme", "check-parameters", "gate"))
            raise InputError(f"{word!r} is neither KEY=VALUE nor a command. {hint}")
    return commands.run(options.words, options.config_dir, command, options.dry_run)
