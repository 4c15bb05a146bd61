import csv
import gzip

import pandas as pd
import pyarrow as pa
import pytest

from protpair import InputError
from protpair.formats.tables import check_output, write_table

IDS = ["001", "=1+1", 'a,"b"', "é\tx"]
BATCH = pa.record_batch({"id": IDS, "score": [0.12345678, None, 1.0, 0.0], "ok": [True] * 4})


def rows(text, separator):
    return list(csv.reader(text.splitlines(), delimiter=separator))


def test_tab_separated_keeps_ids_exactly(tmp_path):
    write_table([BATCH, BATCH[:0], BATCH[:1]], tmp_path / "out.tsv.gz")
    header, *body = rows(gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()).decode(), "\t")
    assert header == ["id", "score", "ok"]
    assert [row[0] for row in body] == [*IDS, "001"]
    assert [row[1:] for row in body[:2]] == [["0.123457", "true"], ["", "true"]]


def test_csv_keeps_formulas_as_text(tmp_path):
    write_table([BATCH], tmp_path / "out.CSV")
    written = [row[0] for row in rows((tmp_path / "out.CSV").read_text(), ",")[1:]]
    assert written == ["001", "'=1+1", 'a,"b"', "é\tx"]


def test_parquet(tmp_path):
    write_table([BATCH, BATCH], tmp_path / "new/out.parquet")
    assert pd.read_parquet(tmp_path / "new/out.parquet")["id"].tolist() == IDS * 2


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def batches():
        yield BATCH
        raise KeyboardInterrupt

    (tmp_path / "out.tsv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(batches(), tmp_path / "out.tsv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_input_is_never_the_output(tmp_path):
    (tmp_path / "pairs.tsv").write_text("a b")
    with pytest.raises(InputError, match="also an input"):
        check_output(tmp_path / "pairs.tsv", None, [str(tmp_path / "pairs.tsv")])
