"""The report of `experiment=tradeoff`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from secagg_bench.report import choice
from secagg_bench.report.document import (
    Block,
    Bullets,
    Paragraph,
    Plot,
    Section,
    Series,
    Table,
    TableCell,
    bullets,
)
from secagg_bench.report.frames import (
    curve,
    groups,
    listed,
    mean_cell,
    mean_of,
    require,
    score_table,
    where,
)
from secagg_bench.report.sections import limits, training
from secagg_bench.report.sections.training import LEAK, LIMIT
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.column import NOTHING, number
from secagg_bench.scoring.intervals import pooled_share
from secagg_bench.scoring.warnings import listed_in

CURIOUS = "curious_server"
# Each adversary's attacks. A server that interferes can also just watch.
ADVERSARIES = {
    "Outsider, one antenna": ("eavesdropper",),
    "Outsider, array": ("eavesdropper_array",),
    "Client, or whoever gets the models": ("curious_client",),
    "Curious server": (CURIOUS,),
    "Server with half the clients": ("collusion",),
    "Server that picks participants": (CURIOUS, "disaggregation"),
    "Server that picks the model": (CURIOUS, "imprint"),
    "Server that lies": (CURIOUS, "late_client", "split_view", "fake_keys"),
}
ACCURACY, USES = COLUMNS["accuracy"], "Channel uses in all"


@dataclass(frozen=True)
class Standing:
    """Every scheme against one adversary."""

    trials: Mapping[str, pd.DataFrame]  # by scheme, of her attack that identified the most
    options: Mapping[str, choice.Option]
    best_accuracy: float  # of any scheme that is left alone

    @property
    def qualified(self) -> list[choice.Option]:
        return choice.qualified(list(self.options.values()), self.best_accuracy)

    @property
    def advice(self) -> choice.Option | None:
        return choice.recommend(list(self.options.values()), self.best_accuracy)


def sections(results: StoredRun) -> list[Section]:
    frame = where(results.full, status="ok", measure="training")
    planning, audits = (frame[frame["part"].str.startswith(one)] for one in ("epsilon", "audit"))
    attacks = frame.drop(index=[*planning.index, *audits.index]).dropna(subset=LIMIT)
    alone = dict(groups(where(attacks, attack=CURIOUS), "scheme"))
    require(alone, "training runs that an attack watched")
    reference = where(frame, part="reference")
    best = max(rows["accuracy"].mean() for rows in (*alone.values(), reference))
    standings = {
        name: _standing(attacks, hers, best)
        for name, hers in ADVERSARIES.items()
        if attacks["attack"].isin(hers[1:] or hers).any()
    }
    return [
        Section(
            "The answer",
            [
                Paragraph(_setting(attacks)),
                _advice(standings, alone, best),
                Bullets([*_findings(standings), *_encryption(standings), *_caveats(attacks)]),
            ],
        ),
        Section("Every scheme against every adversary", [_overview(standings, alone)]),
        Section("Planning a privacy budget", _planning(planning, reference)),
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
                *training.guarantees(results, attacks, []),
                *limits.audit(results, audits, []),
                *bullets(list(limits.audit_findings(audits))),
            ],
        ),
        Section("Every run", _details(frame, attacks, alone)),
    ]


def _standing(attacks: pd.DataFrame, hers: tuple[str, ...], best: float) -> Standing:
    trials, options = {}, {}
    for scheme, rows in groups(attacks[attacks["attack"].isin(hers)], "scheme"):
        runs = dict(groups(rows, "attack"))
        # That her attacks do not fit a scheme proves nothing, unless it trusts nobody.
        if not runs.keys() & set(hers[1:] or hers) and not rows["trusts"].eq("nobody").all():
            continue
        limit = rows[LIMIT].max()
        # She interferes in a round or two. If that gains her anything, she could do so in all.
        gains = CURIOUS in runs and limit > 1.01 * runs[CURIOUS][LIMIT].max()
        if gains or any(map(_refuted, runs.values())):
            limit = 1.0
        trials[scheme] = max(runs.values(), key=lambda run: run[LEAK].fillna(0).mean())
        accuracy = trials[scheme]["accuracy"].mean()
        options[scheme] = choice.Option(scheme, accuracy, limit, _cost(trials[scheme]))
    return Standing(trials, options, best)


def _refuted(run: pd.DataFrame) -> bool:
    return bool(pooled_share(run[LEAK], run["records_scored"]).low > run[LIMIT].max())


def _cost(rows: pd.DataFrame) -> float:
    return float((rows["channel_uses"] * rows["rounds"]).mean())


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


def _advice(
    standings: Mapping[str, Standing], alone: Mapping[str, pd.DataFrame], best: float
) -> Table:
    rows: list[list[TableCell | str]] = []
    for adversary, standing in standings.items():
        if (advice := standing.advice) is None:
            rows.append([adversary, TableCell("none of these schemes", tone="severe")])
            rows[-1] += [NOTHING] * 4
            continue
        trials = standing.trials[advice.scheme]
        note = f"{alone[advice.scheme]['clients'].iloc[0]:,.0f} a round"
        if trials["epsilon"].notna().any():
            note += f", ε = {mean_of(trials, 'epsilon')}"
        if trials["federation.encrypted_uplink"].all():
            note += ", encrypted"
        rows.append(
            [
                adversary,
                TableCell(advice.scheme, note=note, tone="calm"),
                mean_cell(ACCURACY, trials),
                mean_cell(COLUMNS[LEAK], trials),
                TableCell(_limit(advice), advice.limit),
                TableCell(number(advice.cost), advice.cost),
            ]
        )
    caption = (
        "One scheme for each adversary. Its accuracy, leak and cost come from the same runs: those "
        f"of her attack that identified the most. The most accurate run of the study reaches "
        f"{ACCURACY.text(best)}."
    )
    header = ["Against", "Use", ACCURACY.label, COLUMNS[LEAK].label, COLUMNS[LIMIT].label, USES]
    return Table("advice", caption, header, rows)


def _findings(standings: Mapping[str, Standing]) -> Iterator[str]:
    trusting: dict[str, str] = {}
    for adversary, standing in standings.items():
        if (advice := standing.advice) is not None:
            trusts = standing.trials[advice.scheme]["trusts"].iloc[0]
            trusting |= {advice.scheme: trusts} if isinstance(trusts, str) else {}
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
    for scheme, trusts in trusting.items():
        yield f"{scheme} trusts {trusts}."
    curious = standings["Curious server"]
    digital = [
        one
        for one in curious.qualified
        if one != curious.advice and curious.trials[one.scheme]["federation.encrypted_uplink"].all()
    ]
    for one in digital:
        yield (
            f"On digital links, {one.scheme} also qualifies against the curious server: "
            f"{ACCURACY.text(one.accuracy)} under a limit of {_limit(one)}, for "
            f"{number(one.cost)} channel uses."
        )


def _encryption(standings: Mapping[str, Standing]) -> Iterator[str]:
    outsider = standings.get("Outsider, array")
    if outsider is not None and {"plain", "plain_encrypted"} <= outsider.options.keys():
        clear, sealed = (outsider.options[one] for one in ("plain", "plain_encrypted"))
        yield (
            f"Encryption alone holds an outsider to a limit of {_limit(sealed)} on plain uploads, "
            f"for {number(100 * (sealed.cost / clear.cost - 1), 2)}% more "
            "channel uses. It does nothing against a client or the server."
        )


def _caveats(attacks: pd.DataFrame) -> Iterator[str]:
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
        yield f"Over the air the server has {air}, and tells no lies about channels."
    if "scheme.active" in attacks:
        private = attacks.dropna(subset=["epsilon", "scheme.active"])
        if len(unsigned := private[~private["scheme.active"].astype(bool)]):
            yield (
                f"{listed(unsigned['scheme'])} is unsigned here. Against lies it needs "
                "active=true, and so the complete graph; against colluders, tolerated_colluders."
            )


def _overview(standings: Mapping[str, Standing], alone: Mapping[str, pd.DataFrame]) -> Table:
    def leak(standing: Standing, scheme: str) -> TableCell:
        if scheme not in standing.options:
            return TableCell("not run", tone="muted")
        option = standing.options[scheme]
        shown = mean_cell(COLUMNS[LEAK], standing.trials[scheme])
        note = "no limit" if _limit(option) == "none" else f"limit {_limit(option)}"
        if option.protects and option.accuracy != alone[scheme]["accuracy"].mean():
            note += f", trains to {option.accuracy:.0%}"
        shown = replace(shown, text=shown.text + " ★" * (option == standing.advice), note=note)
        if option in standing.qualified:
            return replace(shown, tone="calm")
        return replace(shown, tone="mild" if option.protects else None)

    rows: list[list[TableCell | str]] = [
        [
            TableCell(scheme, note=f"{own['clients'].iloc[0]:,.0f} a round"),
            mean_cell(ACCURACY, own),
            TableCell(number(_cost(own)), _cost(own)),
            *(leak(standing, scheme) for standing in standings.values()),
        ]
        for scheme, own in alone.items()
    ]
    caption = (
        "The records that each adversary identifies over the whole run, above the proven limit. A "
        "star marks the advice. A server that interferes is scored on the clients that she meddles "
        "with, and loses rounds of training by it. Where interfering once raises her limit, none "
        "is given, since she could do it in every round."
    )
    return Table("overview", caption, ["Scheme", "Accuracy", USES, *standings], rows)


def _planning(frame: pd.DataFrame, reference: pd.DataFrame) -> list[Block]:
    if frame.empty:
        return []
    names = frame["scheme"] + frame["clients"].map(", {:,.0f} a round".format)
    if "scheme.noise" in frame:
        names = names.mask(frame["scheme.noise"] == "correlated", names + ", correlated")
    cohorts = list(groups(frame, names))
    accuracy = [curve(name, rows, "epsilon", "accuracy", group=name) for name, rows in cohorts]
    limit = 100 * frame.groupby("epsilon")[LIMIT].max()
    epsilons, scored = limit.index.tolist(), frame[LEAK].notna().any()
    if len(reference):
        level = [100 * reference["accuracy"].mean()] * len(epsilons)
        accuracy.append(Series("no privacy, everyone", epsilons, level, style="reference"))
    leaks = [curve(name, rows, "epsilon", LEAK) for name, rows in cohorts if scored]
    leaks.append(Series("proven limit", epsilons, limit.tolist(), style="reference"))
    leaks.append(Series("a guess", epsilons, [1.0] * len(epsilons), style="reference"))
    who = listed(
        f"{attack} on {scheme}" for (scheme, attack), _ in groups(frame, "scheme", "attack")
    )
    caption = (
        f"Accuracy against ε by the size of a round, at δ = {frame['dp_delta'].iloc[0]:g}. Each "
        "client takes as few turns as fill the run."
    )
    leaked = f"The leak in the same runs, for {who}, and the highest of their proven limits."
    columns = "accuracy", LEAK, LIMIT, "noise_multiplier", "tuned_learning_rate", "tuned_clip_norm"
    by = {"Scheme": names, "ε": frame["epsilon"]}
    return [
        Plot("epsilon-accuracy", caption, "ε", ACCURACY.axis, accuracy, x_log=True),
        Plot("epsilon-leak", leaked, "ε", COLUMNS[LEAK].axis, leaks, x_log=True, y_log=True),
        *score_table("epsilon", "The same runs.", frame, {**by}, columns, folded=True),
    ]


def _details(
    frame: pd.DataFrame, attacks: pd.DataFrame, alone: Mapping[str, pd.DataFrame]
) -> list[Block]:
    by = {"Scheme": "scheme", "Attack": "attack"}
    columns = "accuracy", "records_scored", LEAK, "records_identified_chance", LIMIT
    caption = "Each attack on each scheme, with the analytic ε of her own view."
    runs = pd.concat(alone.values())
    tuned = (
        f"Each scheme's setting is the best of {runs['measure.tuning'].max():.0f} runs on public "
        "records, with as many clients."
    )
    notes = [
        f"{listed(frame['scheme'][frame['warnings'].str.contains(one, regex=False)])}: {one}"
        for one in listed_in(frame["warnings"])
    ]
    settings = "clients", "tuned_learning_rate", "tuned_clip_norm"
    return [
        *score_table("runs", caption, attacks, {**by}, (*columns, "epsilon_analytic"), True),
        *score_table("tuning", tuned, runs, {"Scheme": "scheme"}, settings, True),
        *bullets(notes),
    ]
