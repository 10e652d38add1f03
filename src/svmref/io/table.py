"""The cells of a table, parsed by pandas. Every row is read, or an error names its line."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array
from svmref._runtime.lazy import pd
from svmref.errors import InputError
from svmref.io.cells import is_missing, is_number, may_be_thousands, other_mark, value_of
from svmref.io.columns import Columns
from svmref.io.labels import are_numbers, refuse_slips
from svmref.io.layout import HEAD_ROWS, Layout, Row
from svmref.io.text import file_error

#: pandas takes so many cells at a time, which bounds its memory.
CHUNK_CELLS = 2**20
_HEADER_OR_DATA = "the first row may be a header or data. Say which with --header or --no-header."


def read_table(
    layout: Layout, columns: Columns, decimal: str | None, *, exact_labels: bool, settled: bool
) -> tuple[Array, Array | None]:
    """Return the features and the labels. ``settled`` says that the header is in no doubt."""
    label = columns.label
    if label is None:
        X = _read(layout, columns, _decimal_mark(layout, columns.features, decimal))[0]
        if not (settled or layout.names) and (_counts_columns(X) or _is_a_scale(layout, columns)):
            raise file_error(layout.path, _HEADER_OR_DATA, layout.head[0].line)
        return X, None
    first_labels = Counter(layout.column(label))
    for line, title, _ in layout.titles:
        if any(cell in first_labels for cell in title[label : label + 1]):
            cause = "the row has a label and no features. Fill or delete it."
            raise file_error(layout.path, cause, line)
    numeric = columns.features + [label] * are_numbers(first_labels)
    decimal = _decimal_mark(layout, numeric, decimal)
    if label in numeric and len(first_labels) > HEAD_ROWS / 2:  # a regression's targets
        values = _read(layout, columns._replace(features=numeric, label=None), decimal)[0]
        if not settled:
            _refuse_doubtful_header(layout, columns, first_labels)
        return values[:, :-1].copy(), values[:, -1].copy()

    def refuse(word: str, cause: str) -> InputError:
        line = next(row.line for row in layout.rows() if _composed(row.cells[label]) == word)
        return file_error(layout.path, f"{layout.title(label)} {cause}", line)

    X, labels = _read(layout, columns, decimal)
    codes, words = pd.factorize(labels)
    counts = dict(zip(words, np.bincount(codes).tolist(), strict=True))
    if not settled:
        _refuse_doubtful_header(layout, columns, counts)
    if not exact_labels:
        refuse_slips(counts, labels[-1], refuse)
    if not are_numbers(words):
        return X, np.array(list(words))[codes]
    for word in words:
        if fault := _number_fault(word, decimal):
            raise refuse(word, fault)
    return X, np.array([value_of(word) for word in words])[codes]


def labels_with_gaps(layout: Layout, label: int) -> Array:
    """Return a column as text, for rows to predict: only some of them may have a label."""
    return np.array([_composed("".join(row.cells[label : label + 1])) for row in layout.rows()])


def _composed(cell: str) -> str:
    return normalize("NFC", cell.strip())


def _read(layout: Layout, columns: Columns, decimal: str) -> tuple[Array, Array]:
    """Parse quickly, and only if something is amiss go through the rows to say where."""
    is_clean = not any(_fault(layout, row, columns, decimal) for row in layout.head[:3])
    readings = [(layout, True)] * (is_clean and layout.is_plain()) + [(layout, False)]
    if layout.delimiter == "\t":  # a space typed for a tab parts cells too, if all rows then fit
        readings.append((replace(layout, delimiter=None), False))
    for reading, at_once in readings:
        try:
            chunks = _chunks(reading, columns, decimal, at_once=at_once)
            parts = [_converted(reading, chunk, columns, decimal) for chunk in chunks]
        except ValueError as error:
            cause = f"the table cannot be read: {error}"
        else:
            X, y = (
                np.concatenate(each) if each[1:] else each[0] for each in zip(*parts, strict=True)
            )
            return X, y
    for row in layout.rows():
        if fault := _fault(layout, row, columns, decimal):
            raise file_error(layout.path, fault, row.line)
    raise file_error(layout.path, cause)


def _chunks(layout: Layout, columns: Columns, decimal: str, *, at_once: bool) -> Any:
    """Return the table as data frames. ``at_once``, pandas has all cores but takes no odd cell."""
    length = max(row.length for row in layout.head) + 1  # one more, to see a row that is too long
    options: dict[str, Any] = {
        "sep": layout.delimiter or r"\s+",
        "quotechar": layout.quote,
        "skipinitialspace": True,
        "decimal": decimal,
        "names": range(length),
        "keep_default_na": False,
        "na_values": [""],
    }
    kinds: dict[int, Any] = dict.fromkeys(set(range(length)) - set(columns.features), object)
    if at_once:
        kinds |= dict.fromkeys(columns.features, float)
        options |= {"skiprows": layout.head[0].line - 1, "compression": None}
        return [pd.read_csv(Path(layout.path).absolute(), dtype=kinds, **options)]
    options |= {"chunksize": max(CHUNK_CELLS // length, 1000), "low_memory": False}
    return pd.read_csv(layout.rewound(), dtype=kinds, **options)


def _converted(layout: Layout, chunk: Any, columns: Columns, decimal: str) -> tuple[Array, Array]:
    """Return a chunk's features, and its labels as text. Raise ValueError for a faulty row."""
    features = [
        cells.to_numpy()
        if cells.dtype.kind in "iuf"
        else np.array([_number(cell, decimal) for cell in _text(cells)])  # such as a Unicode minus
        for cells in map(chunk.get, columns.features)
    ]
    X = np.empty((len(chunk), len(features)))
    for rows in (slice(top, top + 2000) for top in range(0, len(X), 2000)):  # these stay in cache
        X[rows] = np.array([values[rows] for values in features]).T
    labels = np.full(len(X), "?", object)
    for j in set(chunk.columns) - set(columns.features):
        codes, words = _words(chunk[j])
        if any(map(layout.runs_on, words)) or (any(words) and _must_be_empty(layout, j)):
            raise ValueError("a row is too long, or a quotation mark is left open.")
        labels = words[codes] if j == columns.label else labels
    if np.isfinite(X).all() and labels.astype(bool).all():
        return X, labels
    whole = np.isfinite(X).all(axis=1) & labels.astype(bool)
    if any(any(_text(cells)) for _, cells in chunk[~whole].items()):
        raise ValueError("a cell is empty.")
    return X[whole], labels[whole]


def _words(cells: Any) -> tuple[Array, Array]:
    """Return each cell's position among the distinct ones, of which the last is empty."""
    codes, distinct = pd.factorize(cells)
    return codes, np.array([*(_composed(str(cell)) for cell in distinct), ""], object)


def _text(cells: Any) -> Array:
    codes, words = _words(cells)
    return np.asarray(words[codes])


def _number(cell: str, decimal: str) -> float:
    if cell and _number_fault(cell, decimal):
        raise ValueError(f"{cell!r} is not a number.")
    return value_of(cell) if cell else np.nan


def _must_be_empty(layout: Layout, j: int) -> bool:
    return j >= layout.width or not (any(layout.column(j)) or (layout.names and layout.names[j]))


def _number_fault(cell: str, decimal: str) -> str:
    if is_missing(cell):
        return f"has no value{f' ({cell!r})' if cell else ''}. Fill it or delete the row."
    if not is_number(cell):
        return f"holds {cell[:40]!r}, which is not a plain number such as -1234.5."
    if other_mark(decimal) in cell:
        return f"holds {cell!r}, but the decimal mark is {decimal!r}."
    return "" if np.isfinite(value_of(cell)) else "holds a number too large for float64."


def _fault(layout: Layout, row: Row, columns: Columns, decimal: str) -> str | None:
    """Say what is wrong with a row, if anything."""
    length, cells = len(row.cells), row.cells + [""] * layout.width
    if length > layout.width or row.length <= max(*columns.features, columns.label or 0):
        cause = f"the row ends at column {length}, and other rows at column {layout.width}."
        return cause + " Is a cell empty?" * (length < layout.width)
    for j in columns.features:
        if cause := _number_fault(cells[j], decimal):
            if row == layout.head[0] and not is_missing(cells[j]):
                cause += " Name that column with --label, or leave it out with --drop."
            if row == layout.head[0] and not layout.names:
                cause += " If this line is a header, say so with --header."
            return f"{layout.title(j)} {cause}"
    if columns.label is not None and not cells[columns.label]:
        return f"{layout.title(columns.label)} {_number_fault('', decimal)}"
    unused = set(range(length)) - {*columns.features, columns.label}
    stray = [j for j in unused if cells[j] and _must_be_empty(layout, j)]
    return f"{layout.title(stray[0])} is empty above, and here is not." if stray else None


def _decimal_mark(layout: Layout, numeric: list[int], given: str | None) -> str:
    """Return the mark that the numbers use, unless it could also be grouping thousands."""
    if given is not None:
        return checks.choice(given, "decimal", (".", ","))

    def marked(row: Row, marks: str) -> list[str]:
        cells = (row.cells[j] for j in numeric if j < len(row.cells))
        return [cell for cell in cells if is_number(cell) and not {*marks}.isdisjoint(cell)]

    found = [cell for row in layout.head for cell in marked(row, ".,")]
    if not found and layout.delimiter != "," and _has_marks(layout):
        found = next(filter(None, (marked(row, ".,") for row in layout.rows())), [])
    decimal = max(".,", key=lambda mark: sum(mark in cell for cell in found))
    # Spreadsheets that group thousands with this mark save with this delimiter.
    suspect = found and (decimal == ".") == (layout.delimiter == ";")
    if suspect and all(may_be_thousands(c) for row in layout.rows() for c in marked(row, decimal)):
        cause = (
            f"{decimal!r} may mark decimals or thousands. Pass --decimal '{decimal}', or save "
            "the numbers without thousands separators."
        )
        line = next(row.line for row in layout.rows() if marked(row, decimal))
        raise file_error(layout.path, cause, line)
    return decimal


def _has_marks(layout: Layout) -> bool:
    file = layout.rewound()
    return any("," in text or "." in text for text in iter(lambda: file.read(2**20), ""))


def _refuse_doubtful_header(layout: Layout, columns: Columns, counts: dict[str, int]) -> None:
    """Numbers can name columns, and a row of data can be all gaps."""
    names, label = layout.names, columns.label or 0
    if names:
        doubtful = names[label] in counts and all(is_missing(names[j]) for j in columns.features)
    else:
        first = layout.head[0].cells
        own, once = _composed(first[label]), [word for word, count in counts.items() if count == 1]
        words = [word for word in counts if not is_number(word)]
        counting = [[str(start + i) for i in range(len(columns.features))] for start in (0, 1)]
        if len(first) > 2 and first == [str(j) for j in range(len(first))]:  # pandas' default
            doubtful = len(first) > 3 or own in once
        elif len(columns.features) > 2 and [first[j] for j in columns.features] in counting:
            doubtful = own in once
        else:
            stands_out = sum(counts.values()) > 10 * len(once) or len(words) == 1 < len(counts)
            doubtful = own in once and (
                (stands_out and own in words) or _is_a_scale(layout, columns)
            )
    if doubtful:
        raise file_error(layout.path, _HEADER_OR_DATA, layout.head[0].line if not names else None)


def _counts_columns(X: Array) -> bool:
    """Whether the first row counts from 0 or 1, and is too long or too whole for chance."""
    counts = X[0, 0] in (0, 1) and X.shape[1] > 1 and (np.diff(X[0]) == 1).all()
    return bool(counts and len(X) > 1 and (X.shape[1] > 3 or (X[:HEAD_ROWS] % 1).any()))


def _is_a_scale(layout: Layout, columns: Columns) -> bool:
    """Whether the first row is like years or wavelengths, and the rows below are not."""
    first, *rest = np.array([[*map(value_of, layout.column(j))] for j in columns.features]).T
    steps = {b - a for a, b in pairwise(first)}
    if not rest or not steps or min(steps) * max(steps) <= 0:
        return False
    towers = (np.abs(first) > 10 * np.abs(rest).max(axis=0)).all()
    even = len(first) > 2 and len(steps) == 1 and first.min() >= 100
    return bool(towers or (even and np.ptp(np.diff(rest), axis=1).all()))
