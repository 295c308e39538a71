"""How a client trains between two rounds, as options. `local.Client` carries it out."""

from dataclasses import dataclass, fields
from pathlib import Path

from secagg_bench.base.errors import InputError
from secagg_bench.base.options import Options, option
from secagg_bench.workloads.options import locate, source_files

OPTIMISERS = {"sgd": "SGD", "adam": "Adam", "adamw": "AdamW"}
SGD_RATE, ADAM_RATE = 0.1, 0.001


@dataclass(frozen=True, kw_only=True)
class LocalTraining(Options):
    """After SGD, an update is the mean direction of the steps: with one step, the gradient.

    After any other training it is the weights received less the weights trained. Either holds
    the change in BatchNorm's statistics too, at the scale of the weights' change.
    """

    optimiser: str = option("sgd", "Of the local steps; new in each round.", choices=OPTIMISERS)
    client_train: str | None = option(
        None, "The dotted name of your own train(model, dataset), which changes the model in place."
    )
    local_steps: int = option(1, "Steps on all of a client's records at once.", at_least=1)
    local_epochs: int = option(1, "Passes over a client's records, in batches.", at_least=1)
    batch_size: int | None = option(None, "Records in a step; null is all.", at_least=1)
    learning_rate: float | None = option(
        None, f"Of the local steps; null is {SGD_RATE} for SGD and {ADAM_RATE} for Adam.", above=0
    )
    momentum: float = option(0.0, "Of the local steps of SGD.", at_least=0, below=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.local_steps > 1 and (self.local_epochs > 1 or self.batch_size):
            raise InputError(
                "local_steps counts full-batch steps. With batch_size or local_epochs, leave it "
                "at 1 and set local_epochs."
            )
        if self.momentum and self.optimiser != "sgd":
            raise InputError(f"momentum is for SGD, not {self.optimiser}. Leave it out.")
        if self.client_train is not None:
            for name in _NAMES:
                if name != "client_train" and getattr(self, name) != getattr(type(self), name):
                    raise InputError(
                        f"With client_train, your function does all the training. Leave {name} out."
                    )

    @property
    def training(self) -> "LocalTraining":
        """These options alone, without those of the workload that inherits them."""
        if self.client_train is not None:
            return LocalTraining(client_train=self.client_train)
        return LocalTraining(**{name: getattr(self, name) for name in _NAMES})

    @property
    def is_sgd(self) -> bool:
        return self.optimiser == "sgd" and self.client_train is None

    @property
    def is_gradient(self) -> bool:
        """Whether an update is the gradient of all of a client's records."""
        return self.is_sgd and self.passes == 1 and self.batch_size is None

    @property
    def rate(self) -> float:
        return self.learning_rate or (SGD_RATE if self.optimiser == "sgd" else ADAM_RATE)

    @property
    def passes(self) -> int:
        return self.local_steps * self.local_epochs

    def steps(self, samples: int) -> int:
        """The steps behind the update of a client with this many records."""
        return self.passes * -(-samples // (self.batch_size or samples))

    def training_files(self) -> list[Path]:
        """The user's code, whose changes make stored results stale."""
        if self.client_train is None:
            return []
        return source_files(locate(self.client_train, "client_train"))

    def describe_training(self) -> str:
        """One sentence that names the training that runs."""
        sent = "and send the change in their weights and running statistics"
        if self.client_train is not None:
            return f"Clients train with {self.client_train}, {sent}."
        how = OPTIMISERS[self.optimiser]
        if self.batch_size:
            how += f" in batches of {self.batch_size:,}"
        how += f" at a learning rate of {self.rate:g}"
        if self.momentum:
            how += f" and a momentum of {self.momentum:g}"
        passes = "one pass" if self.passes == 1 else f"{self.passes:,} passes"
        sent = "and send the mean direction of their steps" if self.is_sgd else sent
        return f"Clients make {passes} of {how}, {sent}."

    @property
    def unmodelled(self) -> str:
        """Why a recovery that takes an update for a sum of gradients is weak, if so."""
        if self.is_sgd:
            return ""
        return (
            f"The membership test rehearses {self.client_train or OPTIMISERS[self.optimiser]}. "
            "Recovery assumes SGD, so records that are identified may be easier to copy than shown."
        )


_NAMES = tuple(one.name for one in fields(LocalTraining))
