import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import protpair
from protpair import ProtpairError
from protpair.formats.sequences import read_sequences
from protpair.prediction import hits, pairs
from protpair.prediction import screen as screening
from support import run_cli


@pytest.fixture(scope="module")
def model(ppi_run):
    return protpair.load(ppi_run)


@pytest.fixture(scope="module")
def proteins(network):
    catalogue = read_sequences(network[1])
    named = dict(zip(catalogue.names[:60], catalogue.sequences, strict=False))
    return named | {"twin": catalogue.sequences[0]}


@pytest.fixture(scope="module")
def expected(model, proteins):
    """Every pair that a screen considers, by `predict`, best first."""
    table = model.predict(proteins).sort_values("score", ascending=False, kind="stable")
    return table[~table["note"].str.startswith("self-pair")].reset_index(drop=True)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(screening, "BLOCK_PAIRS", 200)
    monkeypatch.setattr(screening, "TASK_PAIRS", 500)
    monkeypatch.setattr(hits, "HELD_HITS", 300)


def assert_same_rows(table, expected):
    assert (np.diff(table["score"]) < 1e-6).all()
    ours, theirs = (
        t.sort_values(["protein1", "protein2"], ignore_index=True) for t in (table, expected)
    )
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-6, check_dtype=False)


@pytest.mark.parametrize("top", [1, 40, 1000, 10**6])
def test_top_equals_predict(model, proteins, expected, top):
    table = protpair.screen(model, proteins, top=top)
    np.testing.assert_allclose(table["score"], expected["score"][:top], atol=1e-6)
    assert_same_rows(table, expected.merge(table[["protein1", "protein2"]]))


@pytest.mark.parametrize("least", [0, 0.3, 1])
def test_min_score_equals_predict(model, proteins, expected, least):
    table = protpair.screen(model, proteins, min_score=least)
    assert_same_rows(table, expected[expected["score"] >= least])


def test_each_protein_gets_its_best_partners(model, proteins, expected):
    swapped = expected.rename(columns={"protein1": "protein2", "protein2": "protein1"})
    best = pd.concat([expected, swapped]).groupby("protein1")["score"].nlargest(3)
    table = protpair.screen(model, proteins, top_per_protein=3)
    np.testing.assert_allclose(table.groupby("protein1")["score"].nlargest(3), best, atol=1e-6)
    assert len(table) == 3 * len(proteins)


def test_one_set_against_another_that_overlaps_it(model, proteins, expected):
    names = list(proteins)
    left, right = ({name: proteins[name] for name in part} for part in (names[:10], names[30:4:-1]))
    table = protpair.screen(model, left, right, min_score=0)
    wanted = {frozenset((a, b)) for a in left for b in right if a != b}
    assert sorted(map(sorted, wanted)) == sorted(
        map(sorted, table[["protein1", "protein2"]].to_numpy())
    )
    assert table["protein1"].isin(left).all() and table["protein2"].isin(right).all()


def test_one_id_may_mean_another_protein_in_each_set(model, proteins):
    first, second = list(proteins.values())[:2]
    table = protpair.screen(model, {"1": first}, {"1": second}, top=5)
    assert table["score"].tolist() == pytest.approx(
        model.predict({"a": first, "b": second})["score"].tolist()
    )
    assert protpair.screen(model, {"1": first}, {"1": first}, top=5).empty


def test_a_cluster_gives_the_same_tables(model, sip_run, proteins, monkeypatch):
    monkeypatch.setattr(pairs, "BATCH_PAIRS", 500)
    for function, options in [
        (protpair.screen, {"model": model, "top": 50}),
        (protpair.predict, {"model": model}),
        (protpair.predict, {"model": sip_run}),
    ]:
        spread = function(sequences=proteins, address="auto", **options)
        pd.testing.assert_frame_equal(spread, function(sequences=proteins, **options), atol=1e-6)


def test_the_command_writes_an_edge_table_and_nothing_else(ppi_run, model, network, tmp_path):
    inputs = ["--model", ppi_run.folder, "--sequences", network[1]]
    assert run_cli("screen", *inputs, "--top", 20, "--out", tmp_path / "top.tsv").returncode == 0
    [written] = tmp_path.iterdir()
    table = pd.read_csv(io.StringIO(written.read_text()), sep="\t")
    assert_same_rows(table, protpair.screen(model, network[1], top=20))


@pytest.mark.parametrize(
    "options", [{}, {"top": 0}, {"top": 1, "top_per_protein": 1}, {"min_score": 700}]
)
def test_wrong_selections(model, proteins, options):
    with pytest.raises(ProtpairError, match=r"give --top|at least 1|outside 0\.\.1"):
        protpair.screen(model, proteins, **options)


@given(
    st.lists(st.integers(0, 400), max_size=12),
    st.none() | st.integers(1, 2000),
    st.integers(1, 500),
)
def test_the_sorter_agrees_with_a_sort_in_memory(tmp_path_factory, sizes, limit, distinct):
    scores = np.random.default_rng(0).integers(distinct, size=sum(sizes))
    everything = hits.as_hits(scores, np.arange(sum(sizes))[:, None])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hits, "HELD_HITS", 100)
        sorter = hits.HitSorter(tmp_path_factory.mktemp("runs"), limit)
        for piece in np.split(everything, np.cumsum(sizes, dtype=int)):
            sorter.add(piece)
        result = np.concatenate(list(sorter))
    assert result["score"].tolist() == sorted(scores, reverse=True)[:limit]
    assert (scores[result["pair"][:, 0]] == result["score"]).all()
    assert len(set(result["pair"][:, 0])) == len(result)
