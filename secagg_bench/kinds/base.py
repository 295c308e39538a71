"""The task's own methods, for callers that still ask for its kind."""

from typing import Any

from secagg_bench.attacks.recovery.dispatch import recover
from secagg_bench.scoring.records import compared


class Kind:
    def __init__(self, task: Any) -> None:
        if task.folder:
            self.noun, self.copy_resemblance = task.noun, task.copy_resemblance

    def recover(self, *arguments: Any) -> Any:
        return recover(*arguments)

    def resemblance(self, task: Any, *arguments: Any) -> Any:
        return task.resemblance(*arguments)

    def compare(self, found: Any, facts: Any) -> Any:
        return compared(found, facts)
