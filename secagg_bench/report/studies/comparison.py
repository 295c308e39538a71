"""The report for any grid."""

from collections.abc import Callable, Iterable

import pandas as pd

from secagg_bench.report.document import Block, Paragraph, Section, bullets
from secagg_bench.report.frames import given, groups
from secagg_bench.report.sections import distortion, exposure, limits, poisoning, service, training
from secagg_bench.report.sections.answer import first_screen, leaks
from secagg_bench.report.sections.galleries import galleries
from secagg_bench.report.sections.remedy import remedies
from secagg_bench.report.sections.sweeps import sweeps
from secagg_bench.results.table import StoredRun


def sections(results: StoredRun) -> list[Section]:
    frame, parts = results.full, list(groups(results.full, "part"))

    def each(
        blocks: Callable[[StoredRun, pd.DataFrame, str], Iterable[Block]], suffix: str = ""
    ) -> list[Block]:
        return [one for name, rows in parts for one in blocks(results, rows, name + suffix)]

    size = service.workload_text(exposure.attacked(frame))
    noted = [(_own_setting(results, name), rows) for name, rows in parts]
    matrix = exposure.matrix(results, noted, f"What each attack exposed, with {size}.", True)
    audits = list(limits.audit_findings(frame))
    designs = poisoning.designs(results, frame)
    poisoned = list(poisoning.findings(designs))
    body = [
        Section("Poisoning", poisoning.table(designs)),
        Section("Your scores", each(exposure.own_scores)),
        Section("Errors on the mean", each(distortion.blocks)),
        Section("Sweeps", each(sweeps)),
        Section("What each attacker sees", each(galleries, "-recovered")),
        Section(
            "Guarantees and audits",
            [*limits.audit(results, frame), *limits.guarantees(results, frame), *bullets(audits)],
        ),
        Section("Breaking points", limits.breaking_points(results, frame)),
        Section("Conditioning", limits.conditioning(results, frame)),
        Section("Training", training.section(results, frame)),
        Section(
            "Accuracy and cost",
            [*service.accuracy_and_cost(results), *bullets(service.findings(frame))],
        ),
        Section("All scores", each(exposure.details) if results.manifest.own_grid else []),
    ]
    if matrix:
        question = "What leaks, and to whom?"
        answer = [*(poisoned if results.manifest.own_grid else ()), *leaks(frame)]
        return [first_screen(question, answer, matrix, remedies(results, frame)), *body]
    # With no verdict, whatever the run did measure comes first.
    at = next((at for at, section in enumerate(body) if section.blocks), 0)
    shown = list(body[at].blocks) or [Paragraph("Nothing was measured.")]
    body[at] = Section(body[at].title, shown[1:])
    searched = frame["searched_up_to"].notna().any()
    answer = poisoned + (audits or ([] if searched else leaks(frame)))
    answer += [*limits.breaking_finding(frame), *service.error_finding(frame)]
    return [first_screen("What did this run measure?", answer, shown[:1], []), *body]


def _own_setting(results: StoredRun, part: str) -> str:
    """The options that all cells of this part are given, and those of the first part are not."""

    def common(name: str) -> list[tuple[str, str]]:
        cells = [given(one).items() for one in results.manifest.cells if one.part == name]
        return [option for option in cells[0] if all(option in own for own in cells)]

    first = common(results.manifest.cells[0].part)
    own = (option for option in common(part) if option not in first)
    return ", ".join(f"{key.partition('.')[2]}={value}" for key, value in own)
