"""Replays a search's early stopping on the learning curves that studies ran to the end."""

import argparse
import heapq
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from protpair.evaluation.binary import Metrics
from protpair.evaluation.curves import validations
from protpair.evaluation.summary import Table
from protpair.tuning.stopping import GRACE_PERCENT, REDUCTION, Halving
from protpair.tuning.trial import FINISHED, standing

TRIALS, PARALLEL, SEARCHES, CLOSE = 12, 2, 500, 0.02


@dataclass(eq=False)
class Curve:
    trial_id: str
    history: list[Metrics]
    epochs: int

    def error(self) -> float:
        return standing(self.history, self.epochs)["error"]

    def seconds(self, epochs: int | None = None) -> float:
        """At the pace of the fastest epoch, which other work on the machine disturbed least."""
        return len(self.history[:epochs]) * min(epoch["seconds"] for epoch in self.history)


def read_curves(folder: Path, left_out: list[str]) -> list[Curve]:
    curves = []
    for path in sorted(folder.glob("trials/*/model/bundle.json")):
        settings = json.loads(path.read_text())["blueprint"]["settings"]
        record = json.loads((path.parents[1] / "trial.json").read_text())
        if record["status"] == FINISHED and not record["label"].startswith(tuple(left_out)):
            curves.append(Curve(path.parents[1].name, record["history"], settings["epochs"]))
    return curves


def replay(curves: list[Curve], grace: int, reduction: int) -> tuple[float, float]:
    """How far the best finished trial is above the best of all, and the share of the compute."""
    stopped: dict[Curve, int] = {}
    halving = Halving(lambda curve: stopped.setdefault(curve, epoch), grace, reduction)
    due: list[tuple[float, int, float, int]] = []  # a validation's time, trial, start and epoch
    waiting = iter(range(len(curves)))

    def schedule(number: int | None, start: float, done: int) -> None:
        if number is not None:
            later = validations(curves[number].history[done:])[0]["epoch"]
            heapq.heappush(due, (start + curves[number].seconds(later), number, start, later))

    for curve in curves:
        halving.on_trial_add(None, curve)
    for _ in range(PARALLEL):
        schedule(next(waiting, None), 0, 0)
    while due:
        now, number, start, epoch = heapq.heappop(due)
        curve = curves[number]
        if epoch < len(curve.history):
            halving.on_trial_result(None, curve, standing(curve.history[:epoch], curve.epochs))
        if curve in stopped or epoch == len(curve.history):
            schedule(next(waiting, None), now, 0)
        else:
            schedule(number, start, epoch)
    kept = min(curve.error() for curve in curves if curve not in stopped)
    spent = sum(curve.seconds(stopped.get(curve)) for curve in curves)
    return kept / min(map(Curve.error, curves)) - 1, spent / sum(map(Curve.seconds, curves))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, help="the --out of `protpair study`")
    parser.add_argument("--without", nargs="*", default=[], help="starts of runs' labels")
    options = parser.parse_args()
    curves, random = read_curves(options.study, options.without), np.random.default_rng(0)
    orders = [random.permutation(len(curves))[:TRIALS] for _ in range(SEARCHES)]
    rows = [["grace", "keeps 1 in", "within 2%", "worst", "mean compute", "at most half"]]
    for grace in (10, 20, 30):
        for reduction in (3, REDUCTION):
            searches = ([curves[at] for at in order] for order in orders)
            loss, compute = np.array([replay(each, grace, reduction) for each in searches]).T
            mark = " (ours)" * ((grace, reduction) == (GRACE_PERCENT, REDUCTION))
            figures = np.mean(loss <= CLOSE), loss.max(), compute.mean(), np.mean(compute <= 0.5)
            rows.append([f"{grace}%{mark}", str(reduction), *(f"{f:.1%}" for f in figures)])
    title = f"{SEARCHES} searches of {len(orders[0])} of {len(curves)} curves, in random order"
    print(Table(title, rows))


if __name__ == "__main__":
    main()
