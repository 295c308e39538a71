"""Adversaries, under the names that the command line uses."""

from typing import Any

from secagg_bench.attacks.audit import Audit
from secagg_bench.attacks.base import Attack
from secagg_bench.attacks.learning import Disaggregation, Imprint, ModelInconsistency, TrapWeights
from secagg_bench.attacks.lying import FakeKeys, LateClient, SplitView
from secagg_bench.attacks.passive import (
    Collusion,
    CuriousClient,
    CuriousServer,
    Eavesdropper,
    EavesdropperArray,
    NoAttack,
)
from secagg_bench.attacks.radio import ChannelLie, PilotSpoofing
from secagg_bench.base.options import load

ATTACKS: dict[str, type[Attack]] = {
    "none": NoAttack,
    "eavesdropper": Eavesdropper,
    "eavesdropper_array": EavesdropperArray,
    "curious_client": CuriousClient,
    "curious_server": CuriousServer,
    "collusion": Collusion,
    "late_client": LateClient,
    "split_view": SplitView,
    "fake_keys": FakeKeys,
    "channel_lie": ChannelLie,
    "pilot_spoofing": PilotSpoofing,
    "model_inconsistency": ModelInconsistency,
    "imprint": Imprint,
    "trap_weights": TrapWeights,
    "disaggregation": Disaggregation,
    "audit": Audit,
}


def load_attack(name: str, **options: Any) -> Attack:
    """A built-in attack, with the command line's name and options."""
    return load("attack", ATTACKS, name, options)
