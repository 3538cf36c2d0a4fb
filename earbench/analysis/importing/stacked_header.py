"""A header of two or three rows, in which a heading spans the columns beneath it."""

from collections.abc import Collection
from dataclasses import replace

from earbench.tables import Sheet, folded

Headings = dict[str, tuple[str, ...]]
"""By column, its heading in each row of the header, top first."""

# Rows above and below the one that names the listeners. pandas writes that name in a row of its own.
_SPANS = ((0, 1), (-1, 0), (-2, -1), (0, 2), (-2, 0), (-3, -1))
_ROWS_SAMPLED = 50


def with_one_header(sheet: Sheet, subject_names: Collection[str]) -> tuple[Sheet, Headings, tuple[str, ...]]:
    """Join the header's rows, where the one that names the listeners does not tell the columns apart.

    Also return the names of those rows, which pandas writes above the listeners' own.
    """
    at, wanted = sheet.header, set(map(folded, subject_names))
    sample = [cells for _, cells in sheet.rows[: at + _ROWS_SAMPLED]]
    width = max(map(len, sample))
    sample = [cells + [""] * (width - len(cells)) for cells in sample]
    at += next(
        (
            n
            for n, cells in enumerate(sample[at : at + 4])
            if folded(cells[0]) in wanted and not any(cells[1:])
        ),
        0,
    )
    subject = next((n for n, name in enumerate(sample[at]) if folded(name) in wanted), None)
    if subject is None:
        return sheet, {}, ()
    used = [n for n in range(subject + 1, width) if any(cells[n] for cells in sample[at + 1 :])]
    if _tell_apart([sample[at][n] for n in used]):
        return sheet, {}, ()
    for above, below in _SPANS:
        first, last = at + above, at + below
        if first < 0 or last + 1 >= len(sample):
            continue
        if any(cells[subject] not in ("", sample[at][subject]) for cells in sample[at : last + 1]):
            continue
        stacks = _stacks(sample[first : last + 1], subject)
        names = [" / ".join(stack) or own for stack, own in zip(stacks, sample[at], strict=True)]
        names[: subject + 1] = sample[at][: subject + 1]
        headings = {names[n]: stacks[n] for n in used if len(stacks[n]) == last - first + 1}
        if len(headings) > 1 and _tell_apart([names[n] for n in used]):
            rows = [(sheet.rows[at][0], names), *sheet.rows[max(at, last) + 1 :]]
            factors = tuple(cells[0] for cells in sample[first:at] if cells[0]) if last < at else ()
            return replace(sheet, rows=rows, header=0), headings, factors
    return sheet, {}, ()


def _tell_apart(names: list[str]) -> bool:
    return all(names) and len(set(names)) == len(names)


def _stacks(header: list[list[str]], subject: int) -> list[tuple[str, ...]]:
    """Each column's headings. One above the last row holds for the columns to its right, up to the next."""
    stacks: list[tuple[str, ...]] = [()] * (subject + 1)
    spanning = [""] * len(header)
    for own in list(zip(*header, strict=True))[subject + 1 :]:
        written = [cell for cell in own if cell]
        # One heading for all rows, as over a column of groups: it spans nothing.
        if not own[-1] or (len(written) == len(own) and len(set(own)) == 1 and own[0] not in _lowest(header)):
            spanning = [""] * len(header)
            stacks.append(tuple(written[:1]))
            continue
        start = next(row for row, cell in enumerate(own) if cell)
        spanning[start:] = own[start:]
        stacks.append(tuple(filter(None, spanning)))
    return stacks


def _lowest(header: list[list[str]]) -> set[str]:
    """The headings that stand more than once in the last row: levels, even under a level of the same name."""
    return {name for name in header[-1] if header[-1].count(name) > 1}
