"""A report of realistic size with made-up numbers, and ways to call outside programs."""

import itertools
import shutil
import subprocess

import numpy as np
import pytest

from secagg_bench.base.column import Column
from secagg_bench.report.document import (
    Bullets,
    Code,
    Document,
    Gallery,
    GalleryRow,
    HeatMap,
    Key,
    Number,
    Paragraph,
    Plot,
    Scale,
    Section,
    Series,
    Table,
    TableCell,
)

DECIBELS, SHARE = Column("", "", unit="dB"), Column("", "", unit="%")
ROWS = [
    *("plain", "ota_gaussian", "ota_optimized", "ota_perturbed", "secagg", "secagg_plus"),
    *("secagg_single_mask", "secagg_compressed", "secagg_dp", "local_dp", "ota_dp", "ota_masked"),
]
COLUMNS = [
    *("eavesdropper", "eavesdropper array", "curious server", "collusion", "late_client"),
    *("split view", "fake keys", "model_inconsistency", "imprint", "disaggregation", "audit"),
]
VERDICTS = [
    ("Exposed", "severe"),
    ("Partial leak", "warning"),
    ("Mean only", "mild"),
    ("No gain", "calm"),
    ("inconclusive", "muted"),
]


def document_of(*blocks):
    return Document("Title", "Summary.", [Section("Section", blocks)])


def write(files, folder):
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return folder


def run(program, *arguments, cwd=None):
    """The program's output. The test is skipped where the program is not installed."""
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not on PATH")
    done = subprocess.run([program, *arguments], cwd=cwd, capture_output=True, timeout=180)
    output = done.stdout.decode(errors="replace")
    assert done.returncode == 0, output[-2000:] + done.stderr.decode(errors="replace")[-2000:]
    return output


def matrix():
    rng = np.random.default_rng(0)

    def cell():
        level = int(rng.integers(len(VERDICTS)))
        text, tone = VERDICTS[level]
        note = "" if tone == "muted" else f"−{rng.uniform(0, 40):.1f} dB, {rng.integers(100)}%"
        return TableCell(text, level, note, tone)

    rows = [[name, *(cell() for _ in COLUMNS)] for name in ROWS]
    return Table(
        "matrix", "What each adversary learns about one client.", ["Scheme", *COLUMNS], rows
    )


def scores(rows=60):
    """A table that is both wider and longer than a page."""
    names = itertools.islice(itertools.product(ROWS, COLUMNS), rows)
    cell = Number(-100.83, DECIBELS, (-102.6, -99.1))
    header = ["Scheme", "Attack", *(f"Reconstruction error {letter}" for letter in "ABCDEFGHIJKL")]
    return Table("scores", "Scores.", header, [[*name, *[cell] * 12] for name in names], True, 2)


def sample():
    rng = np.random.default_rng(0)
    antennas = np.array([1, 2, 4, 8, 16, 32])
    sweep = []
    for rank, name in enumerate(ROWS[1:4]):
        y = -(rank + 3) * np.log2(antennas)
        sweep += [
            Series(name, antennas, y, y - 1.5, y + 1.5, group=name),
            Series(f"{name}, bound", antennas, y - 4, style="reference", group=name),
        ]
    errors = rng.uniform(-40, 0, (2, len(ROWS)))
    by_row = [
        Series(label, ROWS, y, y - 2, y + 2, style="points")
        for label, y in zip(["dense updates", "sparse updates"], errors, strict=True)
    ]
    costs = [
        [name, Number(y, DECIBELS, (y - 1, y)), Number(7850 * n)]
        for n, (name, y) in enumerate(zip(ROWS, errors[0], strict=True))
    ]
    reason = "The scheme sends nothing over the air, so this adversary has no signal to receive."
    cells = [[row, column, "not applicable", reason] for row in ROWS[:4] for column in COLUMNS]
    values = np.outer(np.arange(1, 5), -np.log2(antennas)) * 1.7
    values[1, 2] = np.nan
    images = [
        GalleryRow(f"{name}, eavesdropper array", rng.integers(0, 256, (12, 1, 28, 28), np.uint8))
        for name in ROWS[:4]
    ]
    accuracy = [
        Plot("antennas", "Error against antennas.", "Antennas", "NMSE (dB)", sweep, x_log=True),
        Plot("accuracy", "Error of the mean, with 95% intervals.", "", "NMSE (dB)", by_row),
        HeatMap(
            "grid",
            "Two keys.",
            "Antennas",
            "σ",
            "NMSE (dB)",
            [*map(str, antennas)],
            [*"1234"],
            values,
        ),
        Table("cost", "Accuracy and cost.", ["Scheme", "NMSE (dB)", "Uplink bytes"], costs),
    ]
    details = [
        Paragraph("A failed attack is not a proof: ε ≤ 1 and δ ≈ 10⁻⁵ are claims. " * 4),
        Table("cells", "Every cell.", ["Scheme", "Attack", "Status", "Reason"], cells, folded=True),
        Code("secagg-bench scheme=" + ",".join(ROWS)),
    ]
    return Document(
        "Aggregation schemes under attack",
        "Twelve schemes meet eleven attacks on MNIST, with 20 clients, d = 7,850 and 3 trials.",
        [
            Section("What leaks", [matrix(), Bullets(["A first finding.", "A second finding."])]),
            Section("Recovered images", [Gallery("images", "Reconstructions.", images)]),
            Section("Accuracy and cost", accuracy),
            Section("Assumptions and reproduction", details),
        ],
    )


NAMES = [
    *("<b>&_%=1+1", "$x$", "a|b", r"\input{x}", "[a](b)", "two\nlines", "=SUM(A1)", "../../up"),
    *("_under_", "*star* `tick` ~~out~~", "# title", "1. item", "- item", "&amp; ![i](j)"),
    *('"><script>x</script>', "{{ 7 * 7 }}", "$\\frac{$", "www.example.org", "a--b ^^5c \\"),
]


def everywhere(name):
    """A document with `name` in every place that takes text, apart from figures."""
    table = Table(
        name, name, [name, name], [[name, TableCell(name, 1, name, more=[name])], [name, name]]
    )
    blocks = [Paragraph(name), Bullets([name]), Code(name), table]
    blocks += [Key([(name, name), (TableCell(name, tone="calm"), name)])]
    blocks += [Scale([TableCell(name, tone="calm", rank=1)]), Paragraph(name, lead=name)]
    return Document(name, name, [Section(name, blocks), Section(name, [], folded=True)])
