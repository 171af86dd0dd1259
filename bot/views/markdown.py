"""A model's Markdown as rich text, in which it can format but cannot mention anybody or disguise a link."""

from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from sayso.bot.views.arguments import visible
from sayso.bot.views.blocks import Block, head, line, message, rich, text, units

_MESSAGE_BUDGET = 8_000
_ELEMENT_COST = 25
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_DIRECTION_CONTROLS = {code: visible(chr(code)) for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))}
_parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"])


def reply_messages(markdown: str) -> list[Block]:
    """Splits a long reply between paragraphs where it can."""
    parts: list[list[Block]] = [[]]
    spent = 0
    for element in _elements(_parser.parse(markdown.translate(_DIRECTION_CONTROLS))):
        for piece, cost in _pieces(element):
            if parts[-1] and spent + cost > _MESSAGE_BUDGET:
                parts.append([])
                spent = 0
            _append(parts[-1], piece)
            spent += cost
    return [message(_opening(part), [rich(*part)]) for part in (parts if parts[0] else [[line(markdown[:2000])]])]


def _elements(tokens: list[Token]) -> Iterator[Block]:
    lists: list[dict[str, Any]] = []
    quoted, heading, item_opens = 0, False, False
    table: list[list[str]] | None = None
    for token in tokens:
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                ordered = token.type == "ordered_list_open"
                lists.append({"style": "ordered" if ordered else "bullet", "next": int(token.attrs.get("start", 1))})
            case "bullet_list_close" | "ordered_list_close":
                lists.pop()
            case "list_item_open":
                item_opens = True
            case "blockquote_open" | "blockquote_close":
                quoted += token.nesting
            case "heading_open" | "heading_close":
                heading = token.nesting > 0
            case "table_open":
                table = []
            case "tr_open" if table is not None:
                table.append([])
            case "table_close" if table is not None:
                yield line(_aligned(table), kind="preformatted")
                table = None
            case "fence" | "code_block":
                yield line(token.content.rstrip("\n"), kind="preformatted")
            case "hr":
                yield line("———")
            case "inline" if table is not None:
                table[-1].append("".join(span.get("text") or span["url"] for span in _spans(token, False)))
            case "inline" if lists and item_opens:
                yield _list_item(lists, line(*_spans(token, heading)))
                item_opens = False
            case "inline":
                yield line(*_spans(token, heading), kind="quote" if quoted else "section")


def _list_item(lists: list[dict[str, Any]], content: Block) -> Block:
    current = lists[-1]
    item = {
        "type": "rich_text_list",
        "style": current["style"],
        "indent": min(len(lists) - 1, 8),
        "elements": [content],
    }
    if current["style"] == "ordered" and current["next"] > 1:
        item["offset"] = current["next"] - 1
    current["next"] += 1
    return item


def _spans(inline: Token, heading: bool) -> Iterator[Block]:
    """A link is always drawn as its own address, after its label."""
    depth = dict.fromkeys(_STYLES.values(), 0) | {"bold": int(heading)}
    target, automatic = "", False
    for token in inline.children or ():
        style = {name: True for name, count in depth.items() if count}
        kind = token.type.rpartition("_")[0]
        if kind in _STYLES:
            depth[_STYLES[kind]] += token.nesting
        elif token.type == "link_open":
            target, automatic = str(token.attrs["href"]), token.markup == "autolink"
        elif token.type == "link_close":
            yield from _address(target, labelled=not automatic)
            automatic = False
        elif token.type == "image":
            yield text(token.content or "image")
            yield from _address(str(token.attrs["src"]), labelled=True)
        elif token.type in ("softbreak", "hardbreak"):
            yield text("\n")
        elif token.content and not automatic:
            yield text(token.content, **style, **({"code": True} if token.type == "code_inline" else {}))


def _address(url: str, *, labelled: bool) -> Iterator[Block]:
    if url:
        is_web = url.startswith(("https://", "http://")) and len(url) <= 2_000
        address = {"type": "link", "url": url} if is_web else text(url)
        yield from (text(" ("), address, text(")")) if labelled else (address,)


def _aligned(rows: list[list[str]]) -> str:
    widths = [min(60, max(map(len, column))) for column in zip(*rows, strict=False)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)).rstrip() for row in rows]
    return "\n".join([lines[0], "  ".join("-" * width for width in widths), *lines[1:]])


def _pieces(element: Block) -> Iterator[tuple[Block, int]]:
    """Cuts an element that is too long for one message."""
    is_item = element["type"] == "rich_text_list"
    holder = element["elements"][0] if is_item else element

    def piece(spans: list[Block]) -> Block:
        filled = holder | {"elements": spans}
        return element | {"elements": [filled]} if is_item else filled

    spans: list[Block] = []
    spent = _ELEMENT_COST
    for span in (short for whole in holder["elements"] for short in _cut(whole)):
        cost = units(span.get("text") or span["url"]) + _ELEMENT_COST
        if spans and spent + cost > _MESSAGE_BUDGET:
            yield piece(spans), spent
            spans, spent, is_item = [], _ELEMENT_COST, False
        spans.append(span)
        spent += cost
    yield piece(spans), spent


def _cut(span: Block) -> Iterator[Block]:
    content, position, longest = span.get("text"), 0, _MESSAGE_BUDGET // 3
    if not content:
        yield span
    while content and position < len(content):
        piece = head(content[position : position + longest], longest)
        if position + len(piece) < len(content):
            piece = piece[: (piece.rfind("\n", longest // 2) + 1) or (piece.rfind(" ", longest // 2) + 1)] or piece
        position += len(piece)
        yield span | {"text": piece}


def _append(part: list[Block], piece: Block) -> None:
    """Slack runs sections together, and numbers a list only within one element."""
    last = part[-1] if part else {}
    if piece["type"] == last.get("type") == "rich_text_section":
        last["elements"] += [text("\n\n"), *piece["elements"]]
    elif piece["type"] == last.get("type") == "rich_text_list" and _continues(last, piece):
        last["elements"] += piece["elements"]
    else:
        part.append(piece)


def _continues(last: Block, item: Block) -> bool:
    following = last.get("offset", 0) + len(last["elements"]) if last["style"] == "ordered" else 0
    return (item["style"], item["indent"], item.get("offset", 0)) == (last["style"], last["indent"], following)


def _opening(part: list[Block]) -> str:
    first = part[0]["elements"][0] if part[0]["type"] == "rich_text_list" else part[0]
    return "".join(span.get("text", "") for span in first["elements"][:20]).strip() or "Reply"
