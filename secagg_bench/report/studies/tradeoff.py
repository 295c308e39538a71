"""The report of `experiment=tradeoff`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from secagg_bench.base.column import NOTHING, number
from secagg_bench.report import choice
from secagg_bench.report.choice import CURIOUS, CURIOUS_SERVER, Standing
from secagg_bench.report.document import (
    Block,
    Entry,
    Number,
    Paragraph,
    Plot,
    Section,
    Series,
    Table,
    TableCell,
    bullets,
)
from secagg_bench.report.frames import curve, groups, listed, mean_cell, require, score_table, where
from secagg_bench.report.sections import exposure, limits, training
from secagg_bench.report.sections.answer import first_screen
from secagg_bench.report.sections.training import LEAK
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.outcome import Level
from secagg_bench.scoring.shares import BOUND

ACCURACY, USES, TARGET = COLUMNS["accuracy"], "Channel uses in all", "epsilon_target"
BREAKING = (
    "Exposing a whole update is far harder than identifying records, so holding out here does not "
    "qualify a scheme. These are single rounds of a small federation."
)


def sections(results: StoredRun) -> list[Section]:
    ran = where(results.full, status="ok")
    frame = where(ran, measure="training").dropna(subset="accuracy")
    planning, audits = (frame[frame["part"].str.startswith(one)] for one in ("planning", "audit"))
    attacks = frame.drop(index=[*planning.index, *audits.index]).dropna(subset=BOUND)
    alone = dict(groups(where(attacks, attack=CURIOUS), "scheme"))
    require(alone, "training runs that an attack watched")
    best = pd.concat([*alone.values(), planning]).groupby("cell")["accuracy"].mean().max()
    against = choice.standings(attacks, best)
    hidden = [*exposure.hidden_text([*alone.values()])]
    breaking = limits.breaking_points(results, ran)
    return [
        first_screen(
            "Against each adversary, which scheme protects the records at the least cost?",
            [*_answer(against)][: 3 - len(hidden)] + hidden,
            [_advice(against, attacks, best)],
            _otherwise(against),
        ),
        Section(
            "Every scheme against every adversary",
            [
                *(Paragraph(choice.RULE), _overview(against, alone), exposure.scale()),
                *bullets([*_trust(against), *_encryption(against)]),
                Paragraph(" ".join(_scope(attacks))),
            ],
        ),
        Section("Planning a privacy budget", _planning(planning)),
        Section("Round by round", training.curves(results, alone, alone), folded=True),
        Section(
            "Guarantees and audits",
            [
                *bullets([*_held(frame), *limits.audit_findings(audits)]),
                *limits.guarantees(results, attacks, []),
                *limits.audit(results, audits, []),
            ],
        ),
        Section(
            "Breaking points", [Paragraph(BREAKING), *breaking] if breaking else [], folded=True
        ),
    ]


def _size(rows: pd.DataFrame) -> str:
    return f"{rows['clients'].iloc[0]:,.0f} a round"


def _answer(against: Mapping[str, Standing]) -> Iterator[str]:
    wins = Counter(
        option.scheme
        for one in against.values()
        for option in choice.qualified([*one.options.values()], one.best_accuracy)
    )
    if advice := against[CURIOUS_SERVER].advice:
        yield (
            f"Against a curious server use {advice.scheme}, which trains to "
            f"{ACCURACY.text(advice.accuracy)} and lets at most "
            f"{exposure.limit_text(advice.limit)} of the records be identified."
        )
    if wins:
        (widest, count), *_ = wins.most_common()
        said = f"{widest} qualifies against the most adversaries, {count} of {len(against)}"
        if advice and advice.scheme != widest:
            said += f", and {advice.scheme} against {wins[advice.scheme]}"
        yield f"{said}."
    if unmet := [adversary for adversary, standing in against.items() if not standing.advice]:
        yield f"No scheme here qualifies against: {'; '.join(unmet).lower()}."


def _advice(against: Mapping[str, Standing], attacks: pd.DataFrame, best: float) -> Table:
    rows: list[list[Entry]] = []
    for adversary, standing in against.items():
        if (advice := standing.advice) is None:
            rows.append([adversary, TableCell("none of these schemes", tone="severe")])
            rows[-1] += [NOTHING] * 5
            continue
        trials = standing.trials[advice.scheme]
        rows.append(
            [
                adversary,
                f"{advice.scheme}, {_size(trials)}",
                Number(advice.accuracy, ACCURACY),
                Number(trials[LEAK].mean(), COLUMNS[LEAK]),
                Number(exposure.rounded_up(advice.limit), replace(COLUMNS[BOUND], digits=4)),
                Number(standing.epsilons[advice.scheme], COLUMNS["epsilon"]),
                Number(advice.cost),
            ]
        )
    first = attacks.iloc[0]
    caption = (
        f"{first['population']:,.0f} clients train for {first['rounds']:.0f} rounds under each "
        f"adversary's strongest attack. The most accurate run reaches {ACCURACY.text(best)}. "
        + exposure.guess_text(attacks)
    )
    scores = "Accuracy under attack", COLUMNS[LEAK].label, COLUMNS[BOUND].label
    return Table("advice", caption, ["Against", "Use", *scores, "ε spent", USES], rows)


def _otherwise(against: Mapping[str, Standing]) -> Iterator[str]:
    """Where the advice is none, or needs a radio."""
    for adversary, standing in against.items():
        protecting = [one for one in standing.options.values() if one.protects]
        if standing.advice is None and protecting:
            nearest = max(protecting, key=lambda one: one.accuracy)
            yield (
                f"{adversary}: the most accurate scheme with a low enough limit is "
                f"{nearest.scheme}, which trains to only {ACCURACY.text(nearest.accuracy)} under "
                "attack."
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
            f"{ACCURACY.text(wired.accuracy)} under a limit of {exposure.limit_text(wired.limit)}, "
            f"for {wired.cost:,.0f} channel uses."
        )


def _trust(against: Mapping[str, Standing]) -> Iterator[str]:
    advised = {
        one.advice.scheme: one.trials[one.advice.scheme] for one in against.values() if one.advice
    }
    for scheme, trials in advised.items():
        open_to = [
            name
            for name, one in against.items()
            if scheme in one.options and not one.options[scheme].protects
        ]
        if isinstance(trusts := trials["trusts"].iloc[0], str):
            yield f"{scheme} trusts {trusts}." + (
                f" Its limit is too high against: {'; '.join(open_to)}." if open_to else ""
            )
        if isinstance(unit := trials["privacy_unit"].iloc[0], str):
            yield f"The ε of {scheme} is for {unit}."


def _encryption(against: Mapping[str, Standing]) -> Iterator[str]:
    outsider = against.get("Outsider, array")
    if outsider is not None and {"plain", "plain_encrypted"} <= outsider.options.keys():
        clear, sealed = (outsider.options[one] for one in ("plain", "plain_encrypted"))
        yield (
            f"Encryption alone holds an outsider to a limit of {exposure.limit_text(sealed.limit)} "
            f"on plain uploads, for {number(100 * (sealed.cost / clear.cost - 1), 2)}% more "
            "channel uses. It does nothing against a client or the server."
        )


def _scope(attacks: pd.DataFrame) -> Iterator[str]:
    if len(open_links := attacks[~attacks["federation.encrypted_uplink"].astype(bool)]):
        yield (
            f"The uplink is encrypted, except under {listed(open_links['scheme'])}. A limit that "
            "rests on encryption or on masks holds only as long as the cryptography does."
        )
    if "scheme.antennas" in attacks:
        count = attacks["scheme.antennas"].max()
        yield f"Over the air, the server has {count:.0f} antenna{'s' * int(count > 1)}."
    if "scheme.active" in attacks:
        private = attacks.dropna(subset=[TARGET, "scheme.active"])
        if len(unsigned := private[~private["scheme.active"].astype(bool)]):
            yield (
                f"Clients do not sign under {listed(unsigned['scheme'])}. Lies call for "
                "active=true, and so the complete graph; colluders, for tolerated_colluders."
            )


def _overview(against: Mapping[str, Standing], alone: Mapping[str, pd.DataFrame]) -> Table:
    def leak(standing: Standing, scheme: str) -> TableCell:
        if scheme not in standing.options:
            return TableCell("not run", tone="muted")
        option, trials = standing.options[scheme], standing.trials[scheme]
        cell, attack = exposure.verdict_cell(trials), trials["attack"].iloc[0]
        if cell.rank <= Level.MEAN and not option.protects and trials[BOUND].max() < option.limit:
            tone = exposure.SCALE[Level.MEAN][0]
            cell = replace(cell, text="no limit if repeated", tone=tone, rank=Level.MEAN)
        elif cell.rank == Level.LIMITED:
            cell = replace(cell, text=f"limited to {exposure.limit_text(option.limit)}")
        note = f"as {attack}" if attack == standing.fallback else cell.note
        spent = standing.epsilons[scheme]
        if cell.rank == Level.MEAN and spent > 1.01 * trials[TARGET].max():
            note = f"ε rises to {COLUMNS['epsilon'].text(spent)}"
        more = [f"Under {attack} it trains to {ACCURACY.text(option.accuracy)}.", *cell.more]
        star = " ★" * (option == standing.advice)
        return replace(cell, text=cell.text + star, note=note, more=more)

    rows: list[list[Entry]] = [
        [
            TableCell(scheme, note=_size(own)),
            mean_cell(ACCURACY, own),
            Number(choice.cost(own)),
            *(leak(standing, scheme) for standing in against.values()),
        ]
        for scheme, own in alone.items()
    ]
    caption = (
        "What each adversary's strongest attack gets over the whole run. A star marks the advice. "
        "An attack that interferes is scored on the clients that it meddles with. If interfering "
        "once raises the limit, none is given, since it could be repeated in every round."
    )
    return Table("overview", caption, ["Scheme", "Accuracy", USES, *against], rows)


def _held(frame: pd.DataFrame) -> Iterator[str]:
    runs = [rows for _, rows in groups(frame.dropna(subset=LEAK), "cell") if rows[BOUND].max() < 1]
    if over := [run.iloc[0] for run in runs if choice.refuted(run)]:
        names = listed(f"{row['attack']} on {row['scheme']}" for row in over)
        yield f"The leak EXCEEDS its limit beyond chance for {names}."
    elif runs:
        yield f"The leak is within its proven limit in all {len(runs)} cells that have one."


def _planning(runs: pd.DataFrame) -> list[Block]:
    """The runs that vary ε and the size of a round. Each met one adversary, so none is advised."""
    frame, reference = runs.dropna(subset=TARGET), runs[runs[TARGET].isna()]
    if frame.empty:
        return []
    names = frame["scheme"] + frame["clients"].map(", {:,.0f} a round".format)
    if "scheme.noise" in frame:
        names = names.mask(frame["scheme.noise"] == "correlated", names + ", correlated")
    cohorts = list(groups(frame, names))
    accuracy, leaks = (
        [curve(name, rows, TARGET, y, group=name) for name, rows in cohorts]
        for y in ("accuracy", LEAK)
    )
    limit = 100 * frame.groupby(TARGET)[BOUND].max()
    targets = limit.index.tolist()
    if len(reference):
        level = [100 * reference["accuracy"].mean()] * len(targets)
        accuracy.append(Series(f"no noise, {_size(reference)}", targets, level, style="reference"))
    leaks.append(Series("proven limit", targets, limit.tolist(), style="reference"))
    guess = 100 / frame["line_up_size"].fillna(100).mean()
    leaks.append(Series("a guess", targets, [guess] * len(targets), style="reference"))
    who = listed(frame["attack"] + " on " + frame["scheme"])
    caption = (
        f"Accuracy by the size of a round, at δ = {frame['dp_delta'].iloc[0]:g}. These settings "
        f"met only {who}, so they do not compete for the advice."
    )
    leaked = "The leak in the same runs, and the highest of their proven limits."
    columns = "epsilon", "accuracy", LEAK, BOUND, "noise_multiplier", "tuned_clip_norm"
    axis = "Target ε"
    return [
        Plot("epsilon-accuracy", caption, axis, ACCURACY.axis, accuracy, x_log=True),
        Plot("epsilon-leak", leaked, axis, COLUMNS[LEAK].axis, leaks, x_log=True, y_log=True),
        *score_table(
            "epsilon", "The same runs.", frame, {"Scheme": names, axis: TARGET}, columns, True
        ),
    ]
