"""When a search gives up on a trial. benchmarks/early_stopping.py measures these choices."""

from collections.abc import Callable
from typing import Any

from ray.tune.schedulers import ASHAScheduler

GRACE_PERCENT = 20
RUNG_PERCENT = 10
LAST_RUNG_PERCENT = 70  # after it, stopping saves too little
REDUCTION = 10
MARGIN = 0.01  # curves that run this close together often cross later


class Halving(ASHAScheduler):
    """ASHA with evenly spaced rungs, which asks a trial to stop where Ray's would kill it.

    Ray Train frees a killed trial's CPUs only by way of the dashboard, which a private cluster
    lacks, so later trials would wait for ever.
    """

    def __init__(
        self,
        ask_to_stop: Callable[[Any], object],
        grace_percent: int = GRACE_PERCENT,
        reduction: int = REDUCTION,
    ) -> None:
        self.ask_to_stop, self.grace_percent, self.reduction = ask_to_stop, grace_percent, reduction
        self.lowest: dict[float, float] = {}  # the error at each rung
        end = self._clock(LAST_RUNG_PERCENT + RUNG_PERCENT / 2)
        super().__init__("clock", "error", "min", end, 1, reduction, stop_last_trials=False)

    def _clock(self, percent: float) -> float:
        """ASHA's rungs are powers of `reduction`, so it is told an exponential time."""
        return self.reduction ** ((percent - self.grace_percent) / RUNG_PERCENT)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        progress, error = result["progress"], result["error"]
        rung = progress // RUNG_PERCENT
        self.lowest[rung] = min(error, self.lowest.get(rung, error))
        timed = {"clock": self._clock(progress), "error": error}
        is_behind = super().on_trial_result(tune_controller, trial, timed) == self.STOP
        if is_behind and error > (1 + MARGIN) * self.lowest[rung]:
            self.ask_to_stop(trial)
        return self.CONTINUE
