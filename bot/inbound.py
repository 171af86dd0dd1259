"""From Slack's encoding of a message back to what the person typed."""

import re
from collections.abc import Callable, Iterable

_TOKEN = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def as_typed(text: str, bot_user_id: str, name_of: Callable[[str], str]) -> str:
    """Drops the mention that addresses the bot, where it opens or closes the message."""
    addressed = rf"<@{bot_user_id}(?:\|[^<>]*)?>"
    text = re.sub(rf"^\s*{addressed}[:,]?|{addressed}\s*$", "", text).strip()

    def spell(match: re.Match[str]) -> str:
        target, label = match[1], match[2]
        if target.startswith("@"):
            return f"@{label or name_of(target[1:])}"
        if target.startswith("#"):
            return f"#{label or target[1:]}"
        if target.startswith("!"):
            return label or f"@{target[1:].removeprefix('subteam^')}"
        bare = re.sub(r"^(https?://|mailto:|tel:)", "", target)
        return target if not label else label if label in (target, bare) else f"{label} ({target})"

    return _TOKEN.sub(spell, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def first_named(text: str, names: Iterable[str]) -> str | None:
    by_spelling = {name.lower(): name for name in names}
    return next((by_spelling[word] for word in re.findall(r"[\w-]+", text.lower()) if word in by_spelling), None)
