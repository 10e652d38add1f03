"""Statements as lines of text, or as the rows of a LaTeX ``aligned``."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from svmref.textbook.general.algebra import Indices, Sum, When
from svmref.textbook.general.matrices import Matrices, NoMatrixFormError
from svmref.textbook.general.statements import (
    Implication,
    LinearSystem,
    Optimisation,
    Relation,
    Several,
    Statement,
)
from svmref.textbook.general.style import TEXT, aligned
from svmref.textbook.general.sums import Names, is_vector

#: A line breaks before the term that would take its text past this many characters.
WIDTH = 80
#: Beyond this many lines, the short relations of a step share lines.
LONG = 7


class Row(NamedTuple):
    head: str
    body: str
    width: int = 2 * WIDTH  #: of its text, if another may share its line


class Layout:
    """``compact`` makes a whole derivation fit on a page."""

    def __init__(self, say: Matrices, matrices: bool, compact: bool = False) -> None:
        self.say, self.style, self.matrices, self.compact = say, say.style, matrices, compact
        self.width = WIDTH + 22 * compact
        self._text = (
            Layout(Matrices(TEXT, say.has_kernel, say.reserved), matrices)
            if say.style.latex
            else self
        )

    def __call__(self, statements: Iterable[Statement]) -> str:
        groups = groupby(statements, lambda statement: isinstance(statement, Implication))
        blocks = [self._block([row for s in group for row in self._rows(s)]) for _, group in groups]
        if len(blocks) == 1 or not self.style.latex:
            return "\n".join(blocks)
        return "\\begin{gathered}\n" + " \\\\[1ex]\n".join(blocks) + "\n\\end{gathered}"

    def _block(self, rows: list[Row]) -> str:
        rows = self._packed(
            rows, self.style["implies"], f"{self.style['space']}{self.style['implies']} "
        )
        if self.compact or len(rows) > LONG:
            rows = self._packed(rows, "", "," + self.style["wide"])
        if self.style.latex:
            small = r"\textstyle " * self.compact
            return aligned(
                (small * (r"\sum" in row.head) + row.head, small + row.body) for row in rows
            )
        width = max(len(row.head) for row in rows)
        return "\n".join(f"{row.head:<{width}} {row.body}" if width else row.body for row in rows)

    def _packed(self, rows: list[Row], head: str, joint: str) -> list[Row]:
        """Move each row with this head to the end of the line before it, if there is room."""
        lines = rows[:1]
        for row in rows[1:]:
            width = lines[-1].width + 6 + row.width
            if row.head == head and width <= self.width:
                lines[-1] = Row(lines[-1].head, lines[-1].body + joint + row.body, width)
            else:
                lines.append(row)
        return lines

    def _rows(self, statement: Statement) -> Iterator[Row]:
        style = self.style
        match statement:
            case Relation():
                yield from self._wrapped(statement.lead and style[statement.lead], statement)
            case Several(relations):
                bare = (" ".join(self._pieces(r, quantified=False)) for r in relations)
                yield Row("", ("," + style["space"]).join(bare))
            case Optimisation(sense, unknowns, objective, constraints):
                names = ",".join(style.name(x.name) for x in unknowns)
                head = rf"\{sense}_{{{names}}}\quad" if style.latex else f"{sense}imise  "
                yield from self._wrapped(head, Relation((objective,), ()))
                for at, constraint in enumerate(constraints):
                    yield from self._wrapped("" if at else style["subject"], constraint)
            case Implication(premise, conclusion):
                left = " ".join(self._with_sums(premise))
                right = " ".join(self._with_sums(conclusion))
                where = self._where(conclusion) if conclusion.support else ""
                yield Row(left + r"\;\;" * style.latex, f"{style['implies']} {right}{where}")
            case LinearSystem(_, equations, _):
                try:
                    yield from self._system(statement)
                except NoMatrixFormError:
                    for equation in equations:
                        yield from self._wrapped("", equation)

    def _wrapped(self, head: str, relation: Relation) -> list[Row]:
        rows, line, used = list[Row](), list[str](), 0
        for piece, text in zip(self._pieces(relation), self._text._pieces(relation), strict=True):
            if used and used + _length(text) > self.width:
                rows.append(Row(head, " ".join(line)))
                head, line, used = "", [self.style["gap"] + "{}" * self.style.latex], 4
            line.append(piece)
            used += _length(text) + 1
        return [*rows, Row(head, " ".join(line), *[used] * (not rows))]

    def _pieces(self, relation: Relation, quantified: bool = True) -> list[str]:
        style, names = self.style, self._names(relation)
        pieces, where = self._with_sums(relation), self._where(relation)
        if any(side.has("columns") for side in relation.sides) and relation.support:
            pieces = self._chained(
                relation, [[self.say.whole(s, relation.indices)] for s in relation.sides]
            )
            conditions = ", ".join(self.say.condition(when, names) for when in relation.support)
            where = style["gap"] + style["rows"] + conditions
        elif self.matrices:
            with suppress(NoMatrixFormError):
                at = _ordered(relation)
                sides = [self.say.matrix_pieces(s, at, relation.support) for s in relation.sides]
                pieces, names, where = self._chained(relation, sides), {}, ""
        if relation.multipliers:
            tags = (
                style.name(m.name, [names.get(i, "") for i in m.indices])
                for m in relation.multipliers
            )
            where += f"{style['gap']}[{', '.join(tags)}]"
        return [*pieces[:-1], pieces[-1] + where * quantified]

    def _names(self, relation: Relation) -> Names:
        is_equation = set(relation.signs) <= {"=="}
        hidden = [
            i
            for i in relation.indices
            if i.is_feature and is_equation and all(is_vector(side, i) for side in relation.sides)
        ]
        shown = [i for i in relation.indices if i not in hidden]
        return self.say.lettered(shown, dict.fromkeys(hidden, ""))

    def _with_sums(self, relation: Relation) -> list[str]:
        names = self._names(relation)
        return self._chained(relation, [self.say.pieces(side, names) for side in relation.sides])

    def _chained(self, relation: Relation, sides: list[list[str]]) -> list[str]:
        pieces = sides[0]
        for sign, (first, *rest) in zip(relation.signs, sides[1:], strict=True):
            pieces += [f"{self.style[sign]} {first}", *rest]
        return pieces

    def _where(self, relation: Relation) -> str:
        style, names = self.style, self._names(relation)
        letters = ", ".join(filter(None, (names[i] for i in relation.indices)))
        conditions = ", ".join(self.say.condition(when, names) for when in relation.support)
        return letters and style["gap"] + style["all"] + letters + (
            conditions and style["colon"] + conditions
        )

    def _system(self, system: LinearSystem) -> list[Row]:
        def block(formula: Sum, at: Indices, support: tuple[When, ...], is_row: bool) -> str:
            text = " ".join(self.say.matrix_pieces(formula, at, support))
            if is_row and at and formula:
                return self.style.raised(
                    text if len(formula.terms) == 1 and " " not in text else f"({text})", "T"
                )
            return text

        pairs = list(zip(system.equations, system.blocks, strict=True))
        grids = (
            [[block(*part, not equation.indices) for part in row] for equation, row in pairs],
            [[self.style.name(x.name)] for x in system.unknowns],
            [[self.say.whole(equation.sides[1], equation.indices)] for equation, _ in pairs],
        )
        if self.style.latex:
            rows = (r" \\ ".join(map(" & ".join, grid)) for grid in grids)
            A, x, right = (rf"\begin{{bmatrix}} {text} \end{{bmatrix}}" for text in rows)
            return [Row("", f"{A} {x} = {right}")]
        A, x, right = map(_boxed, grids)  # type: ignore[assignment]
        return [
            Row("", f"{A[k]} {x[k]} {'=' if k == len(A) // 2 else ' '} {right[k]}")
            for k in range(len(A))
        ]


def _length(text: str) -> int:
    return len(re.sub("[_{}]", "", text))


def _ordered(relation: Relation) -> Indices:
    """Return the indices of a relation in the order of its first matrix."""
    lone = relation.sides[0].lone
    return lone.indices if lone and {*lone.indices} == {*relation.indices} else relation.indices


def _boxed(grid: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return ["[ " + "   ".join(map(str.center, row, widths, strict=True)) + " ]" for row in grid]
