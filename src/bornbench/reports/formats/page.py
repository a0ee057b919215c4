"""A document as one HTML page, which needs no other file and runs no script."""

import base64
import struct
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path

from bornbench.reports.blocks import PAPER, Block, Cell, Document, Listing, ReportTable, Section
from bornbench.reports.formats.cells import footnotes, heading, is_numeric, shown
from bornbench.reports.formats.pictures import DPI

_MAX_ROWS = 120
_MAX_UNBROKEN = 14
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
        f"<header><h1>{title}</h1><p>{escape(document.overview)}</p></header>",
        _contents(document),
        "<main>",
    ]
    if document.findings:
        items = (f"{escape(text)} {_link(each, 'Details')}" for each, text in document.findings)
        parts.append(f'<section id="findings"><h2>Findings</h2>{_list(items)}</section>')
    for chapter in document.chapters:
        parts.append(f"<h2>{escape(chapter.title)}</h2>" if chapter.title else "")
        parts.append(f"<p>{escape(chapter.introduction)}</p>" if chapter.introduction else "")
        parts += [_section(section, files, linked) for section in chapter.sections]
    return "\n".join([*parts, "</main></body></html>\n"]).encode(errors="replace")


def _contents(document: Document) -> str:
    if sum(len(chapter.sections) for chapter in document.chapters) < 2:
        return ""
    chapters = (
        f"<b>{escape(chapter.title)}</b>"
        + _list(_link(each, each.title) for each in chapter.sections)
        for chapter in document.chapters
    )
    return f'<nav aria-label="Contents"><h2>Contents</h2>{_list(chapters)}</nav>'


def _section(section: Section, files: Mapping[str, bytes], linked: bool) -> str:
    parts = [f'<section id="{escape(section.name)}">']
    parts.append(f"<h3>{escape(section.title)}</h3>" if section.title else "")
    parts += [f'<p class="remark">{escape(remark)}</p>' for remark in section.remarks]
    if section.command:
        parts.append(f"<pre>{escape(section.command)}</pre>")
    parts += [_block(name, block, files, linked) for name, block in section.blocks.items()]
    return "\n".join([*parts, "</section>"])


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
        return f'<div class="table"><h4>{title}</h4>{_table(block)}{links}</div>'
    png = files[f"{name}.png"]
    width, height = (round(side * 100 / DPI) for side in struct.unpack(">II", png[16:24]))
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    links = _downloads(name, {"png": "PNG", "pdf": "PDF"}) if linked else ""
    return (
        f'<figure><h4>{title}</h4><div class="scroll" tabindex="0"><img alt="{title}" '
        f'width="{width}" height="{height}" src="{source}"></div>'
        f"<figcaption>{escape(block.caption)}</figcaption>{links}</figure>"
    )


def _table(table: ReportTable) -> str:
    classes = {
        key: "number paper" if key.endswith(PAPER) else "number" if is_numeric(table, key) else ""
        for key in table.headers
    }
    head = "".join(
        f"<th{_class(kind)}>{_breakable(heading(key))}</th>" for key, kind in classes.items()
    )
    rows = "\n".join(
        f"<tr>{''.join(_cell(row.get(key), kind) for key, kind in classes.items())}</tr>"
        for row in table.rows[:_MAX_ROWS]
    )
    notes = footnotes(table)
    if len(table.rows) > _MAX_ROWS:
        notes.insert(0, f"The first {_MAX_ROWS} of {len(table.rows):,} rows. The CSV has them all.")
    return (
        f'<div class="scroll" tabindex="0"><table><thead><tr>{head}</tr></thead><tbody>{rows}'
        "</tbody></table></div>" + "".join(f'<p class="note">{escape(n)}</p>' for n in notes)
    )


def _breakable(name: str) -> str:
    """A long metric's name may wrap, so that it does not widen its column."""
    return escape(name).replace("_", "_<wbr>" if len(name) > _MAX_UNBROKEN else "_")


def _cell(cell: Cell, kind: str) -> str:
    text = shown(cell)
    kind += " differs" if getattr(cell, "differs", None) else ""
    kind += " long" if isinstance(cell, str) and len(text) > 40 else ""
    return f"<td{_class(kind)}>{escape(text)}</td>"


def _class(names: str) -> str:
    return f' class="{names.strip()}"' if names else ""


def _downloads(stem: str, names: Mapping[str, str]) -> str:
    links = [f'<a href="{escape(stem)}.{suffix}">{name}</a>' for suffix, name in names.items()]
    return f'<p class="files">{" ".join(links)}</p>'


def _link(section: Section, text: str) -> str:
    return f'<a href="#{escape(section.name)}">{escape(text)}</a>'


def _list(items: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{item}</li>" for item in items) + "</ul>"
