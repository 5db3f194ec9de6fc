"""Whatever a parser of ours is given, the outcome is a result or an InputError.

The topology formats have the same test in test_topology_files.py.
"""

import csv
import io
import random
import re
from contextlib import suppress
from functools import partial
from typing import Literal

import networkx as nx
import pytest

from mpiemu import InputError
from mpiemu.formats.families import FAMILIES
from mpiemu.formats.fault_text import format_faults, parse_amount, parse_faults
from mpiemu.formats.number_files import read_numbers
from mpiemu.formats.text_files import read_text, split_cells
from mpiemu.formats.topologies import load_topology
from mpiemu.formats.topology_files.hostlist import expand_hostlist
from mpiemu.model.loading import load_class
from mpiemu.model.settings import apply_settings
from mpiemu.runner.options import EmulationOptions, parse_settings
from mpiemu.runner.shared_options import rank_count
from mpiemu.tools.allocate.tasks import read_tasks
from mpiemu.tools.sweep.experiment_file import read_experiment
from mpiemu.workloads.routing.patterns import load_pairs

ODDITIES = [*"[](){}<>\"'#=,;|-.@%*~/\\\t\n\0 ²٣×–", "", "", "9" * 5000, "1e999", "nan", "-1", "--", "#REF!"]
MESH = load_topology("mesh:4x4")
NAMED = nx.MultiGraph([("a b", "c-d"), ("a b", "c-d"), ("c-d", "it's"), ("it's", "e–f")])


class Settings:
    size: int | None = None
    share: float = 0.5
    mode: Literal["fast", "safe"] | bool = "fast"


def mutations(sample, count):
    chance, original = random.Random(sample), re.findall(r"\w+|\W", sample)
    for _ in range(count):
        pieces = list(original)
        for _ in range(chance.randint(1, 3)):
            start, source = chance.randrange(len(original)), chance.choice([original, ODDITIES])
            pieces[start : start + chance.choice([0, 1, 1, 4])] = [chance.choice(source)]
        yield "".join(pieces)


def check(parse, sample, count):
    parse(sample)
    for text in mutations(sample, count):
        with suppress(InputError):
            parse(text)


@pytest.mark.parametrize(
    ("parse", "sample"),
    [
        (load_topology, "torus:4x4x3"),
        (load_topology, "fattree:4,3"),
        (expand_hostlist, "r[1-2]n[08-10,3],login"),
        (partial(parse_amount, option="--node-faults"), "12.5 %"),
        (lambda text: EmulationOptions("ecube", "mesh:2", loss=text).conditions(None), "0,05"),
        (partial(rank_count, processors=4), "16"),
        (lambda text: load_class(text, object, {"e-cube": int}, "protocol"), "e-cube"),
        (
            lambda text: apply_settings(Settings(), "it", parse_settings(text.split(" "))),
            "size=3 share=20% mode=on",
        ),
    ],
)
def test_typed_values(parse, sample):
    check(parse, sample, 300)


@pytest.mark.parametrize("topology", [*(family.example for family in FAMILIES.values()), NAMED], ids=str)
def test_faults_that_are_read_can_be_written_and_read_again(topology):
    shape = load_topology(topology)
    a, b, last = map(shape.quote_address, (0, int(shape.neighbor(0, 0)), shape.size - 1))

    def read_twice(text):
        faults = parse_faults(shape, text)
        try:
            assert parse_faults(shape, format_faults(faults)) == faults
        except InputError as error:
            pytest.fail(str(error))

    check(read_twice, f"{last}, {a}--{b}[1]@2..9; {b} -> {a} {a}@3", 200)


@pytest.mark.parametrize(
    ("read", "sample"),
    [
        (lambda path: parse_faults(MESH, file=path), 'Faults\n(1,1);"(0,0)--(0,1)"\n(2,2)@4 # late\n'),
        (lambda path: load_pairs(path, 1, MESH), 'Monday\nto,from,count\n(0,1),"(2,3)",2\n(1,1),(0,0)\n'),
        (lambda path: read_tasks(path, 4), "# queue\nname;duration;dim\nfirst;10,0;1\n;7;3\n"),
        (read_numbers, "left\tright\n1,5\t-2e3\n3+4j\tinf\n"),
        (read_experiment, 'protocol = ["dfs"]\ntopology = "mesh:3x3"\nseed = [1, 2]\nset.a = 1\nrate = 0.5'),
        (read_experiment, 'command = "tolerance"\ntopology = "fattree:2,2"\nlink-faults = ["1..3", 5]\n'),
    ],
)
def test_files(read, sample, tmp_path):
    def save_and_read(text):
        (tmp_path / "input").write_text(text, encoding="utf-8")
        read(tmp_path / "input")

    check(save_and_read, sample, 250)


def test_any_bytes_are_text_or_refused(tmp_path):
    chance = random.Random(1)
    for _ in range(200):
        start = chance.choice([b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf", b"a\0"])
        (tmp_path / "input").write_bytes(start + chance.randbytes(chance.randrange(9)))
        with suppress(InputError):
            assert not {"\r", "\0", "\ufeff"} & set(read_text(tmp_path / "input"))


@pytest.mark.parametrize("separator", ",;\t|")
def test_cells_are_split_as_the_csv_module_joins_them(separator):
    chance = random.Random(separator)
    for _ in range(100):
        cells = ["".join(chance.choices("ab1 ,;|\t#\"'()=", k=chance.randrange(5))).strip() for _ in range(3)]
        csv.writer(line := io.StringIO(), delimiter=separator, quoting=csv.QUOTE_ALL).writerow(cells)
        assert split_cells(line.getvalue()) == cells
