"""A run's report, in a real Chromium."""

import pytest

import protpair
from protpair.evaluation.report import write_page

PICTURES = ["Ranking by score", "Predictions against the truth", "Learning curves"]


def opened(browser, path):
    """The page, once it has been seen to ask for nothing but itself."""
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
    return page


def drawn(page):
    return page.evaluate("[...document.images].filter(i => i.naturalWidth).map(i => i.alt)")


def test_a_pair_models_report(browser, ppi_run):
    page = opened(browser, ppi_run.folder / "report.html")
    assert drawn(page) == ["By known proteins, beside the baselines", *PICTURES]
    new = ppi_run.metrics["test"]["by_seen"]["0"]
    low, high = new["intervals"]["mae"]
    assert f"{new['mae']:.3f} ({low:.3f}..{high:.3f})" in page.inner_text("body")
    assert new["baselines"]["bias"]["auroc"] == pytest.approx(0.5)


def test_a_self_interaction_report(browser, sip_run):
    assert drawn(opened(browser, sip_run.folder / "report.html")) == PICTURES


def test_a_report_of_one_pair(browser, ppi_run, network, tmp_path):
    pairs = [("SYN0000", "SYN0001", 0.8)]
    protpair.evaluate(ppi_run, pairs=pairs, sequences=network[1], out=tmp_path)
    assert PICTURES[1] in drawn(opened(browser, tmp_path / "report.html"))


def test_a_files_name_stays_text(browser, tmp_path):
    name = "<img src=x>.tsv"
    write_page(tmp_path / "page.html", name, {"sources": {"links": name}}, [], {"corpus": name})
    assert opened(browser, tmp_path / "page.html").inner_text("body").count(name) == 3
