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
    parser.add_argument("--presets", nargs="+", default=["default", "paper"])
    parser.add_argument("--language-model", help="for esm, instead of the preset's")
    options = parser.parse_args()
    settings = {"language_model": options.language_model} if options.language_model else {}
    results: dict[str, list[list[float]]] = {}
    with tempfile.TemporaryDirectory() as scratch, cluster.connect():
        for seed in range(5):
            data = protpair.prepare_sip(
                *machine.yeast_classes(),
                database=options.database,
                out=Path(scratch, str(seed)),
                preset="esm" if "esm" in options.presets else "default",
                settings=settings | {"seed": seed},
            )
            for preset in options.presets:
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
