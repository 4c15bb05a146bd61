import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protpair import InputError
from protpair.formats import pairs as pair_files
from protpair.formats.pairs import read_pairs, read_scored_pairs
from protpair.formats.sequences import read_sequences

NAMES = ["NA", "001", "1e5", "P1", "P2", "#x"]
CATALOGUE = read_sequences({name: "MKL" + "E" * number for number, name in enumerate(NAMES)})


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "pairs.txt").write_bytes(content.encode())
        return tmp_path / "pairs.txt"

    return write


def ids(pairs):
    return [(pairs.names[first], pairs.names[second]) for first, second in pairs.rows]


@pytest.mark.parametrize(
    "content",
    [
        "protein1 protein2 combined_score\nNA 001 900\n1e5 NA 150\n",
        "protein1 protein2 experimental database combined_score\nNA 001 0 9 900\n1e5 NA 1 0 150\n",
        "item_id_a\titem_id_b\tmode\taction\tscore\nNA\t001\tbinding\t\t900\n1e5\tNA\tptmod\t\t150\n",
        "#node1\tnode2\thomology\tcombined_score\nNA\t001\t0\t0.9\n1e5\tNA\t0\t0.15\n",
        "NA\t001\t0.9\n1e5\tNA\t.15",
        "  NA   001\t900 \n\n1e5 NA 150\n",
        "NA, 001, 0.9\n1e5, NA, 1.5e-1\n",
        "NA ; 001 ; 0,9\n1e5 ; NA ; 0,15\n",
        "NA 001 0,9\n1e5 NA 0,15\n",
        '\ufeffScreen 4, May;;;\r\n;;;\r\n"Protein A";"Protein B";"Score";"Note"\r\n'
        '"NA";"001";"0,9";"a; b"\r\n;;;\r\n"1e5";"NA";"0,15";""\r\n;;;\r\n',
        "sep=,\n,SCORE,PROTEIN2,PROTEIN1\n0,90%,001,NA\n1,15%,NA,1e5\n",
        "My pairs\n\nNA\t001\t900\n1e5\tNA\t150\n",
        "left,right,strength\nNA,001,900\n1e5,NA,150\n",
        "# protein1 protein2 score\nNA 001 900\n# it's a \"remark\n1e5 NA 150\n",
        ",NA,001,900,,\n,1e5,NA,150,,\n",
    ],
)
def test_files_as_people_save_them(file, content):
    table, _ = read_scored_pairs(file(content), CATALOGUE)
    assert table.to_numpy().tolist() == [[0, 1, pytest.approx(0.9)], [2, 0, pytest.approx(0.15)]]
    assert ids(read_pairs(file(content), CATALOGUE)) == [("NA", "001"), ("1e5", "NA")]


@pytest.mark.parametrize(
    ("scores", "scale"),
    [(["999", "150"], "0..1000"), (["1", "0.2"], "0..1"), (["1", "0"], "labels"),
     (["TRUE", "no"], "labels"), (["1", "1.0"], "positives"), (["", ""], "positives")],
)  # fmt: skip
def test_scale(file, scores, scale):
    assert read_scored_pairs(file("NA 001 {}\nP1 P2 {}\n".format(*scores)), CATALOGUE)[1] == scale


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("NA 001 900\n\nP1 P2 high\n", "line 3: 'high' is not a score"),
        ("NA,001,900\nP1,P2,\n", "line 2: '' is not a score"),
        ("NA,001\nP1,P2,900\n", "line 1: '' is not a score"),
        ("NA 001 -1\nP1 P2 1\n", "line 1: '-1' is not a score"),
        ("NA 001 900\nP1 P2 0.5\n", "also '0.5'"),
        ("NA;001;900\nP1;P2;1.000\n", "also '1.000'"),
        ("NA 001 90\nP1 P2 15\n", "scale is unclear"),
        ("protein1,protein2,score\nNA,001,0,9\n", "line 2: has more fields"),
        ("NA 001 1 900\n", "several columns"),
        ("NA\t001\t900\nP1\n", "line 2: has only one id, 'P1'"),
        ("P1\nNA\t001\t900\n", "line 1: has only one id, 'P1'"),
        ('NA,001,900\n"P1,P2,900\nNA,P2,900\n', "line 2: a quotation mark"),
        ("NA Q9 900\nQ8 Q9 900\n", "2 ids have no sequence in sequences: 'Q8', 'Q9'"),
        ("protein1 protein2 score\n", "holds no pair"),
        (">NA\nMKL\n", "is FASTA"),
        ("NA\n001\n", "needs two ids a row"),
    ],
)
def test_bad_files_name_the_line_and_cause(file, content, message):
    with pytest.raises(InputError, match=message):
        read_scored_pairs(file(content), CATALOGUE)


@pytest.mark.parametrize("first", ["P1\tP2", "Q8\tQ9", "#x\tNA", "Q1\tQ2"])
def test_a_first_row_is_never_taken_for_a_header(file, first):
    pairs = read_pairs(file(f"{first}\nNA\t001\n"), CATALOGUE, skip_missing=True)
    assert ids(pairs) == [tuple(first.split()), ("NA", "001")]


@given(
    st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(NAMES)), min_size=1, max_size=300),
    st.sampled_from(["\t", " ", ",", ";"]),
    st.booleans(),
    st.integers(1, 500),
)
def test_rows_come_back_in_order_across_chunks(tmp_path_factory, rows, separator, header, chunk):
    path = tmp_path_factory.mktemp("pairs") / "in.txt"
    lines = [("protein1", "protein2")] * header + [("NA", "001"), *rows]
    path.write_text("\n".join(map(separator.join, lines)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pair_files, "CHUNK_CHARACTERS", chunk)
        assert ids(read_pairs(path, CATALOGUE)) == lines[header:]


def test_line_numbers_hold_in_later_chunks(file, monkeypatch):
    monkeypatch.setattr(pair_files, "CHUNK_CHARACTERS", 100)
    with pytest.raises(InputError, match="line 502:"):
        read_scored_pairs(file("a b score\n" + "NA 001 900\n" * 500 + "NA 001 x\n"), CATALOGUE)


def test_python_sources():
    frame = pd.DataFrame({"label": [True, False], "protein1": ["NA", "P1"], "protein2": "001"})
    assert ids(read_pairs(frame, CATALOGUE)) == [("NA", "001"), ("P1", "001")]
    assert read_scored_pairs(frame, CATALOGUE)[0]["score"].tolist() == [1, 0]
    assert ids(read_pairs([("P2", "P1")], CATALOGUE)) == [("P2", "P1")]
    with pytest.raises(InputError, match="has only one id"):
        read_pairs([("P2", "P1"), ("NA", None)], CATALOGUE)


@pytest.mark.parametrize("kind", ["detailed", "full"])
def test_real_string_files_give_the_combined_score(real_data, kind):
    path = real_data / f"formats/string.links.{kind}.head.txt"
    expected = pd.read_csv(path, sep=" ")
    catalogue = read_sequences(dict.fromkeys([*expected.protein1, *expected.protein2], "MKL"))
    table, _ = read_scored_pairs(path, catalogue)
    assert (table["score"] * 1000).round().tolist() == expected["combined_score"].tolist()
