"""The report of `experiment=tradeoff`."""

import re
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
)
from secagg_bench.report.frames import (
    groups,
    listed,
    mean_cell,
    mean_of,
    named,
    part,
    require,
    span_of,
    where,
)
from secagg_bench.report.sections import defences, exposure, limits, service
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.column import NOTHING, number
from secagg_bench.scoring.verdicts import EXPOSED, Verdict, verdict

# Each adversary's attacks. She falls back on the first where no other exposes a client.
ADVERSARIES = {
    "Outsider, one antenna": ("eavesdropper",),
    "Outsider, array": ("eavesdropper_array",),
    "Curious server": ("curious_server",),
    "Server with half the clients": ("collusion",),
    "Server that lies": ("curious_server", "late_client", "split_view", "fake_keys"),
    "Server that picks participants": ("curious_server", "disaggregation"),
    "Server that picks the model": ("curious_server", "imprint"),
}
VARIANTS = ("scheme.active", "scheme.epsilon")
ACCURACY, IMAGES, USES = (COLUMNS[one] for one in ("accuracy", "images_identified", "channel_uses"))


@dataclass(frozen=True)
class Standing:
    """Every scheme against one adversary."""

    trials: Mapping[str, pd.DataFrame]  # by scheme, of her best attack on it
    options: list[choice.Option]

    @property
    def unbeaten(self) -> list[str]:
        return [one.scheme for one in choice.unbeaten(self.options)]


def sections(results: StoredRun) -> list[Section]:
    training, attacks = _both(results, "training"), _both(results, "attacks")
    require(training["control"].any(), "a control")
    trained = dict(groups(training, named(training, "scheme", VARIANTS)))
    standings = {name: _standing(trained, attacks, hers) for name, hers in ADVERSARIES.items()}
    searches = _both(results, "antennas", "colluders", "rounds")
    every = "What each attack exposed. The lying servers have no colluders, and aim at one client."
    still = (
        "Attacks over several rounds meet the same updates in each, which is their best case. A "
        "server that can lie can also tell the truth, so take the least of its three columns."
    )
    return [
        Section(
            "The answer",
            [_advice(standings, trained), Bullets(list(_findings(standings, trained, attacks)))],
        ),
        Section("Accuracy, leakage and cost", _overview(standings, trained)),
        Section("Breaking points", [*limits.breaking_points(results, searches), Paragraph(still)]),
        Section("Training", defences.training(results, training, trained)),
        Section("An eavesdropper who keeps listening", defences.patience(results)),
        Section("Masks in the air", defences.masks(results)),
        Section("Differential privacy", defences.privacy(results, attacks)),
        Section(
            "Every attack",
            [
                *exposure.matrix(results, attacks, "verdicts", every),
                *exposure.details(results, attacks, "attacks"),
            ],
        ),
    ]


def _both(results: StoredRun, *names: str) -> pd.DataFrame:
    """These parts and their signed twins, with the variants of a scheme side by side."""
    frame = part(results, *names, *(f"{name}, signed" for name in names))
    order = {scheme: at for at, scheme in enumerate(frame["scheme"].unique())}
    return frame.sort_values("scheme", key=lambda schemes: schemes.map(order), kind="stable")


def _standing(
    trained: Mapping[str, pd.DataFrame], attacks: pd.DataFrame, hers: tuple[str, ...]
) -> Standing:
    trials, options = {}, []
    for scheme, rows in groups(attacks, named(attacks, "scheme", VARIANTS)):
        first, *others = (where(rows, attack=attack) for attack in hers)
        exposing = [one for one in (first, *others) if verdict(one) in EXPOSED]
        hers_found = {verdict(one) for one in others}
        if not exposing and hers_found == {Verdict.NOT_APPLICABLE}:
            continue  # an attack that could not be run is no evidence that the scheme held
        best = max(exposing or [first], key=lambda one: one["images_identified"].mean())
        doubts = {*EXPOSED, Verdict.INCONCLUSIVE, Verdict.FAILED}
        trials[scheme] = best
        options.append(
            choice.Option(
                scheme,
                trained[scheme]["accuracy"].mean(),
                best["images_identified"].mean(),
                trained[scheme]["channel_uses"].mean(),
                held=not doubts & {verdict(first), *hers_found},
            )
        )
    return Standing(trials, options)


def _advice(standings: Mapping[str, Standing], trained: Mapping[str, pd.DataFrame]) -> Table:
    plain = where(pd.concat(trained.values()), control=True)
    rows: list[list[TableCell | str]] = []
    for adversary, standing in standings.items():
        if (best := choice.recommend(standing.options)) is None:
            rows.append([adversary, TableCell("none held", tone="severe"), *[NOTHING] * 3])
            continue
        loss = plain["accuracy"].mean() - best.accuracy
        cost = best.cost / plain["channel_uses"].mean()
        rows.append(
            [
                adversary,
                TableCell(best.scheme, tone="calm" if loss <= choice.USEFUL_LOSS else "warning"),
                TableCell(ACCURACY.text(best.accuracy), best.accuracy, f"{_points(-loss)} points"),
                mean_cell(IMAGES, standing.trials[best.scheme]),
                TableCell(USES.text(best.cost), best.cost, f"{number(cost, 2)} of plain's"),
            ]
        )
    caption = (
        "The cheapest of the most accurate schemes on which her attacks exposed no client. That is "
        "no proof of privacy, and all but the server that picks participants see one round only. "
        f"With no protection, training reaches {mean_of(plain, 'accuracy')}."
    )
    header = ["Against", "Use", ACCURACY.label, IMAGES.label, "Channel uses a round"]
    return Table("advice", caption, header, rows)


def _points(difference: float) -> str:
    return f"{round(100 * difference, 1) + 0:+.1f}".replace("-", "−")


def _findings(
    standings: Mapping[str, Standing], trained: Mapping[str, pd.DataFrame], attacks: pd.DataFrame
) -> Iterator[str]:
    plain, curious = (
        where(pd.concat(trained.values()), control=True)["accuracy"].mean(),
        where(attacks, attack="curious_server"),
    )
    yield (
        f"The exact mean of {service.workload_text(curious, size=False)} identifies "
        f"{mean_of(curious, 'images_identified_honest')} of them by itself, so a scheme that holds "
        "may still leak that much."
    )
    costly = {
        scheme: rows
        for scheme, rows in trained.items()
        if rows["accuracy"].mean() < plain - choice.USEFUL_LOSS
    }
    if costly:
        rows = pd.concat(costly.values())
        text = (
            f"{listed(rows['scheme'])} lose accuracy at this size: they train to "
            f"{span_of(rows, 'accuracy')}"
        )
        if (epsilon := rows["scheme.epsilon"].max()) > choice.WEAK_EPSILON:
            text += f", even with ε up to {epsilon:g}, which promises little by itself"
        yield f"{text}."
    ever = {scheme for standing in standings.values() for scheme in standing.unbeaten}
    if losers := [one for one in trained if one not in ever and not trained[one]["control"].any()]:
        names = (re.sub(", (.*)", r" (\1)", name) for name in losers)
        yield f"Against every adversary here, another scheme beats {listed(names)}."
    yield _caveats(attacks)


def _caveats(attacks: pd.DataFrame) -> str:
    antennas = attacks["scheme.antennas"].max()
    air = "one antenna" if antennas == 1 else f"{antennas:.0f} antennas"
    air += ", and tells no lies about channels."
    if antennas == 1:
        air += " With an array it would learn what the outsider's does."
    guarded = attacks[["scheme.bind_model", "federation.inspect_model"]].eq(True).any(axis=None)
    state = "in use" if guarded or attacks["federation.group_size"].max() > 1 else "off"
    return (
        f"Over the air the server has {air} Digital links are unencrypted, and the "
        f"countermeasures of experiment=leakage are {state}."
    )


def _overview(
    standings: Mapping[str, Standing], trained: Mapping[str, pd.DataFrame]
) -> list[Block]:
    def leakage(standing: Standing, scheme: str) -> TableCell:
        if scheme not in standing.trials:
            return TableCell("not run", tone="muted")
        rows = standing.trials[scheme]
        shown = mean_cell(IMAGES, rows)
        star = " ★" if scheme in standing.unbeaten else ""
        judged = exposure.verdict_cell(rows)
        return replace(shown, text=shown.text + star, note=judged.text, tone=judged.tone)

    rows: list[list[TableCell | str]] = [
        [
            scheme,
            mean_cell(ACCURACY, own),
            mean_cell(USES, own),
            *(leakage(standing, scheme) for standing in standings.values()),
        ]
        for scheme, own in trained.items()
    ]
    caption = (
        "Accuracy after training, cost per round, and the images that each adversary identifies. A "
        f"star marks the schemes that no other beats against her. {choice.RULE}"
    )
    blocks: list[Block] = [
        Table("overview", caption, ["Scheme", "Accuracy", USES.label, *standings], rows)
    ]
    for adversary in ("Outsider, array", "Server that lies"):
        blocks.append(_frontier(adversary, standings[adversary]))
    return blocks


def _frontier(adversary: str, standing: Standing) -> Plot:
    def points(label: str, options: list[choice.Option], ringed: bool) -> Series:
        costs, leaks = [one.cost for one in options], [100 * one.leakage for one in options]
        return Series(label, costs, leaks, style="points", emphasis=[ringed] * len(options))

    front = choice.unbeaten(standing.options)
    series = [points("beaten", [one for one in standing.options if one not in front], False)]
    series += [points(f"{one.scheme} ({one.accuracy:.0%})", [one], True) for one in front]
    caption = (
        f"{adversary}: leakage against cost. Unbeaten schemes are ringed, with their accuracy."
    )
    return Plot(f"frontier-{adversary}", caption, USES.axis, IMAGES.axis, series, x_log=True)
