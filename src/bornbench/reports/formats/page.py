"""A document as one HTML page, which needs no other file and runs no script."""

import base64
import struct
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path

from bornbench.reports.blocks import (
    PAPER,
    Block,
    Cell,
    Chapter,
    Document,
    Headline,
    Listing,
    ReportTable,
    Section,
)
from bornbench.reports.formats.cells import (
    footnotes,
    heading,
    is_numeric,
    legend,
    name_columns,
    shown,
)
from bornbench.reports.formats.pictures import DPI

_MAX_ROWS = 120
_MAX_UNBROKEN = 14
_NAME_WIDTH = 34  # characters, after which a row's name wraps
_SENTENCE = 100  # characters
_SHORT_NAME = 8  # characters with the padding; such a column never wraps
_NAMES_SHARE = 50  # the percentage of the screen that the rows' names may cover
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def as_page(document: Document, files: Mapping[str, bytes], linked: bool) -> bytes:
    """`files` holds the figures. With `linked`, the page will lie beside all of them."""
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    title = escape(document.title)
    parts = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head><body>',
        f"<header><h1>{title}</h1></header><main>",
        _opening(document, files, linked),
        _contents(document),
        *(_chapter(chapter, document.figure, files, linked) for chapter in document.chapters),
    ]
    return "\n".join([*parts, "</main></body></html>\n"]).encode(errors="replace")


def _opening(document: Document, files: Mapping[str, bytes], linked: bool) -> str:
    parts = [_headline(each, "verdict") for each in document.verdicts]
    parts += [_headline(each, "warning") for each in document.warnings]
    for section in document.sections:
        if figure := section.blocks.get(document.figure):
            parts.append(_block(document.figure, figure, files, linked))
    parts += _paragraphs([document.overview], "remark")
    if document.words:
        parts.append(_folded("What these words mean", f"<p>{escape(document.words)}</p>"))
    return f'<section id="verdicts">{"".join(parts)}</section>'


def _headline(headline: Headline, kind: str) -> str:
    label = f"<strong>{escape(headline.label)}</strong> " if headline.label else ""
    link = f" {_link(headline.section, 'Evidence')}" if headline.section else ""
    return f'<p class="{kind}">{label}{escape(headline.text)}{link}</p>'


def _contents(document: Document) -> str:
    if len(document.sections) < 3:
        return ""
    chapters = (
        f"<b>{escape(chapter.title)}</b>"
        + _list(_link(each, each.title) for each in chapter.sections)
        for chapter in document.chapters
        if chapter.sections
    )
    return f'<nav aria-label="Contents"><h2>Contents</h2>{_list(chapters)}</nav>'


def _chapter(chapter: Chapter, opening: str, files: Mapping[str, bytes], linked: bool) -> str:
    title, introduction = escape(chapter.title), escape(chapter.introduction)
    introduction += f" <code>{escape(chapter.command)}</code>" if chapter.command else ""
    if not chapter.sections:
        return f'<p class="absent"><strong>{title}.</strong> {introduction}</p>'
    parts = [f"<h2>{title}</h2>" if title else "", f"<p>{introduction}</p>" if introduction else ""]
    return "\n".join(parts + [_section(each, opening, files, linked) for each in chapter.sections])


def _section(section: Section, opening: str, files: Mapping[str, bytes], linked: bool) -> str:
    """Less the figure that the page opened with."""
    parts = [f'<section id="{escape(section.name)}">']
    parts.append(f"<h3>{escape(section.title)}</h3>" if section.title else "")
    parts += _paragraphs(section.warnings, "warning") + _paragraphs(section.remarks, "remark")
    parts += [_block(k, each, files, linked) for k, each in section.blocks.items() if k != opening]
    return "\n".join([*parts, "</section>"])


def _paragraphs(texts: Iterable[str], kind: str) -> list[str]:
    return [f'<p class="{kind}">{escape(text)}</p>' for text in texts if text]


def _block(name: str, block: Block, files: Mapping[str, bytes], linked: bool) -> str:
    title = escape(block.title)
    if isinstance(block, Listing):
        return f"<h4>{title}</h4><pre>{escape(block.text)}</pre>"
    if isinstance(block, ReportTable) and not block.rows:
        return f'<p class="remark">{title}</p>'
    if isinstance(block, ReportTable):
        links = _downloads(name, {"csv": "CSV", "tex": "LaTeX"}) if linked else ""
        if block.folded:
            return f"<details><summary>{title}</summary>{_table(block)}{links}</details>"
        finding = "".join(_paragraphs([block.finding], "finding"))
        return f'<div class="table"><h4>{title}</h4>{finding}{_table(block)}{links}</div>'
    png = files[f"{name}.png"]
    width, height = (round(side * 100 / DPI) for side in struct.unpack(">II", png[16:24]))
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    links = _downloads(name, {"png": "PNG", "pdf": "PDF"}) if linked else ""
    return (
        f'<figure><h4>{title}</h4><img alt="{title}" '
        f'width="{width}" height="{height}" src="{source}">'
        f"<figcaption>{escape(block.caption)}</figcaption>{links}</figure>"
    )


def _table(table: ReportTable) -> str:
    classes = {
        key: "number paper" if key.endswith(PAPER) else "number" if is_numeric(table, key) else ""
        for key in table.headers
    }
    names = _name_places(table)
    head = "".join(
        _tag("th", _breakable(heading(key)), kind, names.get(key)) for key, kind in classes.items()
    )
    rows = "\n".join(
        f"<tr>{''.join(_cell(row.get(k), kind, names.get(k)) for k, kind in classes.items())}</tr>"
        for row in table.rows[:_MAX_ROWS]
    )
    notes = footnotes(table)
    if len(table.rows) > _MAX_ROWS:
        notes.insert(0, f"The first {_MAX_ROWS} of {len(table.rows):,} rows. The CSV has them all.")
    return (
        f'<div class="scroll" tabindex="0"><table><thead><tr>{head}</tr></thead><tbody>{rows}'
        f"</tbody></table></div>{''.join(_paragraphs(notes, 'note'))}{_legend(table)}"
    )


def _legend(table: ReportTable) -> str:
    terms = "".join(f"<dt>{escape(k)}</dt><dd>{escape(v)}</dd>" for k, v in legend(table).items())
    return _folded("What the columns mean", f"<dl>{terms}</dl>") if terms else ""


def _folded(title: str, content: str) -> str:
    return f'<details class="legend"><summary>{title}</summary>{content}</details>'


def _name_places(table: ReportTable) -> dict[str, str]:
    """Styles that hold the rows' names at the left edge, side by side, while the rest scrolls."""
    lengths = {
        key: max(map(len, [heading(key), *map(shown, table.column(key)[:_MAX_ROWS])]))
        for key in name_columns(table)
    }
    if any(isinstance(cell, str) and len(cell) > _SENTENCE for cell in table.cells()):
        return {}  # on a phone the names would hide each line's start
    sizes = {key: min(length, _NAME_WIDTH) + 3 for key, length in lengths.items()}
    places, before = {}, ["0px"]
    for key, size in sizes.items():
        width, share = f"{size * 0.48:.1f}rem", _NAMES_SHARE * size / sum(sizes.values())
        width = f"min({width},{share:.0f}vw)" if size > _SHORT_NAME else width
        places[key] = f"--left:calc({' + '.join(before)});--width:{width}"
        before.append(width)
    return places


def _breakable(name: str) -> str:
    """A long metric's name may wrap, so that it does not widen its column."""
    return escape(name).replace("_", "_<wbr>" if len(name) > _MAX_UNBROKEN else "_")


def _cell(cell: Cell, kind: str, place: str | None) -> str:
    text = shown(cell)
    kind += " differs" if getattr(cell, "differs", None) else ""
    kind += " long" if isinstance(cell, str) and len(text) > 40 and not place else ""
    return _tag("td", escape(text).replace("_", "_<wbr>" if place else "_"), kind, place)


def _tag(name: str, content: str, kind: str, place: str | None) -> str:
    if place:
        return f'<{name}{_class(f"{kind} name")} style="{place}"><div>{content}</div></{name}>'
    return f"<{name}{_class(kind)}>{content}</{name}>"


def _class(names: str) -> str:
    return f' class="{names.strip()}"' if names else ""


def _downloads(stem: str, names: Mapping[str, str]) -> str:
    links = [f'<a href="{escape(stem)}.{suffix}">{name}</a>' for suffix, name in names.items()]
    return f'<p class="files">{" ".join(links)}</p>'


def _link(section: Section, text: str) -> str:
    return f'<a href="#{escape(section.name)}">{escape(text)}</a>'


def _list(items: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{item}</li>" for item in items) + "</ul>"
