"""Shows arguments whole, so that two different values never look alike."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from sayso.agent.encoding import Args
from sayso.bot.views.blocks import Block, bold, clip, head, line, preformatted, text, units

CARD_BUDGET = 6_000
_PAGE_BUDGET = 24_000
_PIECE = 3_000
_OVERHEAD = 100

_NOT_PLAIN = re.compile(r"[^\x20-\x7e\n\t]")
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp", "Zs"}
# Variation selectors, fillers and blanks, which are letters or marks to Unicode but draw nothing.
_DRAWS_NOTHING = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_LOOKS_LIKE_JSON = re.compile(r"true|false|null|-?\d+(\.\d+)?([eE][-+]?\d+)?|\[\s*\]|\{\s*\}")


def visible(content: str) -> str:
    """Writes each invisible character as its JSON escape."""

    def spell(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in _HIDDEN_CATEGORIES or _DRAWS_NOTHING.match(match[0])
        return json.dumps(match[0])[1:-1].replace("\x7f", "\\u007f") if hidden else match[0]

    return _NOT_PLAIN.sub(spell, content)


def as_json(value: Any, indent: int | None = None) -> str:
    return visible(json.dumps(value, ensure_ascii=False, indent=indent))


def shown(value: Any) -> tuple[str, str]:
    """A value as text, with a remark wherever the text alone could be misread."""
    if not isinstance(value, str):
        compact = as_json(value)
        return (compact if not 60 < len(compact) < CARD_BUDGET // 2 else as_json(value, 2)), ""
    if not value:
        return '""', "empty text"
    if visible(value) == value and value == value.strip():
        return value, "text" if _LOOKS_LIKE_JSON.fullmatch(value) else ""
    escaped = visible(value.replace("\\", "\\\\"))
    start, end = len(escaped) - len(escaped.lstrip()), len(escaped.rstrip())
    core = slice(start, max(start, end))
    return _blanks(escaped[:start]) + escaped[core] + _blanks(escaped[core.stop :]), "shown with escapes"


def fits(args: Args) -> bool:
    spent = 0
    for name, value in args.items():
        if isinstance(value, str) and len(value) > CARD_BUDGET:
            return False
        if (spent := spent + units(visible(name)) + units(shown(value)[0]) + _OVERHEAD) > CARD_BUDGET:
            return False
    return True


def elements(args: Args) -> list[Block]:
    return [part for label, content in _entries(args) for part in (label, preformatted(content))] or [
        line(text("No arguments.", italic=True))
    ]


def pages(args: Args, preview: str | None) -> list[list[Block]]:
    """Everything, in pages that each fit a modal."""
    entries = [*_entries(args), *([(line(bold("Preview")), visible(preview))] if preview else [])]
    paged: list[list[Block]] = [[] if args else elements(args)]
    spent = 0
    for label, content in entries:
        for index, piece in enumerate(_pieces(content)):
            if turned := spent + units(piece) > _PAGE_BUDGET or len(paged[-1]) > 80:
                paged.append([])
                spent = 0
            if index == 0 or turned:
                paged[-1].append(label if index == 0 else line(*label["elements"], text(" (continued)", italic=True)))
            paged[-1].append(preformatted(piece))
            spent += units(piece) + _OVERHEAD
    return paged


def summary(args: Args, limit: int) -> str:
    """The start of the arguments on one line, for lists. Nothing is approved from it."""
    starts = [(name, value[:limit] if isinstance(value, str) else value) for name, value in args.items()][:limit]
    return clip(", ".join(f"{visible(name)}={as_json(value)[:limit]}" for name, value in starts), limit)


def _entries(args: Args) -> Iterator[tuple[Block, str]]:
    for name, value in args.items():
        content, remark = shown(value)
        label = visible(name) if name.strip() == name and name.isprintable() and 0 < len(name) <= 200 else None
        if label is None:  # An odd name is shown whole, as part of the value.
            label, content, remark = "(argument)", as_json({name: value}), ""
        yield line(bold(label), text(f"  ({remark})", italic=True) if remark else ""), content


def _pieces(content: str) -> Iterator[str]:
    """Cuts after a line break where there is one, since each piece is drawn in a box of its own."""
    position = 0
    while position < len(content):
        piece = head(content[position : position + _PIECE], _PIECE)
        if position + len(piece) < len(content):
            piece = piece[: piece.rfind("\n", _PIECE // 2) + 1] or piece
        position += len(piece)
        yield piece


def _blanks(whitespace: str) -> str:
    return whitespace.replace(" ", "\\u0020").replace("\n", "\\n").replace("\t", "\\t")
