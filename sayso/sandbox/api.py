"""The methods of Slack's Web API that the sandbox answers, with the scope that each needs."""

import secrets
import time
from collections.abc import Callable
from typing import Any

from sayso.sandbox.limits import check_message, check_view
from sayso.sandbox.workspace import BOT, BOT_USER, TEAM, Channel, Json, Message, SlackError, Workspace

Handler = Callable[[Workspace, Json], Json]
METHODS: dict[str, Handler] = {}
SCOPES: dict[str, tuple[str, ...]] = {}
_TRIGGER_LIFE = 3
_MEMBERS_PER_PAGE = 100


def _method(name: str, *scopes: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        METHODS[name], SCOPES[name] = handler, scopes
        return handler

    return register


@_method("auth.test")
def _auth(workspace: Workspace, _: Json) -> Json:
    return {"url": f"{workspace.url}/", "team_id": TEAM, "user_id": BOT_USER, "bot_id": BOT, "team": "Sandbox"}


@_method("chat.postMessage", "chat:write")
def _post(workspace: Workspace, args: Json) -> Json:
    channel = _joined(workspace, args["channel"])
    message = workspace.add(_message(workspace, channel, args))
    workspace.statuses.pop((channel.id, str(message.thread_ts)), None)
    return {"channel": channel.id, "ts": message.ts}


@_method("chat.postEphemeral", "chat:write")
def _post_ephemeral(workspace: Workspace, args: Json) -> Json:
    channel = _joined(workspace, args["channel"])
    if args["user"] not in channel.members:
        raise SlackError("user_not_in_channel")
    message = _message(workspace, channel, args)
    message.only_for = args["user"]
    return {"message_ts": workspace.add(message).ts}


@_method("chat.update", "chat:write")
def _update(workspace: Workspace, args: Json) -> Json:
    if (channel := workspace.channels.get(args["channel"])) is None:
        raise SlackError("channel_not_found")
    if (message := workspace.messages.get((channel.id, args["ts"]))) is None or message.only_for:
        raise SlackError("message_not_found")
    if channel.archived or message.user != BOT_USER:
        raise SlackError("is_inactive" if channel.archived else "cant_update_message")
    if len(args.get("text", "")) > 4_000:
        raise SlackError("msg_too_long")
    check_message(blocks := args.get("blocks", []))
    had, has = (any(block["type"] == "rich_text" for block in some) for some in (message.blocks, blocks))
    if had and not has:
        raise SlackError("block_mismatch")
    message.text, message.blocks = args.get("text", ""), blocks
    return {"channel": channel.id, "ts": message.ts}


@_method("assistant.threads.setStatus", "chat:write")
def _set_status(workspace: Workspace, args: Json) -> Json:
    workspace.statuses[_joined(workspace, args["channel_id"]).id, args["thread_ts"]] = args["status"]
    return {}


@_method("views.open")
def _open_view(workspace: Workspace, args: Json) -> Json:
    user, issued = workspace.triggers.pop(args["trigger_id"], (None, 0.0))
    if user is None or time.monotonic() - issued > _TRIGGER_LIFE:
        raise SlackError("expired_trigger_id" if user else "invalid_trigger_id")
    return {"view": show_modal(workspace, user, args["view"])}


@_method("views.update")
def _update_view(workspace: Workspace, args: Json) -> Json:
    if not (users := [user for user, view in workspace.modals.items() if view["id"] == args["view_id"]]):
        raise SlackError("not_found")
    return {"view": show_modal(workspace, users[0], args["view"], args["view_id"])}


@_method("views.publish")
def _publish_view(workspace: Workspace, args: Json) -> Json:
    check_view(args["view"])
    workspace.homes[args["user_id"]] = view = args["view"] | {"id": f"V{args['user_id']}"}
    return {"view": view}


@_method("users.info", "users:read")
def _user(workspace: Workspace, args: Json) -> Json:
    if (user := workspace.users.get(args["user"])) is None:
        raise SlackError("user_not_found")
    flags = {"is_restricted": user.guest, "is_bot": user.bot, "deleted": user.deleted}
    return {"user": {"id": user.id, "team_id": user.team, "real_name": user.name, "profile": {}, **flags}}


@_method("usergroups.list", "usergroups:read")
def _groups(workspace: Workspace, _: Json) -> Json:
    return {"usergroups": [{"id": group.id, "handle": group.handle} for group in workspace.groups.values()]}


@_method("usergroups.users.list", "usergroups:read")
def _group_members(workspace: Workspace, args: Json) -> Json:
    if (group := workspace.groups.get(args["usergroup"])) is None:
        raise SlackError("no_such_subteam")
    return {"users": list(group.members)}


@_method("conversations.open", "im:write")
def _open_conversation(workspace: Workspace, args: Json) -> Json:
    return {"channel": {"id": workspace.direct_channel(args["users"]).id}}


@_method("conversations.info", "channels:read", "groups:read")
def _channel_info(workspace: Workspace, args: Json) -> Json:
    channel = _visible(workspace, args["channel"])
    flags = {"is_private": channel.private, "is_ext_shared": channel.shared, "is_archived": channel.archived}
    return {"channel": {"id": channel.id, "name": channel.name, "is_member": BOT_USER in channel.members, **flags}}


@_method("conversations.members", "channels:read", "groups:read")
def _channel_members(workspace: Workspace, args: Json) -> Json:
    return _page("members", sorted(_visible(workspace, args["channel"]).members), args, _MEMBERS_PER_PAGE)


@_method("conversations.history", "channels:history", "groups:history", "im:history")
@_method("conversations.replies", "channels:history", "groups:history", "im:history")
def _history(workspace: Workspace, args: Json) -> Json:
    channel = _joined(workspace, args["channel"])
    if "ts" in args:
        messages = workspace.threads[channel.id, args["ts"]]
    else:
        messages = [one for one in workspace.messages.values() if one.channel == channel.id and not one.thread_ts]
    whole = args.get("include_all_metadata") in ("1", "true")
    recent = [one for one in messages if not one.only_for and float(one.ts) > float(args.get("oldest", 0))]
    return _page("messages", [as_payload(one, whole) for one in recent], args, int(args.get("limit", 100)))


def show_modal(workspace: Workspace, user: str, view: Json, view_id: str | None = None) -> Json:
    check_view(view)
    workspace.modals[user] = view | {"id": view_id or f"V{secrets.token_hex(5)}", "hash": secrets.token_hex(5)}
    return workspace.modals[user]


def as_payload(message: Message, whole_metadata: bool = False) -> Json:
    payload: Json = {"type": "message", "ts": message.ts, "user": message.user, "text": message.text}
    payload |= {"thread_ts": message.thread_ts} if message.thread_ts else {}
    payload |= {"bot_id": BOT, "blocks": message.blocks} if message.user == BOT_USER else {}
    if message.metadata:
        payload["metadata"] = message.metadata if whole_metadata else {"event_type": message.metadata["event_type"]}
    return payload


def _message(workspace: Workspace, channel: Channel, args: Json) -> Message:
    check_message(blocks := args.get("blocks", []))
    if not blocks and not args.get("text"):
        raise SlackError("no_text")
    metadata = args.get("metadata")
    kept = metadata if metadata and "." not in metadata["event_type"] else None
    return Message(channel.id, workspace.new_ts(), BOT_USER, args.get("text", ""), args.get("thread_ts"), blocks, kept)


def _visible(workspace: Workspace, channel_id: str) -> Channel:
    channel = workspace.channels.get(channel_id)
    if channel is None or (channel.private and BOT_USER not in channel.members):
        raise SlackError("channel_not_found")
    return channel


def _joined(workspace: Workspace, target: str) -> Channel:
    channel = workspace.direct_channel(target) if target in workspace.users else _visible(workspace, target)
    if channel.archived or BOT_USER not in channel.members:
        raise SlackError("is_archived" if channel.archived else "not_in_channel")
    return channel


def _page(name: str, items: list[Any], args: Json, size: int) -> Json:
    end = (start := int(args.get("cursor") or 0)) + size
    return {name: items[start:end], "response_metadata": {"next_cursor": str(end) if items[end:] else ""}}
