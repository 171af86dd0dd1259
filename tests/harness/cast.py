"""R asks, A and B approve, X stands by. R is in @sre too, so every test shows that a requester cannot decide."""

from sayso.sandbox.workspace import BOT_USER, Channel, Group, User, Workspace

R, A, B, X, LEAD = "U0R", "U0A", "U0B", "U0X", "U0LEAD"
GUEST, OUTSIDER, OTHER_BOT = "U0GUEST", "U0OUTSIDER", "U0OTHERBOT"
OPS, APPROVALS, PRIVATE, SHARED = "C0OPS", "C0APPROVALS", "C0PRIVATE", "C0SHARED"


def workspace():
    users = [User(user_id, user_id[2:].title()) for user_id in (R, A, B, X, LEAD)]
    users += [User(GUEST, "Guest", guest=True), User(OUTSIDER, "Outsider", team="T0ELSE")]
    users += [User(OTHER_BOT, "Otherbot", bot=True)]
    everyone = {BOT_USER, *(user.id for user in users)}
    groups = [Group("S0SRE", "sre", [R, A, B, GUEST, OUTSIDER, OTHER_BOT]), Group("S0LEADS", "leads", [LEAD])]
    channels = [
        Channel(OPS, "ops", everyone.copy()),
        Channel(APPROVALS, "approvals", everyone.copy()),
        Channel(PRIVATE, "private", {BOT_USER, R, A}, private=True),
        Channel(SHARED, "shared", everyone.copy(), shared=True),
    ]
    return Workspace(users, groups, channels)
