"""Which scheme to use against each adversary, from training runs that its attacks watched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from secagg_bench.report.frames import groups
from secagg_bench.report.sections.exposure import gets_more
from secagg_bench.report.sections.service import LISTENERS
from secagg_bench.scoring.shares import BOUND, MOST_IDENTIFIED, share

USEFUL_LOSS = 0.1  # of accuracy, against the most accurate scheme
ACCURACY_TIE = 0.02  # trials differ by about as much
CURIOUS, CURIOUS_SERVER = "curious_server", "Curious server"
RULE = (
    "A scheme qualifies against an adversary if it is proved that at most "
    f"{MOST_IDENTIFIED:.0%} of the records can be identified over the whole run, no attack refutes "
    f"that, and it trains to within {100 * USEFUL_LOSS:.0f} points of the most accurate run. The "
    f"advice is the cheapest of those that qualify within {100 * ACCURACY_TIE:.0f} points of their "
    "best accuracy. A low measured leak qualifies nothing, since a stronger attack may exist."
)


@dataclass(frozen=True)
class Option:
    scheme: str
    accuracy: float
    limit: float  # on the share of records identified; 1 where none holds
    cost: float

    @property
    def protects(self) -> bool:
        return self.limit <= MOST_IDENTIFIED


def qualified(options: Sequence[Option], best_accuracy: float) -> list[Option]:
    return [one for one in options if one.protects and one.accuracy >= best_accuracy - USEFUL_LOSS]


def recommend(options: Sequence[Option], best_accuracy: float) -> Option | None:
    fit = qualified(options, best_accuracy)
    best = max((one.accuracy for one in fit), default=0)
    close = [one for one in fit if one.accuracy >= best - ACCURACY_TIE]
    return min(close, key=lambda one: (one.cost, one.limit), default=None)


@dataclass(frozen=True)
class Threat:
    """An adversary's attacks."""

    listening: str  # which it can always fall back on
    further: tuple[str, ...] = ()  # a scheme that met none of them is untested against it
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

    trials: Mapping[str, pd.DataFrame]  # by scheme, of the strongest attack
    options: Mapping[str, Option]
    epsilons: Mapping[str, float]  # the most that any of its attacks made a scheme spend
    best_accuracy: float  # of any scheme that is left alone
    fallback: str | None  # the listening attack, if it also has others

    @property
    def advice(self) -> Option | None:
        return recommend(list(self.options.values()), self.best_accuracy)


def standings(runs: pd.DataFrame, best_accuracy: float) -> dict[str, Standing]:
    """Against each adversary that took part."""
    return {
        name: _standing(runs, threat, best_accuracy)
        for name, threat in THREATS.items()
        if runs["attack"].isin(threat.further or [threat.listening]).any()
    }


def refuted(run: pd.DataFrame) -> bool:
    """Whether more were identified than the limit allows, beyond chance."""
    return bool(share(run, "records", "identified").low > run[BOUND].max())


def cost(run: pd.DataFrame) -> float:
    return float((run["channel_uses"] * run["rounds"]).mean())


def _standing(runs: pd.DataFrame, threat: Threat, best_accuracy: float) -> Standing:
    trials, options, epsilons = {}, {}, {}
    own = runs["attack"].isin([threat.listening, *threat.further, *threat.in_the_air])
    for name, rows in groups(runs[own], "scheme"):
        further = dict(groups(rows, "attack"))
        if (listening := further.pop(threat.listening, None)) is None:
            continue
        # An attack interferes in a round or two. If that gains anything, it could do so in all.
        gains = rows[BOUND][~rows["attack"].isin(LISTENERS)].max() > 1.01 * listening[BOUND].max()
        # A limit also differs with the targets' line-ups, which is no gain.
        gains &= not rows["epsilon_analytic"].max() <= 1.01 * listening["epsilon_analytic"].max()
        broken = gains or any(map(refuted, [listening, *further.values()]))
        run = max(further.values(), key=_identified, default=listening)
        # The further attacks have few targets, so listening must beat them beyond chance.
        heard, other = (share(one, "records", "identified") for one in (listening, run))
        stronger = heard.low > other.high if threat.further else heard.value > other.value
        if stronger or gets_more(listening, run):
            run = listening
        limit = 1 if broken else rows[BOUND].max()
        # A scheme's cost is that of a run that nobody disturbs.
        option = Option(name, run["accuracy"].mean(), limit, cost(listening))
        # That the attacks do not fit a scheme proves nothing, unless it trusts nobody.
        untested = threat.further and not further and not rows["trusts"].eq("nobody").all()
        if not (untested and option.protects):
            trials[name], options[name], epsilons[name] = run, option, rows["epsilon"].max()
    fallback = threat.listening if threat.further else None
    return Standing(trials, options, epsilons, best_accuracy, fallback)


def _identified(run: pd.DataFrame) -> float:
    return float(run["records_identified"].fillna(0).mean())
