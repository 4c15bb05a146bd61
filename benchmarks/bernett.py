"""Bernett's human benchmark: train on Intra1, choose on Intra0 and test on Intra2."""

import argparse
import time
from pathlib import Path

import pandas as pd

import machine
import protpair
from protpair import cluster
from protpair.evaluation.summary import tables
from protpair.formats.catalogue import MAX_RESIDUES
from protpair.formats.prepared import PreparedData


def _table(name: str, separator: str) -> pd.DataFrame:
    return pd.read_csv(machine.data_file(f"bernett/{name}.gz"), sep=separator, header=None)


def _pairs(part: int) -> pd.DataFrame:
    classes = {"pos": 1, "neg": 0}
    pairs = pd.concat(
        _table(f"Intra{part}_{name}_rr.txt", " ").assign(label=label)
        for name, label in classes.items()
    )
    return pairs.set_axis(["protein1", "protein2", "label"], axis=1)


def prepare(out: Path) -> PreparedData:
    proteins = pd.concat(_table(f"Intra{part}_dictionary.tsv", "\t") for part in range(3))
    return protpair.prepare_ppi(
        _pairs(1),
        proteins.set_axis(["id", "sequence"], axis=1),
        validation=_pairs(0),
        test=_pairs(2),
        out=out,
        preset="esm",
        settings={"min_length": 1, "max_length": MAX_RESIDUES},  # every pair of Intra1
        overwrite=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="for the data and the runs")
    parser.add_argument("--presets", nargs="+", default=["esm", "default"])
    options = parser.parse_args()
    protpair.show_progress()
    print(machine.describe())
    with cluster.connect():
        data = prepare(options.out / "data")
        for preset in options.presets:
            start = time.perf_counter()
            run = protpair.train(data, options.out / preset, preset=preset, overwrite=True)
            print(f"\n{preset}: trained in {time.perf_counter() - start:.0f} s")
            for part in ("validation", "test"):
                print(part, tables(run.metrics[part], part)[1], sep="\n")


if __name__ == "__main__":
    main()
