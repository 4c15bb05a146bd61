"""When a search gives up on a trial."""

from collections.abc import Callable
from typing import Any

from ray.tune.schedulers import ASHAScheduler

GRACE_PERCENT = 10
REDUCTION = 3


class Halving(ASHAScheduler):
    """ASHA that asks a trial to stop, where Ray's would kill it.

    Ray Train frees a killed trial's CPUs only by way of the dashboard, which a private cluster
    lacks, so later trials would wait for ever.
    """

    def __init__(
        self,
        ask_to_stop: Callable[[Any], None],
        grace_percent: int = GRACE_PERCENT,
        reduction: float = REDUCTION,
    ) -> None:
        super().__init__(
            "progress", "error", "min", 100, grace_percent, reduction, stop_last_trials=False
        )
        self.ask_to_stop = ask_to_stop

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        if super().on_trial_result(tune_controller, trial, result) == self.STOP:
            self.ask_to_stop(trial)
        return self.CONTINUE
