"""The report of `experiment=tradeoff`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from secagg_bench.report import choice
from secagg_bench.report.document import (
    Block,
    Paragraph,
    Section,
    Table,
    TableCell,
    bullets,
)
from secagg_bench.report.frames import (
    groups,
    listed,
    mean_cell,
    require,
    score_table,
    where,
)
from secagg_bench.report.sections import limits, training
from secagg_bench.report.sections.training import LEAK, LIMIT
from secagg_bench.report.studies import tradeoff_planning
from secagg_bench.report.studies.tradeoff_planning import size_text
from secagg_bench.report.studies.tradeoff_standing import (
    CURIOUS,
    CURIOUS_SERVER,
    Standing,
    cost,
    refuted,
    standings,
)
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.column import NOTHING, number
from secagg_bench.scoring.warnings import listed_in

ACCURACY, USES = COLUMNS["accuracy"], "Channel uses in all"
BY_ATTACK = {"Scheme": "scheme", "Attack": "attack"}
BREAKING = (
    "Exposing a whole update is far harder than identifying records, so holding out here does not "
    "qualify a scheme. These are single rounds of a small federation."
)


def sections(results: StoredRun) -> list[Section]:
    ran = where(results.full, status="ok")
    frame = where(ran, measure="training").dropna(subset="accuracy")
    planning, audits = (frame[frame["part"].str.startswith(one)] for one in ("planning", "audit"))
    attacks = frame.drop(index=[*planning.index, *audits.index]).dropna(subset=LIMIT)
    alone = dict(groups(where(attacks, attack=CURIOUS), "scheme"))
    require(alone, "training runs that an attack watched")
    variants = tradeoff_planning.variants(planning, attacks)
    undisturbed = alone | {
        name: next(groups(rows, "attack"))[1] for name, rows in groups(variants, "option")
    }
    best = max(rows["accuracy"].mean() for rows in undisturbed.values())
    against = standings(pd.concat([attacks.assign(option=attacks["scheme"]), variants]), best)
    advised = {one.advice.scheme for one in against.values() if one.advice}
    shown = {name: rows for name, rows in undisturbed.items() if name in {*alone, *advised}}
    findings = [*_findings(against), *_encryption(against)]
    breaking = limits.breaking_points(results, ran)
    return [
        Section(
            "The answer",
            [
                Paragraph(_setting(attacks)),
                _advice(against, best),
                *bullets(findings),
                *map(Paragraph, _scope(attacks)),
            ],
        ),
        Section("Every scheme against every adversary", [_overview(against, shown)]),
        Section("Planning a privacy budget", tradeoff_planning.section(planning)),
        Section(
            "Round by round",
            [
                *training.accuracy_curves(results, alone.items()),
                *training.leak_curves(results, alone.items(), "The curious server's leak"),
            ],
        ),
        Section(
            "Guarantees and audits",
            [
                *bullets([*_held(frame), *limits.audit_findings(audits)]),
                *training.guarantees(results, attacks, []),
                *_own_limits(attacks, against[CURIOUS_SERVER]),
                *limits.audit(results, audits, []),
            ],
        ),
        Section("Breaking points", [Paragraph(BREAKING), *breaking] if breaking else []),
        Section("Every run", _details(frame, attacks, alone)),
    ]


def _limit(option: choice.Option) -> str:
    return "none" if option.limit > 0.995 else COLUMNS[LIMIT].text(option.limit)


def _setting(attacks: pd.DataFrame) -> str:
    first = attacks.iloc[0]
    return (
        f"{first['population']:,.0f} clients of {first['workload.samples']:,.0f} records train for "
        f"{first['rounds']:.0f} rounds while each adversary watches. She identifies a record if "
        "she picks it out of a line-up of 100, so a guess gets 1%. The proven limit is the most "
        f"that any attack on her view can expect. {choice.RULE}"
    )


def _advice(against: Mapping[str, Standing], best: float) -> Table:
    rows: list[list[TableCell | str]] = []
    for adversary, standing in against.items():
        if (advice := standing.advice) is None:
            rows.append([adversary, TableCell("none of these schemes", tone="severe")])
            rows[-1] += [NOTHING] * 4
            continue
        trials = standing.trials[advice.scheme]
        first = trials.iloc[0]
        rows.append(
            [
                adversary,
                TableCell(first["scheme"], note=size_text(first), tone="calm"),
                mean_cell(ACCURACY, trials),
                mean_cell(COLUMNS[LEAK], trials),
                TableCell(_limit(advice), advice.limit),
                TableCell(number(advice.cost), advice.cost),
            ]
        )
    caption = (
        "One scheme for each adversary, in blue, or red if none qualifies. Its accuracy, leak and "
        "cost come from the same runs: those of her strongest attack. Every setting on this page "
        f"competes. The most accurate of them reaches {ACCURACY.text(best)}."
    )
    header = ["Against", "Use", ACCURACY.label, COLUMNS[LEAK].label, COLUMNS[LIMIT].label, USES]
    return Table("advice", caption, header, rows)


def _findings(against: Mapping[str, Standing]) -> Iterator[str]:
    for adversary, standing in against.items():
        if standing.advice is not None:
            continue
        protecting = [one for one in standing.options.values() if one.protects]
        if not protecting:
            yield f"{adversary}: no scheme here has a low enough limit."
            continue
        nearest = max(protecting, key=lambda one: one.accuracy)
        yield (
            f"{adversary}: of the schemes with a low enough limit, the most accurate is "
            f"{nearest.scheme}, which trains to only {ACCURACY.text(nearest.accuracy)}."
        )
    curious = against[CURIOUS_SERVER]
    digital = [
        one
        for one in curious.options.values()
        if not curious.trials[one.scheme]["analogue"].eq(1).any()
    ]
    wired = choice.recommend(digital, curious.best_accuracy)
    if wired is not None and wired != curious.advice:
        yield (
            f"Without a radio, the same rule picks {wired.scheme} against the curious server: "
            f"{ACCURACY.text(wired.accuracy)} under a limit of {_limit(wired)}, for "
            f"{number(wired.cost)} channel uses."
        )
    picks = [(one.advice, one) for one in against.values()] + [(wired, curious)]
    trusting = {
        pick.scheme: one.trials[pick.scheme]["trusts"].iloc[0] for pick, one in picks if pick
    }
    for scheme, trusts in trusting.items():
        if isinstance(trusts, str):
            open_to = [
                name
                for name, one in against.items()
                if scheme in one.options and not one.options[scheme].protects
            ]
            yield f"{scheme} trusts {trusts}." + (
                f" Its limit is too high against: {'; '.join(open_to)}." if open_to else ""
            )


def _encryption(against: Mapping[str, Standing]) -> Iterator[str]:
    outsider = against.get("Outsider, array")
    if outsider is not None and {"plain", "plain_encrypted"} <= outsider.options.keys():
        clear, sealed = (outsider.options[one] for one in ("plain", "plain_encrypted"))
        yield (
            f"Encryption alone holds an outsider to a limit of {_limit(sealed)} on plain uploads, "
            f"for {number(100 * (sealed.cost / clear.cost - 1), 2)}% more "
            "channel uses. It does nothing against a client or the server."
        )


def _scope(attacks: pd.DataFrame) -> Iterator[str]:
    open_links = attacks[~attacks["federation.encrypted_uplink"].astype(bool)]
    if len(open_links):
        yield (
            f"The uplink is encrypted, except under {listed(open_links['scheme'])}. Signals that "
            "add up in the air cannot be. A limit that rests on encryption or on masks holds only "
            "as long as the cryptography does."
        )
    if "scheme.antennas" in attacks:
        antennas = attacks["scheme.antennas"].max()
        air = "one antenna" if antennas == 1 else f"{antennas:.0f} antennas"
        yield f"Over the air the server has {air}."
    if "scheme.active" in attacks:
        private = attacks.dropna(subset=["epsilon", "scheme.active"])
        if len(unsigned := private[~private["scheme.active"].astype(bool)]):
            yield (
                f"{listed(unsigned['scheme'])} is unsigned here. Against lies it needs "
                "active=true, and so the complete graph; against colluders, tolerated_colluders."
            )


def _overview(against: Mapping[str, Standing], alone: Mapping[str, pd.DataFrame]) -> Table:
    def leak(standing: Standing, scheme: str) -> TableCell:
        if scheme not in standing.options:
            return TableCell("not run", tone="muted")
        option = standing.options[scheme]
        shown = mean_cell(COLUMNS[LEAK], standing.trials[scheme])
        note = "no limit" if _limit(option) == "none" else f"limit {_limit(option)}"
        if standing.trials[scheme]["attack"].iloc[0] == standing.fallback:
            note += f", as {standing.fallback}"
        if option.protects and abs(option.accuracy - alone[scheme]["accuracy"].mean()) > 0.005:
            note += f", trains to {option.accuracy:.0%}"
        shown = replace(shown, text=shown.text + " ★" * (option == standing.advice), note=note)
        if option in standing.qualified:
            return replace(shown, tone="calm")
        return replace(shown, tone="mild" if option.protects else None)

    rows: list[list[TableCell | str]] = [
        [
            TableCell(own["scheme"].iloc[0], note=size_text(own.iloc[0])),
            mean_cell(ACCURACY, own),
            TableCell(number(cost(own)), cost(own)),
            *(leak(standing, scheme) for standing in against.values()),
        ]
        for scheme, own in alone.items()
    ]
    caption = (
        "The records that each adversary identifies over the whole run, with the proven limit "
        "underneath. A blue entry qualifies, a yellow one has a low enough limit but trains too "
        "badly, and a star marks the advice. "
        "An adversary who interferes is scored on the clients that she meddles "
        "with, and loses rounds of training by it; where she has no better attack she listens, "
        "and the entry names the attack that she falls back on. "
        "If interfering once raises her limit, none is given, since she could do it in every round."
    )
    return Table("overview", caption, ["Scheme", "Accuracy", USES, *against], rows)


def _held(frame: pd.DataFrame) -> Iterator[str]:
    runs = [rows for _, rows in groups(frame.dropna(subset=LEAK), "cell") if rows[LIMIT].max() < 1]
    if over := [
        f"{run['attack'].iloc[0]} on {run['scheme'].iloc[0]}" for run in runs if refuted(run)
    ]:
        yield f"The leak EXCEEDS its limit beyond chance for {listed(over)}."
    elif runs:
        yield f"The leak is within its proven limit in all {len(runs)} cells that have one."


def _own_limits(attacks: pd.DataFrame, curious: Standing) -> list[Table]:
    rows = attacks[attacks["scheme"].isin([one.scheme for one in curious.qualified])]
    caption = (
        "The schemes that qualify against the curious server, under each attack. The limit and the "
        "analytic ε are her own, for the run as she played it."
    )
    columns = "accuracy", LEAK, LIMIT, "epsilon_analytic"
    return score_table("own-limits", caption, rows, BY_ATTACK, columns)


def _details(
    frame: pd.DataFrame, attacks: pd.DataFrame, alone: Mapping[str, pd.DataFrame]
) -> list[Block]:
    columns = "accuracy", "records_scored", LEAK, "records_identified_chance", LIMIT
    caption = "Each attack on each scheme, with the analytic ε of her own view."
    runs = pd.concat(alone.values())
    tuned = (
        f"Each scheme's setting is the best of {runs['measure.tuning'].max():.0f} runs on public "
        "records, with as many clients."
    )
    notes = [
        [listed(frame["scheme"][frame["warnings"].str.contains(one, regex=False)]), one]
        for one in listed_in(frame["warnings"])
    ]
    settings = "clients", "tuned_learning_rate", "tuned_clip_norm"
    return [
        *score_table("runs", caption, attacks, BY_ATTACK, (*columns, "epsilon_analytic"), True),
        *score_table("tuning", tuned, runs, {"Scheme": "scheme"}, settings, True),
        *([Table("warnings", "Warnings.", ["On", "Says"], notes)] if notes else []),
    ]
