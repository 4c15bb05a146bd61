"""ZM-SLSTM from input files to scores, on real Ray."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import protpair
from protpair import InputError, ProtpairError
from protpair.datasets.protein_splits import near_identical_groups, split_groups
from protpair.evaluation.proteins import protein_metrics
from protpair.features.alphabet import STANDARD
from protpair.features.descriptors import blocks
from protpair.features.profiles.base import blosum_rows
from protpair.formats.labels import read_labels
from protpair.formats.prepared import features_and_labels
from protpair.formats.sequences import read_sequences
from protpair.settings.resolve import Choices
from protpair.training.loop import fit
from protpair.training.recipes import make_plan, resolve_settings
from support import labelled_table, matrix_text, random_sequence, run_cli, train_here


@pytest.mark.parametrize(
    "content",
    [
        "id\tlabel\tsequence\nNA\t1\tMKL\n001\t0\tMKV\n",
        "NA 1 MKL\n001 0 mkv*\n",
        "Study 3;;\r\n;;\r\nSequence;Note;ID;Label\r\nMKL;x;NA;TRUE\r\n;;;\r\nMKV;;001;false\r\n",
    ],
)
def test_labelled_tables_as_people_save_them(tmp_path, content):
    (tmp_path / "in").write_text(content)
    labelled = read_labels(tmp_path / "in")
    assert (labelled.catalogue.names, labelled.catalogue.sequences) == (
        ["NA", "001"],
        ["MKL", "MKV"],
    )
    assert (labelled.positive.tolist(), labelled.negative.tolist()) == (
        [True, False],
        [False, True],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label,sequence\na,2,MKL\n", "line 2: '2' is not a label"),
        ("id,sequence\na,MKL\n", "needs a header"),
    ],
)
def test_bad_labelled_tables(tmp_path, content, message):
    (tmp_path / "in").write_text(content)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "in")


@given(st.integers(0, 999), st.integers(50, 400), st.booleans())
def test_sequences_of_ninety_percent_identity_are_grouped(seed, length, evenly):
    random = np.random.default_rng(seed)
    original, stranger = random_sequence(random, length), random_sequence(random, length)
    places = np.arange(seed % 10, length, 10) if evenly else random.permutation(length)
    changed = np.array(list(original))
    changed[places[: length // 10]] = "U"
    groups = near_identical_groups([original, "".join(changed), original[10:45], stranger])
    assert groups[0] == groups[1] == groups[2] != groups[3]


def test_groups_are_split_whole_stratified_and_by_the_seed():
    random = np.random.default_rng(0)
    groups = np.unique(
        np.append(np.zeros(90), random.integers(700, size=1000)), return_inverse=True
    )[1]
    labels, digests = random.random(len(groups)) < 0.12, np.arange(len(groups))
    one, other = (split_groups(groups, labels, digests, [0.4, 0.3, 0.3], seed) for seed in (0, 1))
    assert pd.Series(one).groupby(groups).nunique().max() == 1
    for members in (labels, ~labels):
        assert np.bincount(one[members]) / members.sum() == pytest.approx([0.4, 0.3, 0.3], abs=0.02)
    assert (one != other).mean() > 0.5


def test_intervals_cover_the_figure_and_widen_when_proteins_are_alike():
    random = np.random.default_rng(0)
    labels = np.repeat(random.random(100) < 0.3, 9)
    scores = labels + np.repeat(random.normal(size=100), 9)
    apart, grouped = (
        protein_metrics(labels, scores, 0.5, np.arange(900) // size) for size in (1, 9)
    )
    assert apart["auroc"] == pytest.approx(roc_auc_score(labels, scores))
    assert all(low < apart[name] < high for name, (low, high) in apart["intervals"].items())
    assert np.ptp(grouped["intervals"]["auroc"]) > 2 * np.ptp(apart["intervals"]["auroc"])


def test_identical_sequences_merge_and_conflicts_are_reported(ray_cluster, tmp_path):
    table = labelled_table()
    extra = [
        ("twin", 0, table.sequence[0]),
        ("copy", 0, table.sequence[1]),
        ("tiny", 1, "MK"),
        ("void", 0, ""),
    ]
    table = pd.concat([table, pd.DataFrame(extra, columns=table.columns)])
    data = protpair.prepare_sip(labels=table, out=tmp_path / "a")
    assert data.manifest["dropped_rows"] == {"empty": 1, "identical_sequence": 2, "length": 1}
    assert data.manifest["conflicting_labels"] == [["p0", "twin"]]
    assert [part["positives"] for part in data.manifest["parts"].values()] in (
        [6, 5, 4],
        [6, 4, 5],
        [5, 5, 5],
    )
    rows = pa.concat_tables([data.proteins(), data.part("validation"), data.part("test")])
    assert len(rows) == len(set(rows["sequence"].to_pylist())) == 60
    shuffled = protpair.prepare_sip(labels=table[::-1], out=tmp_path / "b")
    assert shuffled.manifest["fingerprint"] == data.manifest["fingerprint"]


def test_the_command_takes_several_evidence_files_and_refuses_one_class(tmp_path):
    labelled_table()[["id", "sequence"]].to_csv(tmp_path / "s.csv", index=False)
    for name, text in {"a.tsv": "Monomer.", "b.tsv": "May form homodimers."}.items():
        (tmp_path / name).write_text(f"Entry\tSubunit structure\np1\t{text}\n")
    inputs = ["--evidence", "a.tsv", "b.tsv", "--sequences", "s.csv"]
    result = run_cli("prepare", "sip", *inputs, "--out", "out", cwd=tmp_path)
    assert "b.tsv: 1 reports of self-interaction, 1 on these proteins" in result.stderr
    assert result.stderr.endswith("has one class only: no positive protein of 50..5000 residues\n")
    assert result.returncode == 1 and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": labelled_table().assign(label=1)}, "one class only: no negative"),
        ({"labels": labelled_table(6)}, "part with one class"),
        ({"labels": labelled_table(), "settings": {"search": "psiblast"}}, "needs --database"),
        ({"labels": labelled_table(), "database": "absent"}, "absent: no such FASTA file"),
        ({"positives": {"a": "MKL"}}, "give --positives and --negatives"),
    ],
)
def test_errors(tmp_path, options, message):
    with pytest.raises(ProtpairError, match=message):
        protpair.prepare_sip(out=tmp_path / "out", **options)


def test_two_workers_learn_the_planted_signal_beside_the_baselines(sip_run, sip_data):
    test = sip_run.metrics["test"]
    assert min(test["auroc"], test["baselines"]["composition"]["auroc"]) > 0.9
    assert test["always_no_accuracy"] == pytest.approx(0.8)
    assert test["in_training"] == 0
    assert (
        test["baselines"]["svm"].keys() == test["baselines"]["composition"].keys() > {"intervals"}
    )
    assert protpair.evaluate(sip_run, sip_data) == test
    alone = train_here(sip_data, config=sip_run.folder / "config.yaml")
    assert alone.metrics["test"]["auroc"] == pytest.approx(test["auroc"], abs=0.02)


def test_class_weights_do_not_inflate_the_probability(sip_data):
    features, labels = features_and_labels(sip_data.part("test"))
    assert features.shape[1] == blocks(30)["all"].stop
    # On the moments alone it learns little, so it must answer with the share of positives.
    blind = {"features": "moments", "components": 1, "epochs": 10, "batch_size": 16}
    bundle = train_here(sip_data, overrides=blind | {"balance_classes": True})
    assert bundle.model.predict(features).mean() == pytest.approx(labels.mean(), abs=0.06)


def test_scaler_and_pca_come_from_the_training_part_alone(sip_run, sip_data):
    model = protpair.load(sip_run).model
    features, _ = features_and_labels(sip_data.proteins())
    np.testing.assert_allclose(model.centre, features.mean(axis=0), rtol=1e-4, atol=1e-6)
    covariance = np.cov(model.inputs(features)[:, : model.settings.components].T)
    np.testing.assert_allclose(covariance, np.diag(np.diag(covariance)), atol=1e-3)


def test_the_paper_preset_has_the_papers_shapes_and_fits_its_training_set(sip_data):
    plan = make_plan(
        sip_data, resolve_settings(sip_data, Choices("paper", None, {"patience": 0, "epochs": 40}))
    )
    assert plan.model.components.shape == (240, 150)
    assert [layer.from_input.shape for layer in plan.model.network.layers] == [
        (1, 150, 64),
        (1, 16, 64),
        (1, 16, 64),
    ]
    fit(plan.objective(plan.model, sip_data.proteins()))
    features, labels = features_and_labels(sip_data.proteins())
    assert roc_auc_score(labels, plan.model.predict(features)) > 0.98


def test_every_interface_gives_the_scores_that_were_evaluated(sip_run, sip_data, tmp_path):
    import mlflow

    test = sip_data.part("test").to_pandas().assign(id=lambda rows: rows["ids"].str[0])
    table = protpair.predict(sip_run, test[["id", "sequence"]])
    assert list(table) == ["protein", "score", "interacts", "note"]
    assert table["protein"].tolist() == test["id"].tolist()
    assert roc_auc_score(test["label"], table["score"]) == pytest.approx(
        sip_run.metrics["test"]["auroc"]
    )
    given = protpair.evaluate(sip_run, labels=test[["id", "label", "sequence"]])
    assert given["baselines"]["svm"]["auroc"] == pytest.approx(
        sip_run.metrics["test"]["baselines"]["svm"]["auroc"]
    )

    test[["id", "sequence"]].to_csv(tmp_path / "in.csv", index=False)
    printed = run_cli("predict", "--model", sip_run.registered, "--sequences", tmp_path / "in.csv")
    by_pyfunc = mlflow.pyfunc.load_model(sip_run.registered).predict(test[["sequence"]][:3])
    for other in (pd.read_csv(io.StringIO(printed.stdout), sep="\t"), by_pyfunc):
        np.testing.assert_allclose(other["score"], table["score"][: len(other)], atol=2e-6)


def test_extreme_lengths_and_wrong_uses(sip_run, ppi_data):
    table = protpair.predict(sip_run, {"one": "M", "titin": STANDARD * 1800, "twin": "M"})
    assert table["score"].between(0, 1).all() and table["score"][0] == table["score"][2]
    assert table["note"].str.startswith("length outside the training range 50..5000").all()
    with pytest.raises(ProtpairError, match="takes no pairs"):
        protpair.predict(sip_run, {"a": "MKL"}, [("a", "a")])
    with pytest.raises(InputError, match="holds ppi data"):
        protpair.evaluate(sip_run, ppi_data)


def test_a_model_of_searched_profiles_searches_when_it_predicts(searching, sip_data):
    bundle, table, _ = searching
    assert bundle.data["proteins_with_hits"] == 40
    rows = protpair.predict(
        bundle, {"new": table.sequence[0] + "KKL", "orphan": table.sequence[50]}
    )
    assert rows["note"].tolist() == ["", "no hits: scored on BLOSUM62 rows"]
    with pytest.raises(InputError, match=r"has BLOSUM62 profiles .* the model needs MMseqs2"):
        protpair.evaluate(bundle, sip_data)


def test_matrices_go_through_the_cluster_and_a_cut_one_stops_it(ray_cluster, tmp_path):
    table = labelled_table()
    for row in table.itertuples():
        (tmp_path / f"{row.id}.pssm").write_text(
            matrix_text(row.sequence, blosum_rows(row.sequence))
        )
    data = protpair.prepare_sip(labels=table, matrices=tmp_path, out=tmp_path / "a")
    assert data.manifest["proteins_with_hits"] == 60
    (tmp_path / "p7.pssm").write_text((tmp_path / "p7.pssm").read_text()[:5000])
    with pytest.raises(InputError, match=r"p7\.pssm, line \d+: the matrix is cut off"):
        protpair.prepare_sip(labels=table, matrices=tmp_path, out=tmp_path / "b")


def test_real_yeast_set(ray_cluster, real_data, tmp_path):
    files = (real_data / f"sip/dataset_yeast_{name}.fasta.gz" for name in ("gsp", "gsn"))
    data = protpair.prepare_sip(*files, out=tmp_path)
    parts = pd.DataFrame(data.manifest["parts"]).sum(axis=1)
    assert (parts["proteins"], parts["positives"]) == (5687, 710)
    assert parts["proteins"] + sum(data.manifest["dropped_rows"].values()) == 710 + 5511 + 2
    assert train_here(data).metrics["validation"]["auroc"] > 0.7


def test_real_evidence(ray_cluster, real_data, tmp_path):
    human = pd.read_csv(real_data / "sip/human_sip.tsv.gz", sep="\t")[:3000]
    files = [
        real_data / "sip" / name
        for name in ("human_subunit.tsv.gz", "dip_Hsapi20170205.mitab.txt.gz")
    ]
    data = protpair.prepare_sip(evidence=files, sequences=read_sequences(human), out=tmp_path)
    rows = data.proteins().to_pandas()
    published = human.set_index("id")["label"][rows["ids"].str[0]].to_numpy()
    assert published[rows["label"]].mean() > 0.95
    assert data.manifest["dropped_rows"]["weak_evidence"] > 50
