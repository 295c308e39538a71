"""What a reader needs to judge a report: its scope, gaps, threat model and command."""

from secagg_bench.report.document import Block, Bullets, Code, Paragraph, Table, bullets
from secagg_bench.report.frames import groups, listed
from secagg_bench.report.sections.medium import suited
from secagg_bench.results.store import readings
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.verdicts import RULES

ASSUMPTIONS = (
    "An attack works from its view alone. It knows the scheme, the model, the sample counts and "
    "some public records. Only the scoring reads the truth.",
    "Over the air, signals arrive in step, and a receiver knows the power control and its own "
    "channel: exactly, unless an estimate error is set.",
    "An error is 10·log10(‖error‖²/‖truth‖²), and −200 dB is exact. Her error on a client is the "
    "median over clients, against what each one sent.",
    "A line-up holds a private record and 99 others of its class, so a guess identifies 1%. She "
    "can then tell that the record was used, though she may be unable to reproduce it.",
    "Each attack also runs on clear uploads and on an ideal aggregator, which shows only the mean.",
    "Over the air and on digital links alike, cost is in channel uses: a use carries one real "
    "number or ½·log₂(1 + SNR) bits, pilots, key exchange and recovery count, the downlink does "
    "not, and energy is in units of the receiver's noise variance.",
    "Every scheme meets the same updates and seeds in a trial. Intervals are 95% Student intervals "
    "over trials.",
)


def summary(results: StoredRun) -> str:
    frame, cells = results.full, len({entry.key for entry in results.manifest.cells})
    trials = sorted({len(stored) for stored in results.trials.values()}) or [0]
    count = f"{trials[0]}" if len(trials) == 1 else f"{trials[0]} to {trials[-1]}"
    text = (
        f"{cells} cell{'s' if cells > 1 else ''} of {count} trial{'' if count == '1' else 's'}, on "
        f"{listed(frame['workload']) if len(frame) else 'no data yet'}. "
        "Every number and finding below is computed from this run."
    )
    if not results.manifest.show_records:
        text += " Private records and their reconstructions are left out."
    if results.missing:
        text += f" The run is partial: {len(results.missing)} cells have no results yet."
    if failed := frame.loc[frame["status"] == "failed", "cell"].nunique():
        text += f" {failed} failed."
    return text


def inputs(results: StoredRun) -> list[Bullets]:
    """What was read from the user's files as what."""
    return bullets(readings(results.manifest.cells))


def gaps(results: StoredRun) -> list[Block]:
    frame = results.full
    failed = frame[frame["status"] == "failed"]
    rows = [list(key) for key, _ in groups(failed, "scheme", "attack", "reason")]
    missing = {(e.config["scheme"]["name"], e.config["attack"]["name"]) for e in results.missing}
    rows += [[*names, "Not run yet."] for names in sorted(missing)]
    header = ["Scheme", "Attack", "Why"]
    return [Table("gaps", "Cells without a result.", header, rows)] if rows else []


def threat_model(results: StoredRun, verdicts: bool) -> list[Block]:
    frame = results.full
    noted = frame[(frame["status"] != "failed") & frame["reason"].notna() & (frame["reason"] != "")]
    remarks = [
        f"{listed(rows['attack'])} on {listed(rows['scheme'])} "
        f"({status.replace('_', ' ')}): {reason}"
        for (status, reason), rows in groups(
            noted[noted["status"] != "aborted"], "status", "reason"
        )
    ]
    blocks: list[Block] = [Bullets([kept for one in ASSUMPTIONS if (kept := suited(results, one))])]
    if verdicts:
        order = "A verdict is the first of these that holds. Not one of them shows safety."
        blocks += [Paragraph(order), Bullets(RULES)]
    if remarks:
        blocks += [Paragraph("Measures left empty:"), Bullets(remarks)]
    return blocks


def reproduce(results: StoredRun) -> list[Block]:
    manifest = results.manifest
    versions = ", ".join(f"{name} {version}" for name, version in manifest.packages.items())
    machine = manifest.machine
    return [
        *([Code("\n".join(manifest.commands))] if manifest.commands else []),
        Paragraph(
            f"Run with {versions}, on {machine['system']} {machine['architecture']} with "
            f"{machine['cores']} cores. results.csv has every trial, and manifest.json every "
            "config."
        ),
    ]
