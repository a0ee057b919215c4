"""Tables as LaTeX, to be read with `\\input` in an article of one column or two.

Nothing is scaled or cut. Text wraps, a wide table is set as several blocks of columns that each
repeat the rows' names, and a long one as several floats. Widths are reckoned in ems of Computer
Modern, which is wider than the fonts that journals use.
"""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bornbench.reports.blocks import PAPER, Published, ReportTable
from bornbench.reports.formats.cells import (
    footnotes,
    heading,
    is_numeric,
    legend,
    name_columns,
    one_line,
    shown,
)
from bornbench.reports.tallies import VERDICTS

# In ems of \footnotesize, for the article class at any of its three sizes.
_PAGE, _COLUMN, _GAP = 38.0, 22.0, 1.0
_WIDEST_TEXT, _NARROWEST_HEADING = 17.0, 4.5
_LINES = 44  # of a float
_LONGEST_CELL = 400  # characters; the rest go in the rows below
_WAITING_FLOATS = 12  # LaTeX may hold as few as 18
_NOTE_LINE = 80  # characters
_TERMS = 10  # of the legend, in one paragraph
_WIDTHS = {
    **dict.fromkeys(" iljft.,:;!'`[]|", 0.36),
    **dict.fromkeys("()rs-", 0.41),
    **dict.fromkeys("0123456789/*_acegoz", 0.51),
    **dict.fromkeys("bdhknpquvxy", 0.57),
    **dict.fromkeys("mMWÆ", 1.04),
}
_OTHER_WIDTH = 0.84
_OPENING_QUOTE = "\N{LEFT SINGLE QUOTATION MARK}"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # after \\ or ! they are commands
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "“": "``",
    "”": "''",
    _OPENING_QUOTE: "`",
    "±": r"$\pm$",
    "≠": r"$\neq$",
    "×": r"$\times$",  # noqa: RUF001
    "†": r"$^\dagger$",
    "\N{MICRO SIGN}": r"$\mu$",
    "β": r"$\beta$",
    "≈": r"$\approx$",
    "…": r"\dots{}",
    **{raised: rf"\textsuperscript{{{digit}}}" for digit, raised in enumerate(_RAISED[:10])},
    _RAISED[10]: r"\textsuperscript{$-$}",
}
# pdfLaTeX stops at a character that its fonts lack, so the others are spelt as code points.
_LETTERS = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿ"


class _Column(NamedTuple):
    header: str
    texts: Sequence[str]
    width: float
    side: str

    def lines(self, text: str) -> int:
        """At most. A ragged line may be left a quarter empty."""
        return 1 if _width(text) <= self.width else math.ceil(_width(text) / (0.75 * self.width))

    def cell(self, text: str, align: str = "t") -> str:
        if _width(text) <= self.width:
            return re.sub(r"(?<![\w}-])-(?=\d)", "$-$", escaped(text))
        ragged = "raggedleft" if self.side == "r" else "raggedright"
        wrapped = _wrapping(text, self.width)
        return rf"\parbox[{align}]{{{self.width:.2f}em}}{{\{ragged}\strut {wrapped}\strut}}"


class _TexBlock(NamedTuple):
    tex: str
    lines: int


def as_latex(table: ReportTable, name: str = "", subject: str = "") -> bytes:
    """One float or several.

    Args:
        table: With at least one row.
        name: For its label, `tab:NAME`.
        subject: What was run, so that the caption stands alone.
    """
    panels = _panels(table)
    is_narrow = len(panels) == 1 and _span(panels[0]) <= _COLUMN
    kind, line = ("table", _NOTE_LINE // 2) if is_narrow else ("table*", _NOTE_LINE)
    caption = _caption(table.title, subject)
    room = max(_LINES // 2, _LINES - 2 * (len(caption) // line))
    blocks = [block for panel in panels for block in _tabulars(panel, room, len(panels) > 1)]
    blocks += [
        _TexBlock(
            rf"{{\raggedright {note}\par}}", _note_lines(note, _COLUMN if is_narrow else _PAGE)
        )
        for note in _notes(table, room * line // 2)
    ]
    label = re.sub(r"[^\w-]+", "-", name or table.title.lower(), flags=re.ASCII).strip("-")
    lines = [r"% Needs \usepackage{booktabs}"]
    for number, members in enumerate(_floats(blocks, room)):
        lines += [r"\clearpage"] if number and not number % _WAITING_FLOATS else []
        lines += [
            rf"\begin{{{kind}}}[{'htbp' if is_narrow else 'tp'}]",
            r"\addtocounter{table}{-1}\caption[]{Continued.}"
            if number
            else rf"\caption{{{_wrapping(caption, _COLUMN / 2)}}}\label{{tab:{label}}}",
            rf"\smallskip\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP / 2}em}}",
            *members,
            rf"\end{{{kind}}}",
        ]
    return "\n".join([*lines, ""]).encode()


def escaped(text: str) -> str:
    """Text that pdfLaTeX prints as it is."""
    return re.sub("-(?=-)", "-{}", "".join(_ESCAPES.get(each, each) for each in _spelt(text)))


def _caption(title: str, subject: str) -> str:
    """LaTeX numbers the table, so a paper's own number moves behind the title."""
    title = re.sub(r"^(Table [IVX\d]+)\. (.*)", r"\2 (the paper's \1)", title)
    title = re.sub(r"^(Table \d+), (on .*)", r"Scores \2 (the paper's \1)", title)
    return f"{title.rstrip('.')}. {subject}".strip()


def _notes(table: ReportTable, longest: int) -> list[str]:
    """Escaped paragraphs. A page explains its words once, but this table will stand alone."""
    words = " ".join(cell for cell in table.cells() if isinstance(cell, str))
    notes = [*footnotes(table), *([VERDICTS] if "verified" in words else [])]
    parts = [_wrapping(part, _COLUMN) for note in notes for part in textwrap.wrap(note, longest)]
    terms = [
        rf"\emph{{{_wrapping(term, _COLUMN / 2)}:}} {_wrapping(meaning, _COLUMN)}"
        for term, meaning in legend(table).items()
    ]
    return parts + [" ".join(terms[k : k + _TERMS]) for k in range(0, len(terms), _TERMS)]


def _panels(table: ReportTable) -> list[list[_Column]]:
    """Blocks of columns that each fit the page. A published figure stays beside ours."""
    names = name_columns(table)
    columns = [_column(table, key, _WIDEST_TEXT) for key in table.headers]
    if (spare := _PAGE - _span(columns)) > 0:  # the wrapped columns share it
        wrapped = sum(each.width == _WIDEST_TEXT for each in columns)
        widest = _WIDEST_TEXT + spare / max(1, wrapped)
        return [[_column(table, key, widest) for key in table.headers]]
    # Wrapping text further is better than another block, if that is enough.
    for widest in 14, 11, 8:
        if _span(narrow := [_column(table, key, widest) for key in table.headers]) <= _PAGE:
            return [narrow]
    first = [_column(table, key, min(11, _PAGE / 2 / len(names) - _GAP)) for key in names]
    groups: list[list[_Column]] = []
    for column in (each for each in columns if each.header not in names):
        if column.header.endswith(PAPER) and groups:
            groups[-1].append(column)
        else:
            groups.append([column])
    panels = [first]
    for group in groups:
        if _span(panels[-1] + group) > _PAGE and panels[-1] is not first:
            panels.append(first)
        panels[-1] = panels[-1] + group
    return panels


def _column(table: ReportTable, header: str, widest: float) -> _Column:
    texts = [
        ("≠ " if isinstance(cell, Published) and cell.differs else "") + shown(cell)
        for cell in table.column(header)
    ]
    is_number = is_numeric(table, header)
    if not (is_text := not is_number or header in name_columns(table)):
        texts = list(map(_with_powers_of_ten, texts))
    words = re.split(r"(?<=[ _.])", heading(header))
    least = max(_NARROWEST_HEADING, *map(_width, words), _width(heading(header)) / 2.5)
    width = max(min(least, _width(heading(header))), *map(_width, texts))
    width = min(width, widest if is_text else _WIDEST_TEXT)
    return _Column(header, texts, width, "r" if is_number else "l")


def _with_powers_of_ten(text: str) -> str:
    """As a paper prints them, where a program writes 8.8e-05."""
    raised = str.maketrans("0123456789-", _RAISED)
    return re.sub(
        r"(?<=\d)e([-+]\d+)",
        lambda found: "\N{MULTIPLICATION SIGN}10" + str(int(found[1])).translate(raised),
        text,
    )


def _tabulars(columns: Sequence[_Column], room: int, fills: bool) -> Iterator[_TexBlock]:
    head = _row(columns, [heading(each.header) for each in columns], "b")
    rows = []
    for texts in zip(*(each.texts for each in columns), strict=True):
        parts = [
            textwrap.wrap(text, min(_LONGEST_CELL, int(20 * each.width) + 1))
            for each, text in zip(columns, texts, strict=True)
        ]
        for place in range(max(map(len, parts))):
            rows.append(_row(columns, ["".join(each[place : place + 1]) for each in parts]))
    extra = head.lines + 2
    sides = "".join(each.side for each in columns)
    kind = "tabular*" if fills else "tabular"  # so that the blocks of one table are equally wide
    width, stretch = (r"{\linewidth}", r"\extracolsep{\fill}") if fills else ("", "")
    opening = rf"\begin{{{kind}}}{width}{{@{{{stretch}}}{sides}@{{}}}}"
    for group in _packed(rows, room - extra):
        body = [each.tex for each in group]
        lines = [opening, r"\toprule", head.tex, r"\midrule", *body, r"\bottomrule"]
        tex = "\n".join([*lines, rf"\end{{{kind}}}\par\medskip"])
        yield _TexBlock(tex, extra + sum(each.lines for each in group))


def _row(columns: Sequence[_Column], texts: Sequence[str], align: str = "t") -> _TexBlock:
    cells = list(zip(columns, texts, strict=True))
    tex = " & ".join(column.cell(text, align) for column, text in cells) + r" \\"
    return _TexBlock(tex, max(column.lines(text) for column, text in cells))


def _floats(blocks: Sequence[_TexBlock], room: int) -> list[list[str]]:
    return [[each.tex for each in group] for group in _packed(blocks, room)]


def _packed(blocks: Sequence[_TexBlock], room: int) -> list[list[_TexBlock]]:
    """In order, in groups of at most so many lines."""
    groups: list[list[_TexBlock]] = []
    left = 0
    for block in blocks:
        if block.lines > left or not groups:
            groups.append([])
            left = room
        groups[-1].append(block)
        left -= block.lines
    return groups


def _span(columns: Sequence[_Column]) -> float:
    return sum(each.width + _GAP for each in columns) - _GAP


def _note_lines(tex: str, width: float) -> int:
    return math.ceil(_width(re.sub(r"\\[a-z]*|[{}]", "", tex)) / (0.9 * width))


def _width(text: str) -> float:
    return sum(_WIDTHS.get(character, _OTHER_WIDTH) for character in _spelt(text))


def _wrapping(text: str, width: float) -> str:
    """Escaped, and free to break inside a name or a word that is wider than `width`."""
    words = []
    for word in re.sub(r"(?<![^ (])'(?=\w)", _OPENING_QUOTE, _spelt(text)).split(" "):
        parts = re.split(r"(?<=[_/=])|(?<=[a-z]\.)(?=[a-z])", word)
        parts = [each for part in parts for each in (part if _width(part) > width else [part])]
        words.append(r"\allowbreak{}".join(map(escaped, filter(None, parts))))
    return " ".join(words)


def _spelt(text: str) -> str:
    return "".join(
        each if each.isascii() or each in _LETTERS or each in _ESCAPES else f"(U+{ord(each):04X})"
        for each in one_line(text)
    )
