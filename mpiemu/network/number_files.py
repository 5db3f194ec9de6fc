"""Reading a flat run of numbers: .npy, CSV, or separated by white space."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mpiemu.errors import InputError
from mpiemu.network.tables import read_rows
from mpiemu.network.text_files import FilePath, numbered_lines, split_items, unquote

_LARGEST_EXACT = 1 << 53
_DECIMAL_COMMA = re.compile(r"(?<=[0-9]),(?=[0-9])")


def read_numbers(path: FilePath) -> NDArray[Any]:
    """In reading order, as floats or complex numbers."""
    numbers = _read_npy(path) if str(path).lower().endswith(".npy") else _read_text(path)
    if not numbers.size:
        raise InputError(f"{path} holds no numbers. Give it at least one.")
    if numbers.dtype.kind in "iuO" and max(-int(numbers.min()), int(numbers.max())) > _LARGEST_EXACT:
        raise InputError(
            f"{path} has whole numbers beyond 2^53, which a 64-bit float would round. Scale them down."
        )
    numbers = numbers.astype(complex if numbers.dtype.kind == "c" else float).ravel()
    if np.isnan(numbers).any():
        raise InputError(
            f"Number {int(np.isnan(numbers).argmax()) + 1} in {path} is NaN. Remove or replace it."
        )
    return numbers


def _read_npy(path: FilePath) -> NDArray[Any]:
    try:
        numbers = np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    except Exception:  # numpy has many ways to refuse a damaged file
        numbers = np.array("")
    if numbers.dtype.kind not in "biufc":
        raise InputError(f"{path} is no array of numbers. Save one with numpy.save.")
    return numbers


def _read_text(path: FilePath) -> NDArray[Any]:
    lines = [line.partition("#")[0].strip() for _, line in numbered_lines(path)]
    data = [line for line in lines if not _is_heading(line)]
    # Between semicolons or tabs, a comma is a decimal mark. So is one inside quotes.
    has_other_separator = any(re.search(r"[;\t|]\s*\S", line) for line in data)
    if (
        not has_other_separator
        and all(re.fullmatch(r"-?[0-9]+(,[0-9]+)?", line) for line in data)
        and len({"," in line for line in data}) > 1
    ):
        raise InputError(
            f"The commas in {path} may be decimal marks or separators. Use decimal points, or full rows."
        )

    def parse(line: str) -> list[complex]:
        cells = split_items(_DECIMAL_COMMA.sub("·", line) if has_other_separator else line)
        return [_number(cell) for cell in map(unquote, cells) if cell]

    return np.array([number for row in read_rows(path, parse, _is_heading) for number in row])


def _number(cell: str) -> complex:
    text = cell.replace("·", ",").replace("−", "-")
    if re.fullmatch(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?", text):
        raise InputError(f"The comma in {text} may mark decimals or thousands. Write it without one.")
    for kind in (int, float, complex):
        try:
            return kind(text.replace(",", "."))
        except ValueError:
            continue
    raise InputError(f"{text[:40]!r} is not a number. Leave only numbers below the header.")


def _is_heading(line: str) -> bool:
    """It starts with a word, and has no cell that is a number: that would be a row with a bad first cell."""
    has_number = any(re.fullmatch(r"[\s\"']*[-+.0-9]+[\s\"']*", cell) for cell in re.split(r"[,;\t|]", line))
    return not has_number and bool(re.match(r"[^\w#]*(?!inf\b|nan\b)[^\W\d]", line, re.IGNORECASE))
