import unicodedata

import pytest

from edge_intox.errors import ManifestError
from edge_intox.files.manifest import MAX_BYTES, MAX_LINES, path_in, read_rows


@pytest.fixture
def read(tmp_path):
    def rows(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return list(read_rows(tmp_path / "list.csv", ["path"], lambda r: (r["path"], r["driver"])))

    return rows


@pytest.mark.parametrize(
    "text",
    [
        'path,driver\n"a, b.wav",Jörg\nc.wav,\n',
        '\ufeff"Path", "DRIVER"\r\n"a, b.wav", Jörg \r\nc.wav',
        "sep=;\npath;driver\na, b.wav;Jörg\nc.wav;",
        "Trips, March; by path\n\n;;\ndriver;path;;\nJörg;a, b.wav;;\n;;;\n\n;c.wav;;\n",
        "path\tdriver\ra, b.wav\tJörg\rPath\tDriver\rc.wav\t\r",
        ',path,driver\n0,"a, b.wav",Jörg\n1,c.wav,\n',
    ],
)
def test_each_way_of_saving_gives_the_same_rows(read, text):
    assert read(text) == [("a, b.wav", "Jörg"), ("c.wav", "")]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("file,driver\na.wav,ana", 'no column "path"'),
        ("\n" * 21 + "path,driver", 'no column "path"'),
        ("path,driver,Driver\n", 'two columns are named "driver"'),
        ("Title\npath,driver\n\na, b.wav,ana", "line 4: more cells"),
        ('path,driver\na.wav,ana\n"b.wav,ana\nc.wav,ana', "line 3: .* quotes"),
        ("path,driver\n" + "," * 70_000, "65536 characters"),
        ("path,driver\n" + "\n" * 1_000_000, "1000000 lines"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named(read, text, named):
    with pytest.raises(ManifestError, match=rf"(?s)list\.csv.*{named}"):
        read(text)


@pytest.mark.parametrize("end", ["a.wav\n" * MAX_LINES, "a" * 70_000], ids=["lines", "length"])
def test_a_manifest_past_a_limit_is_refused_before_any_row_is_parsed(tmp_path, end):
    (tmp_path / "list.csv").write_text("path\na.wav\n" + end)
    with pytest.raises(ManifestError, match="past the limit"):
        next(read_rows(tmp_path / "list.csv", ["path"], dict))


def test_columns_without_a_name_are_no_part_of_a_row(tmp_path):
    commas = "," * 30_000
    (tmp_path / "list.csv").write_text(f"path{commas}driver{commas}\n" + "a.wav\n" * 9)
    rows = read_rows(tmp_path / "list.csv", ["path"], dict)
    assert list(rows) == [{"path": "a.wav", "driver": ""}] * 9


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(read, encoding):
    with pytest.raises(ManifestError, match="UTF-8"):
        read("path,driver\na.wav,Jörg", encoding)


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "list.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ManifestError, match="256 MiB"):
        list(read_rows(tmp_path / "list.csv", ["path"], dict))


@pytest.mark.parametrize(("stored", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_path_from_windows_or_a_mac_is_found(tmp_path, stored, typed):
    (tmp_path / "ana").mkdir()
    (file := tmp_path / "ana" / unicodedata.normalize(stored, "früh.wav")).touch()
    cell = unicodedata.normalize(typed, "ana\\früh.wav")
    assert path_in(tmp_path, cell).samefile(file)
