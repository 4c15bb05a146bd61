"""The web page, in a real Chromium."""

import csv

import pytest
from playwright.sync_api import expect

import protpair
from protpair.formats.sequences import read_sequences

NAMES = ["<img/src=x/onerror=alert(1)>", "=1+1", "__proto__", 'a,"b"', "001"]


@pytest.fixture
def page(browser, server):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda r: r.url.startswith((server.url, "blob:")) or faults.append(r.url))
    expect.set_options(timeout=60_000)
    page.goto(server.url)
    yield page
    page.close()
    assert not faults


@pytest.fixture
def proteins(network):
    return dict(zip(NAMES, read_sequences(network[1]).sequences, strict=False))


def fasta(proteins):
    return "".join(f">{name} text\n{text.lower()}\n" for name, text in proteins.items())


def column(page, section, number):
    return page.locator(f"#{section} tbody td:nth-child({number})").all_text_contents()


def test_pasted_proteins_are_scored_sorted_mapped_and_downloaded(page, proteins, ppi_run):
    expect(page.locator("#trust")).to_contain_text("both new")
    expect(page.locator("#trust")).to_contain_text("synthetic")
    page.fill("#text", fasta(proteins))
    page.click("#score")
    expect(page.locator("#ppi tbody tr")).to_have_count(10)
    expect(page.locator("#sip tbody tr")).to_have_count(5)
    expected = protpair.predict(ppi_run, proteins).sort_values("score", ascending=False)
    assert column(page, "ppi", 3) == [f"{score:.3f}" for score in expected["score"]]
    assert sorted(column(page, "sip", 1)) == sorted(NAMES)
    assert page.locator("img").count() == 0

    page.locator("#sip th button", has_text="protein").click()
    assert column(page, "sip", 1) == sorted(NAMES)
    page.locator("#sip th button", has_text="protein").click()
    assert column(page, "sip", 1) == sorted(NAMES, reverse=True)

    size = page.locator("#map").bounding_box()["width"]
    page.locator("#map").hover(position={"x": 0.45 * size, "y": 0.3 * size})
    expect(page.locator("#cell")).to_have_text(
        f"{NAMES[0]} with {NAMES[1]}: {expected['score'][0]:.3f}"
    )

    with page.expect_download() as download:
        page.click("#ppi .download")
    header, *rows = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    assert header == list(expected)
    assert {name for row in rows for name in row[:2]} == {*NAMES, "'=1+1"} - {"=1+1"}


def test_a_dropped_file_is_scored(page, proteins):
    files = page.evaluate_handle(
        """text => {
            const files = new DataTransfer();
            files.items.add(new File([text], "mine.fasta"));
            return files;
        }""",
        fasta(proteins).replace("\n", "\r\n"),
    )
    page.dispatch_event("body", "drop", {"dataTransfer": files})
    expect(page.locator("#ppi tbody tr")).to_have_count(10)


def test_bad_input_shows_its_cause_as_text(page):
    page.fill("#text", "><b>x</b>\nMK-L\n")
    page.click("#score")
    expect(page.locator("#error")).to_contain_text("line 1: '<b>x</b>' has '-'")
