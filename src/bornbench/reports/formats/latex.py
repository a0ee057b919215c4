"""Tables as LaTeX, to be read with `\\input`."""

import re

from bornbench.reports.blocks import ReportTable
from bornbench.reports.formats.cells import footnotes, heading, is_numeric, one_line, shown
from bornbench.reports.verdicts import VERDICTS

_MAX_FLOATING_ROWS = 45
_MAX_CELL = 200  # TeX cannot measure a line that is many metres long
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
    "±": r"$\pm$",
    "†": r"\textsuperscript{\dag}",
    "²": r"\textsuperscript{2}",
}
# pdfLaTeX stops at a character that its fonts lack, so the others are spelt as code points.
_LETTERS = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿ"


def as_latex(table: ReportTable) -> bytes:
    """A float, or a longtable if it has many rows."""
    headers = table.headers
    sides = "".join("r" if is_numeric(table, key) else "l" for key in headers)
    head, *body = (
        " & ".join(escaped(text[:_MAX_CELL]) for text in texts) + r" \\"
        for texts in [
            list(map(heading, headers)),
            *([shown(row.get(key)) for key in headers] for row in table.rows),
        ]
    )
    caption = rf"\caption{{{escaped(table.title)}}}"
    # A page explains the verdicts once, but this table will stand alone.
    words = " ".join(cell for cell in table.cells() if isinstance(cell, str))
    remarks = [*footnotes(table), *([VERDICTS] if "verified" in words else [])]
    notes = [rf"{{\footnotesize\raggedright {escaped(note)}\par}}" for note in remarks]
    if len(body) > _MAX_FLOATING_ROWS:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            rf"{{\scriptsize\begin{{longtable}}{{{sides}}}",
            *(caption + r" \\", r"\toprule", head, r"\midrule", r"\endhead", *body),
            *(r"\bottomrule", r"\end{longtable}}", *notes),
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            *(r"\begin{table}[htbp]", r"\centering\small", caption),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *body),
            *(r"\bottomrule", r"\end{tabular}}\par\smallskip", *notes, r"\end{table}"),
        ]
    return "\n".join([*lines, ""]).encode()


def escaped(text: str) -> str:
    """Text that pdfLaTeX prints as it is."""
    return re.sub("-(?=-)", "-{}", "".join(map(_character, one_line(text))))


def _character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    return (
        character if character.isascii() or character in _LETTERS else f"(U+{ord(character):04X})"
    )
