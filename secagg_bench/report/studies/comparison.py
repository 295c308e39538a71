"""The report for any grid."""

from secagg_bench.report.document import Block, Section, bullets
from secagg_bench.report.frames import given, groups, identified, listed, mean_of, where
from secagg_bench.report.sections import distortion, exposure, limits, service, training
from secagg_bench.report.sections.galleries import galleries
from secagg_bench.report.sections.sweeps import sweeps
from secagg_bench.results.table import StoredRun


def sections(results: StoredRun) -> list[Section]:
    frame = results.full
    answer: list[Block] = []
    errors: list[Block] = []
    swept: list[Block] = []
    images: list[Block] = []
    costs: list[Block] = []
    scores: list[Block] = []
    own: list[Block] = []
    found = []
    plain = where(frame, control=True).dropna(subset=identified(frame))
    if len(plain):
        rows = plain[plain["attack"] == plain["attack"].iloc[0]]
        share = mean_of(rows, identified(rows))
        found.append(f"With no protection, {share} of the records are identified.")
    for name, rows in groups(frame, "part"):
        setting = _own_setting(results, name)
        workload = service.workload_text(service.undisturbed(rows))
        caption = f"{setting}What each adversary exposed, with {workload}."
        answer += exposure.matrix(results, rows, f"{name}-verdicts", caption)
        found += [setting + one for one in exposure.findings(results, rows)]
        errors += distortion.blocks(results, rows, name)
        swept += sweeps(results, rows, name)
        images += galleries(results, rows, f"{name}-images")
        costs += service.accuracy_and_cost(results, rows, f"{name}-cost")
        own += exposure.own_scores(results, rows, name)
        scores += exposure.details(results, rows, name)
    found += [*service.findings(frame), *limits.audit_findings(frame)]
    return [
        Section("What leaks, and to whom", [*answer, *bullets(found)]),
        Section("Your scores", own),
        Section("Errors on the mean", errors),
        Section("Sweeps", swept),
        Section("What each adversary sees", images),
        Section("Guarantees", training.guarantees(results, frame)),
        Section("Audited privacy", limits.audit(results, frame)),
        Section("Breaking points", limits.breaking_points(results, frame)),
        Section(
            "Conditioning",
            [
                *exposure.error_against_condition(results, frame),
                *limits.conditioning(results, frame),
            ],
        ),
        Section("Accuracy and cost", [*costs, *service.accuracy_plot(results, frame)]),
        Section("Training", training.section(results, frame)),
        Section("All scores", scores),
    ]


def _own_setting(results: StoredRun, part: str) -> str:
    """The options that all cells of this part are given, and those of the first part are not."""

    def common(name: str) -> list[tuple[str, str]]:
        cells = [given(one).items() for one in results.manifest.cells if one.part == name]
        return [option for option in cells[0] if all(option in own for own in cells)]

    first = common(results.manifest.cells[0].part)
    own = ["=".join(option) for option in common(part) if option not in first]
    return f"With {listed(own)}: " if own else ""
