"""What a table's columns mean."""

from collections.abc import Sequence
from dataclasses import dataclass

from secagg_bench.base.errors import InputError
from secagg_bench.base.options import option
from secagg_bench.workloads.file.delimited import TableFile

MARKS = {"point": ".", "comma": ","}
TASKS = ("classification", "regression")


@dataclass(frozen=True, kw_only=True)
class TableOptions(TableFile):
    label: str | int = option("label", "The column that the model predicts.")
    task: str = option("classification", "Whether the label is a class or a number.", choices=TASKS)
    hidden: str | int | None = option(
        None, "A sensitive column of categories, which the attacker infers from the rest of a row."
    )
    client: str | int | None = option(None, "A column that says who holds each row.")
    ignore: str | Sequence[str] | None = option(None, "Columns to leave out, as in [id,date].")
    categorical: str | Sequence[str] | None = option(
        None, "Columns to read as categories, whatever they hold."
    )
    decimal: str | None = option(
        None, "The decimal mark; null is the one that the file's numbers settle.", choices=MARKS
    )
    missing: str | float | Sequence[str | float] | None = option(
        None, "What stands for a gap in any column, as in [NA,-999]; [] says that NA is a class."
    )
    spellings: str | None = option(
        None,
        "Whether categories such as yes and Yes are one; null refuses them.",
        choices=("join", "apart"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.client == self.label:
            raise InputError("client and label name the same column. Give each its own.")
