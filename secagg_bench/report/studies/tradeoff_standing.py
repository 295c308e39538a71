"""How every scheme of `experiment=tradeoff` stands against each adversary."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from secagg_bench.report import choice
from secagg_bench.report.frames import groups
from secagg_bench.report.sections.service import LISTENERS
from secagg_bench.report.sections.training import LEAK, LIMIT
from secagg_bench.scoring.intervals import Interval, pooled_share

CURIOUS, CURIOUS_SERVER = "curious_server", "Curious server"


@dataclass(frozen=True)
class Threat:
    """An adversary's attacks."""

    listening: str  # which she can always fall back on
    further: tuple[str, ...] = ()  # a scheme that met none of them is untested against her
    in_the_air: tuple[str, ...] = ()  # which mean nothing on digital links


THREATS = {
    "Outsider, one antenna": Threat("eavesdropper", in_the_air=("pilot_spoofing",)),
    "Outsider, array": Threat("eavesdropper_array"),
    "Client, or whoever gets the models": Threat("curious_client"),
    CURIOUS_SERVER: Threat(CURIOUS),
    "Server with half the clients": Threat(CURIOUS, ("collusion",)),
    "Server that picks participants": Threat(CURIOUS, ("disaggregation",)),
    "Server that picks the model": Threat(CURIOUS, ("imprint",)),
    "Server that lies": Threat(CURIOUS, ("late_client", "split_view", "fake_keys", "channel_lie")),
}


@dataclass(frozen=True)
class Standing:
    """Every scheme against one adversary."""

    trials: Mapping[str, pd.DataFrame]  # by scheme, of her strongest attack
    options: Mapping[str, choice.Option]
    best_accuracy: float  # of any scheme that is left alone
    fallback: str | None  # the listening attack, if she also has others

    @property
    def qualified(self) -> list[choice.Option]:
        return choice.qualified(list(self.options.values()), self.best_accuracy)

    @property
    def advice(self) -> choice.Option | None:
        return choice.recommend(list(self.options.values()), self.best_accuracy)


def standings(runs: pd.DataFrame, best_accuracy: float) -> dict[str, Standing]:
    """Against each adversary who took part. The column `option` of `runs` names their schemes."""
    return {
        name: _standing(runs, threat, best_accuracy)
        for name, threat in THREATS.items()
        if runs["attack"].isin(threat.further or [threat.listening]).any()
    }


def refuted(run: pd.DataFrame) -> bool:
    """Whether she identified more than the limit allows, beyond chance."""
    return bool(_leak(run).low > run[LIMIT].max())


def cost(run: pd.DataFrame) -> float:
    return float((run["channel_uses"] * run["rounds"]).mean())


def _standing(runs: pd.DataFrame, threat: Threat, best_accuracy: float) -> Standing:
    trials, options = {}, {}
    hers = runs["attack"].isin([threat.listening, *threat.further, *threat.in_the_air])
    for name, rows in groups(runs[hers], "option"):
        further = dict(groups(rows, "attack"))
        if (listening := further.pop(threat.listening, None)) is None:
            continue
        # She interferes in a round or two. If that gains her anything, she could do so in all.
        gains = rows[LIMIT][~rows["attack"].isin(LISTENERS)].max() > 1.01 * listening[LIMIT].max()
        broken = gains or any(map(refuted, [listening, *further.values()]))
        run = max(further.values(), key=lambda one: one[LEAK].fillna(0).mean(), default=listening)
        # Her further attacks have few targets, so listening must beat them beyond chance.
        heard, other = _leak(listening), _leak(run)
        if heard.low > other.high if threat.further else heard.value > other.value:
            run = listening
        limit = 1.0 if broken else rows[LIMIT].max()
        option = choice.Option(name, run["accuracy"].mean(), limit, cost(run))
        # That her attacks do not fit a scheme proves nothing, unless it trusts nobody.
        untested = threat.further and not further and not rows["trusts"].eq("nobody").all()
        if not (untested and option.protects):
            trials[name], options[name] = run, option
    return Standing(trials, options, best_accuracy, threat.listening if threat.further else None)


def _leak(run: pd.DataFrame) -> Interval:
    return pooled_share(run[LEAK], run["records_scored"])
