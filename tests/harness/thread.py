"""One request in Slack, and everything that follows from it."""

import re

from sayso.sandbox.model import Move, Use
from sayso.sandbox.workspace import BOT_USER, buttons
from tests.harness import ledger
from tests.harness.waiting import until

FINAL_WORDS = "That is all."


def use(tool, /, **args):
    return Use(tool, args)


def call_id(card):
    return re.findall(r"call_[0-9a-f]{24}", card.words)[-1]


def digest(card):
    return next(iter(buttons(card.blocks).values()))["value"].split(":")[1]


def shows(card, words):
    until(lambda: words in card.words)
    return card


class Plan:
    """The model's moves for one request. Each is a Use, a list of them, a Move, or a function that gives one."""

    def __init__(self, moves):
        self.moves, self.seen = moves, []

    def __call__(self, conversation):
        self.seen.append(conversation)
        turn = len(conversation.results)
        move = self.moves[turn] if turn < len(self.moves) else Move(FINAL_WORDS)
        move = move(conversation) if callable(move) else move
        return move if isinstance(move, Move) else Move(uses=(move,) if isinstance(move, Use) else tuple(move))


class Thread:
    def __init__(self, stack, message, plan):
        self.stack, self.message, self.plan = stack, message, plan
        self.channel, self.ts = message.channel, message.thread_ts or message.ts

    @property
    def posts(self):
        """What the bot has said in the thread since the request."""
        thread = self.stack.workspace.threads[self.channel, self.ts].copy()
        return [one for one in thread[thread.index(self.message) :] if one.user == BOT_USER]

    @property
    def cards(self):
        return [one for one in self.posts if is_card(one)]

    def card(self, number=0):
        return until(lambda: self.cards[number:])[0]

    def says(self, words, to=None):
        return until(lambda: [one for one in self.posts if words in one.words and one.only_for == to])[0]

    def finish(self):
        """Waits for the model's last words and for the outbox, and gives the last results that the model got."""
        self.says(FINAL_WORDS)
        self.settle()
        return self.told

    def settle(self):
        until(lambda: not self.stack.sql("SELECT 1 FROM sayso_outbox WHERE run_id = %s", self.run_id))

    @property
    def told(self):
        results = self.plan.seen[-1].results
        return results[-1] if results else []

    @property
    def entries(self):
        return [entry for entry in ledger.entries(self.stack.folder) if entry["thread"] == self.ts]

    @property
    def ran(self):
        return [Use(entry["tool"], entry["args"]) for entry in self.entries]

    @property
    def run_id(self):
        key = f"{self.channel}:{self.message.ts}"
        return until(lambda: self.stack.sql("SELECT id FROM sayso_runs WHERE key = %s", key))[0][0]

    @property
    def status(self):
        return self.stack.sql("SELECT status FROM sayso_runs WHERE id = %s", self.run_id)[0][0]

    def events(self, kind):
        query = "SELECT actor FROM sayso_events WHERE run_id = %s AND kind = %s ORDER BY number"
        return [row[0] for row in self.stack.sql(query, self.run_id, kind)]


def is_card(message):
    return bool(message.blocks) and message.blocks[0]["type"] == "header" and not message.only_for
