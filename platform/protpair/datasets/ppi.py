"""`prepare ppi`: links and sequences in, shards, parts and a manifest out."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from protpair import cluster
from protpair.datasets.download import download_string
from protpair.datasets.embedding import embed_on_cluster
from protpair.datasets.links import LinkStore
from protpair.datasets.pair_keys import keys_of
from protpair.datasets.pair_shards import ShardWriter
from protpair.datasets.pair_splits import PARTS, Split, UnlistedSampler, split_pairs
from protpair.datasets.protein_splits import cluster_groups
from protpair.errors import InputError, ProtpairError, examples
from protpair.features.profiles import programs
from protpair.formats.catalogue import Catalogue
from protpair.formats.pairs import PairReader, PairSource, read_scored_pairs
from protpair.formats.prepared import (
    SHARDS,
    PreparedData,
    fingerprint,
    require_replaceable,
    write_manifest,
)
from protpair.formats.scores import Scale, target_of
from protpair.formats.sequences import AliasSource, SequenceSource, read_sequences
from protpair.models.language_model import LanguageModel
from protpair.parallel import map_on_cluster
from protpair.progress import log
from protpair.settings.resolve import Choices
from protpair.settings.schema import OrRcnnSettings, PpiDataSettings
from protpair.storage import PathLike, absolute, staged

BUCKET_BYTES = 2**24
MAX_BUCKETS = 128
_COLUMN_TYPES = {"first": "int32", "second": "int32", "score": "float32", "weight": "float32"}

Given = dict[str, tuple[pd.DataFrame, Scale]]


def prepare_ppi(
    links: PairSource | None = None,
    sequences: SequenceSource | None = None,
    *,
    out: PathLike,
    organism: int | None = None,
    version: str = "12.0",
    physical: bool = False,
    validation: PairSource | None = None,
    test: PairSource | None = None,
    aliases: AliasSource = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    address: str | None = None,
    overwrite: bool = False,
    synthetic: bool = False,
) -> PreparedData:
    """Prepares `links` and `sequences`, or STRING's files for `organism`, for training."""
    choices = Choices(preset, config, settings)
    has_both_parts = validation is not None and test is not None
    if has_both_parts and "split" not in (choices.read().overrides or {}):
        choices = choices.overridden({"split": "random"})  # whatever the preset would draw
    chosen = choices.resolve(PpiDataSettings, OrRcnnSettings)
    out = absolute(out)
    require_replaceable(out, overwrite)
    if organism is not None and links is None and sequences is None:
        files = download_string(organism, version, physical, kinds=("links", "sequences"))
        links, sequences = files["links"], files["sequences"]
    elif links is None or sequences is None or organism is not None:
        raise ProtpairError("give --links and --sequences, or --organism")
    if chosen.split != "random" and has_both_parts:
        raise ProtpairError(
            f"split={chosen.split} draws the parts, so it cannot take both as given"
        )
    if chosen.split == "cluster":
        programs.require("mmseqs")

    catalogue = read_sequences(sequences, aliases)
    sources = {"validation": validation, "test": test}
    given = {
        part: read_scored_pairs(source, catalogue)
        for part, source in sources.items()
        if source is not None
    }
    links, size = _checked_links(links, catalogue)
    language_model = LanguageModel.find(chosen.language_model) if chosen.language_model else None
    with staged(out) as folder, cluster.connect(address):
        (folder / SHARDS).mkdir(parents=True)
        lengths = catalogue.lengths[np.argsort(catalogue.digests)]
        store = LinkStore(
            folder / "buckets",
            min(MAX_BUCKETS, 2 + size // BUCKET_BYTES),
            chosen,
            np.sort(catalogue.digests),
            (lengths >= chosen.min_length) & (lengths <= chosen.max_length),
        )
        manifest = _build(store, links, catalogue, given, folder, language_model)
        shutil.rmtree(store.folder)
        head = {"task": "ppi", "synthetic": synthetic, "settings": chosen.model_dump(mode="json")}
        write_manifest(folder, head | manifest | LanguageModel.record(language_model))
    for title in ("pairs", "dropped_rows"):
        counts = ", ".join(f"{name} {n:,}" for name, n in manifest[title].items() if n)
        log.info("%s: %s", title.replace("_", " ").capitalize(), counts or "none")
    return PreparedData(out)


def _checked_links(links: PairSource, catalogue: Catalogue) -> tuple[PairSource, int]:
    """`links` as a task can take them, and their size. A wrong file fails here, at once."""
    if not isinstance(links, str | os.PathLike):
        frame = pd.DataFrame(links)
        return frame, 8 * len(frame)
    path = absolute(links)
    if path.exists() and not path.is_file():
        raise InputError(links, "is not a file; the cluster's tasks must be able to open it")
    next(iter(PairReader(links, catalogue, scored=True)), None)
    return path, path.stat().st_size


def _build(
    store: LinkStore,
    links: PairSource,
    catalogue: Catalogue,
    given: Given,
    folder: Path,
    language_model: LanguageModel | None,
) -> dict[str, Any]:
    name = PairReader(links, catalogue, scored=True).name
    log.info("Reading %s", name)
    [(scale, rows, lost, missing)] = map_on_cluster(
        partial(store.read, catalogue=catalogue), [links]
    )
    if lost == rows:
        raise catalogue.missing_error(missing, name, "\nIf they are gene names, give --aliases.")
    if lost:
        log.warning("%d rows name a protein with no sequence: %s", lost, examples(missing))
    scales = {"train": scale} | {part: part_scale for part, (_, part_scale) in given.items()}
    for part, part_scale in scales.items():
        if target_of(part_scale) != target_of(scale):
            kinds = target_of(scale), target_of(part_scale)
            raise InputError(name, f"has {kinds[0]}, but the {part} part has {kinds[1]}")

    log.info("Merging and splitting %s rows", f"{rows:,}")
    merged = list(map_on_cluster(partial(store.merge, scale=scale), range(store.buckets)))
    sample = store.capped(pd.concat([bucket.sample for bucket in merged]), scale)
    if sample.empty:
        limits = f"{store.settings.min_length}..{store.settings.max_length}"
        raise InputError(name, f"has no pair of two proteins of {limits} residues")
    if scale == "labels" and not sample["score"].any():
        raise InputError(name, "has no positive pair")
    network = np.unique(np.concatenate([bucket.proteins for bucket in merged]))
    numbers = np.searchsorted(store.digests, catalogue.digests)
    parts = {
        part: pairs.assign(first=numbers[pairs["first"]], second=numbers[pairs["second"]], weight=1)
        for part, (pairs, _) in given.items()
    }
    groups = network
    if store.settings.split == "cluster":
        sequences = [catalogue.sequences[at] for at in np.argsort(numbers)[network]]
        groups = cluster_groups(sequences, store.settings.cluster_identity)
    split = split_pairs(sample, parts, network, groups, store.digests, store.settings)
    pairs = {part: len(table) for part, table in split.parts.items()}
    drawn_out = sum(pairs[part] for part in PARTS[1:] if part not in given)
    unlisted = _draw_unlisted(store, split, network, scales)
    split = Split(
        {part: pd.concat([split.parts[part], unlisted[part]]) for part in PARTS},
        split.protein_parts,
    )

    used = np.union1d(network, pd.concat(split.parts.values())[["first", "second"]])
    proteins = pd.DataFrame(
        {"ids": [sorted(ids) for ids in catalogue.ids], "sequence": catalogue.sequences}, numbers
    ).loc[used]
    embeddings, pieces = None, []
    if language_model:
        embeddings = embed_on_cluster(language_model, proteins["sequence"].tolist())
        pieces.append(language_model.checksum.encode())
    writer = ShardWriter(store, split, unlisted["train"], proteins, embeddings, folder / SHARDS)
    written = list(map_on_cluster(writer, range(store.buckets)))
    counts = sum((bucket_counts for bucket_counts, _ in written), Counter[str]())
    if not counts["train"]:
        raise InputError(name, "has no training pair within min_length and max_length")
    pieces.append(str(sum(checksum for _, checksum in written)).encode())
    for part in PARTS[1:]:
        table = split.parts[part].copy()
        table[["first", "second"]] = np.searchsorted(used, table[["first", "second"]])
        table = table.astype(_COLUMN_TYPES)
        table.to_parquet(folder / f"{part}.parquet", index=False)
        pieces += [table[column].to_numpy().tobytes() for column in table]

    # The shards' counts include the sampled negatives, which were never rows of the file.
    negatives = unlisted["train"][["first", "second"]].to_numpy()
    kept_negatives = int(store.fits[negatives].all(axis=1).sum())
    dropped = sum((bucket.dropped for bucket in merged), Counter({"no_sequence": lost}))
    dropped["length"] += counts["length"] - (len(negatives) - kept_negatives)
    dropped["in_given_part"] = counts["held_out"] - drawn_out
    dropped["held_out_protein"] = counts["held_out_protein"]
    sampled = {part: len(table) for part, table in unlisted.items()} | {"train": kept_negatives}
    in_both = np.intersect1d(keys_of(split.parts["validation"]), keys_of(split.parts["test"]))
    if len(in_both):
        log.warning("%d pairs are in both the validation and the test part", len(in_both))
    return {
        "target": target_of(scale),
        "scale": scale,
        "fingerprint": fingerprint(pieces),
        "sources": {"links": Path(name).name, "sequences": Path(catalogue.source).name},
        "given_parts": list(given),
        "rows_read": rows,
        "dropped_rows": dict(+dropped),
        "pairs": pairs
        | {
            "train": counts["train"] - kept_negatives,
            "train_beyond_cap": counts["train_beyond_cap"],
        },
        "sampled_negatives" if target_of(scale) == "labels" else "unlisted_pairs": sampled,
        "proteins": len(used),
        "groups": len(np.unique(groups)),
        "held_out_proteins": {
            part: int((split.protein_parts == PARTS.index(part)).sum()) for part in PARTS[1:]
        },
        "ids_sharing_a_sequence": len(catalogue.numbers) - len(catalogue.sequences),
        "empty_records": catalogue.empty_records,
    }


def _draw_unlisted(
    store: LinkStore, split: Split, network: np.ndarray, scales: Mapping[str, Scale]
) -> dict[str, pd.DataFrame]:
    """For each part, the pairs to add that no file lists."""
    sampler = UnlistedSampler(store.is_listed, split, store.settings)
    unlisted = {}
    for part in reversed(PARTS):
        scale, pairs = scales.get(part, scales["train"]), split.parts[part]
        if scale == "positives":
            unlisted[part] = sampler.negatives(part)
        elif scale == "labels" or part == "train":
            unlisted[part] = pairs[:0]
        else:
            proteins = np.unique(pairs[["first", "second"]]) if part in scales else network
            unlisted[part] = sampler.background(part, proteins)
    return unlisted
