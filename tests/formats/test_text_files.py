"""Bytes become the text that was saved, however short it is, and rows become the cells that were meant."""

import gzip
import random
import subprocess
import sys
from contextlib import suppress

import pytest

from mpiemu import InputError
from mpiemu.formats.text_files import read_text, split_cells

NAMES = [
    ["0110", "7", "sw-2"],
    ["Köln", "é", "ÉCOLE", "œuf–€", "b"],
    ["東京", "서울", "Киев"],
    ["🚀1", "a🔥"],
]
WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.fixture
def read(tmp_path):
    def read_bytes(raw):
        (tmp_path / "input").write_bytes(raw)
        return read_text(tmp_path / "input")

    return read_bytes


def texts():
    yield from ("", "\n", "0", "0110", "a b\n", "œuf,Köln\né,é\nÉCOLE,b\n", "# coding: latin-1\nKöln b\n")
    chance = random.Random(1)
    for _ in range(100):
        names, separator = chance.choice(NAMES), chance.choice(" ,;\t")
        yield "".join(
            separator.join(chance.choices(names, k=2)) + "\n" for _ in range(chance.choice([1, 3, 500]))
        )


@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
def test_unicode_with_a_byte_order_mark(encoding, read):
    for text in texts():
        assert read(f"\ufeff{text}".encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", *WIDE])
def test_text_without_a_byte_order_mark(encoding, read):
    for text in texts():
        if text[:1].isascii() or encoding not in WIDE:
            with suppress(UnicodeEncodeError):
                assert read(text.encode(encoding)) == text


def test_bytes_that_windows_1252_lacks_keep_names_apart(read):
    assert read(b"a\x81 a\x8d K\xf6ln\x96Bonn") == "a\x81 a\x8d Köln–Bonn"


@pytest.mark.parametrize(
    "raw", [gzip.compress(b"a b\n\0", mtime=0), b"PK\3\4\x14\0\6\0", b"a,b\n\0c"], ids=range(3)
)
def test_what_is_no_text_is_refused(raw, read):
    with pytest.raises(InputError, match="is not a text file"):
        read(raw)


def test_the_decoder_loads_only_for_a_file():
    script = "import sys, mpiemu; mpiemu.info('mesh:2x2'); assert 'charset_normalizer' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_cell_may_be_as_long_as_its_file():
    assert split_cells("a," + "b" * 200_000) == ["a", "b" * 200_000]
