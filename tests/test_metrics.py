import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from protpair.evaluation.binary import Ranking, answer_metrics
from protpair.evaluation.pair_baselines import baseline_estimates, fit_pair_baselines
from protpair.evaluation.pairs import as_pair_scores, choose_threshold, pair_metrics
from protpair.models.or_rcnn import PairScores


@given(st.integers(0, 1000), st.integers(4, 200))
def test_metrics_agree_with_scikit_learn(seed, count):
    random = np.random.default_rng(seed)
    truth = np.append([True, False], random.random(count) < 0.3)
    scores = np.append([0.9, 0.1], random.random(count).round(1))
    weights, answers = random.random(count + 2) + 0.1, scores > 0.5
    ours = Ranking.of(truth, scores, weights).summary() | answer_metrics(truth, answers, weights)
    weighted = {"sample_weight": weights}
    assert ours == pytest.approx(
        {
            "auroc": reference.roc_auc_score(truth, scores, **weighted),
            "average_precision": reference.average_precision_score(truth, scores, **weighted),
            "accuracy": reference.accuracy_score(truth, answers, **weighted),
            "precision": reference.precision_score(truth, answers, **weighted),
            "recall": reference.recall_score(truth, answers, **weighted),
            "specificity": reference.recall_score(~truth, ~answers, **weighted),
            "f1": reference.f1_score(truth, answers, **weighted),
            "mcc": reference.matthews_corrcoef(truth, answers, **weighted),
        }
    )


@given(st.integers(0, 1000), st.integers(4, 200))
def test_a_reweighed_ranking_has_the_summary_of_a_sorted_one(seed, count):
    random = np.random.default_rng(seed)
    truth, scores = random.random(count) < 0.3, random.random(count).round(1)
    weights = random.integers(3, size=count).astype(float)
    expected = Ranking.of(truth, scores, weights).summary()
    assert Ranking.reweighable(truth, scores)(weights).summary() == pytest.approx(expected)


def test_an_interval_is_wide_when_a_few_proteins_make_all_the_error():
    random = np.random.default_rng(0)
    first, second = random.integers(100, size=(2, 5000))
    pairs = pd.DataFrame({"first": first, "second": second, "score": 0.5, "weight": 1})
    errors = 0.3 * ((first < 5) | (second < 5))

    def width(errors):
        predicted = as_pair_scores(0.5 + errors, 0.5 + errors, 20)
        metrics = pair_metrics(pairs, predicted, np.zeros(len(pairs)), "scores", 0.5)
        low, high = metrics["intervals"]["mae"]
        assert low < metrics["mae"] < high
        return high - low

    assert width(errors) > 4 * width(random.permutation(errors))


def test_the_bias_baseline_recovers_a_sum_of_biases_and_knows_nothing_of_new_proteins():
    random = np.random.default_rng(0)
    biases, ends = random.uniform(0.1, 0.4, 40), np.column_stack(np.triu_indices(40, 1))
    pairs = pd.DataFrame({"first": ends[:, 0], "second": ends[:, 1], "within_cap": True})
    pairs["score"], digests = biases[ends].sum(axis=1), np.arange(42, dtype=np.uint64)
    fitted = fit_pair_baselines(pairs[1:], digests)["bias"]
    _, estimates = baseline_estimates(fitted, digests, np.array([[0, 1], [40, 41]]), "scores")
    assert estimates == pytest.approx([pairs["score"][0], pairs["score"].mean()], abs=0.01)


def test_a_worked_example():
    actual = np.array([0.7, 0.9, 0.2, np.nan, np.nan], np.float32)
    pairs = pd.DataFrame({"first": 0, "second": range(5), "score": actual})
    pairs["weight"] = [1, 1, 1, 1, 3]
    listed = np.array([0.725, 0.675, 0.225, 0.5, 0.5])
    above = listed[:, None] > np.arange(1, 20) / 20
    predicted = PairScores(np.array([0.8, 0.4, 0.9, 0.6, 0.1]), listed, above)
    assert choose_threshold(pairs, predicted, "scores") == pytest.approx(0.7)

    metrics = pair_metrics(pairs, predicted, np.array([2, 2, 0, 2, 2]), "scores", 0.3)
    assert metrics["mae"] == pytest.approx((0.025 + 0.225 + 0.025) / 3)
    # The two strong pairs stand against 200 unlisted ones, of which a quarter outrank the second.
    assert metrics["average_precision"] == pytest.approx((1 + 2 / 52) / 2)
    assert metrics["at_threshold"]["precision"] == pytest.approx(2 / 52)
    assert metrics["thresholds"][6]["recall"] == 0.5
    assert [row["f1"] for row in metrics["sub_classifiers"][:5]] == [None] * 4 + [1]
    assert {name: group["pairs"] for name, group in metrics["by_seen"].items()} == {"2": 2, "0": 1}
    assert metrics["by_seen"]["0"]["auroc"] is None


def test_random_scores_get_the_chance_level_of_one_to_a_hundred():
    random = np.random.default_rng(0)
    pairs = pd.DataFrame({"score": np.repeat([0.8, np.nan], 20_000), "weight": 1})
    pairs[["first", "second"]] = random.integers(1000, size=(len(pairs), 2))
    scores = random.random(len(pairs))
    predicted = PairScores(scores, scores, np.zeros((len(pairs), 19), bool))
    metrics = pair_metrics(pairs, predicted, np.zeros(len(pairs)), "scores", 0.5)
    assert metrics["average_precision"] == pytest.approx(1 / 101, rel=0.05)
