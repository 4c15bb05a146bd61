"""ZM-SLSTM's test figures on the yeast set, as means over five seeds of the split and the model."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import machine
import protpair
from protpair import cluster
from protpair.evaluation.summary import Table
from protpair.settings.resolve import Choices
from protpair.training.loop import fit
from protpair.training.recipes import make_plan, resolve_settings
from protpair.training.results import finish

METRICS = ("auroc", "average_precision", "accuracy", "mcc")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", help="for MMseqs2 profiles; without it, BLOSUM62 rows")
    parser.add_argument("--language-model", default="", help="adds the esm preset")
    options = parser.parse_args()
    results: dict[str, list[list[float]]] = {}
    with tempfile.TemporaryDirectory() as scratch, cluster.connect():
        for seed in range(5):
            data = protpair.prepare_sip(
                *machine.yeast_classes(),
                database=options.database,
                out=Path(scratch, str(seed)),
                settings={"seed": seed, "language_model": options.language_model},
            )
            for preset in ["esm"] * bool(options.language_model) + ["default", "paper"]:
                # What `train` does on one worker, less the start of Ray Train.
                plan = make_plan(data, resolve_settings(data, Choices(preset)))
                state = fit(plan.objective(plan.model, data.proteins()))
                test = finish(plan, state, data)[0].metrics["test"]
                rows = {preset: test} | (test["baselines"] if preset == "paper" else {})
                for name, figures in rows.items():
                    results.setdefault(name, []).append([figures[key] for key in METRICS])
    table = [["", *METRICS]]
    for name, seeds in results.items():
        spreads = zip(np.mean(seeds, axis=0), np.std(seeds, axis=0, ddof=1), strict=True)
        table.append([name, *(f"{mean:.3f} ± {spread:.3f}" for mean, spread in spreads)])
    print(
        Table(machine.describe(), table, f'Always "no": accuracy {test["always_no_accuracy"]:.3f}')
    )


if __name__ == "__main__":
    main()
