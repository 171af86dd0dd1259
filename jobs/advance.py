"""The advance job's step: one turn of the model, and the commit that stores it with its calls."""

from datetime import timedelta
from functools import partial

from sayso.agent import limits
from sayso.agent.definition import Agent, PerRun
from sayso.agent.dialects import items_text, user_message
from sayso.agent.encoding import storable
from sayso.agent.errors import CallRefused, ContextOverflow, ModelError
from sayso.agent.propose import Turn, propose
from sayso.jobs import delegation, review, transitions
from sayso.jobs.admission import Admission, admit, enter
from sayso.jobs.log import describe, log
from sayso.jobs.shift import Shift
from sayso.jobs.store.records import Run
from sayso.jobs.store.state import RunState
from sayso.jobs.toolbox import offered
from sayso.jobs.transcripts import Transcript

QUEUE_LIFE = timedelta(hours=1)
_QUEUE_RECHECK = timedelta(seconds=30)
_MOST_CRASHES = 5
_MOST_REPEATS = 3
_AGENT_RETRIES = 10


def advance(shift: Shift) -> None:
    run = shift.state.run
    agent = shift.runtime.agents.get(run.agent)
    if shift.state.ended and run.parent_call:
        delegation.report(shift)
    elif shift.state.ended or run.turn_open:
        shift.finish(lambda _: None)
    elif run.status == "queued":
        _leave_queue(shift)
    elif agent is None:
        shift.finish(_wait_for_agent)
    else:
        try:
            if not review.conclude(shift) and not delegation.conclude(shift) and _begin(shift, agent):
                _take_turn(shift, agent)
        except (ModelError, CallRefused) as error:
            log.warning("model.failed", run=run.id, **describe(error))
            _fail(shift, f"I had to stop. {shift.runtime.executor.safe(str(error))}")


def _begin(shift: Shift, agent: Agent) -> bool:
    """Takes the lease and, on the first step, adds the request to the thread. False if that awaits a review."""
    setup = {}
    if shift.state.run.model is None:
        if (prompt := review.prompt(shift, agent)) is None:
            return False
        setup = _setup(shift, agent) | {"input": prompt}

    def begin(state: RunState) -> None:
        run = state.run
        run.attempts += shift.took_over
        run.retry_at = None
        if run.model is None and not state.ended:
            vars(run).update(setup)
            state.transcribe("user", items_text([user_message(run.input)]))

    if setup or not shift.holds_lease:
        shift.keep(begin)
    return True


def _take_turn(shift: Shift, agent: Agent) -> None:
    run = shift.state.run
    if shift.state.ended:
        shift.finish(lambda _: None)
    elif run.attempts > _MOST_CRASHES:
        _fail(shift, "I had to stop, because the workers kept dying on this request.")
    elif run.repeats > _MOST_REPEATS:
        _fail(shift, "I stopped, because the model kept repeating a call that was already turned down.")
    elif run.turn >= agent.max_steps:
        _fail(shift, f"I stopped at the limit of {agent.max_steps} steps. Mention me again to carry on.")
    else:
        turn, transcript = _ask_model(shift, agent, run)
        if len(turn.calls) > limits.CALLS_PER_TURN:
            raise ModelError(f"The model made {len(turn.calls)} calls at once; the limit is {limits.CALLS_PER_TURN}.")
        admissions = [admit(shift, agent, call, is_first=transcript.is_new and not run.memory) for call in turn.calls]
        words = review.reply(shift, agent, turn.text, is_final=not admissions)
        shift.finish(partial(_store_turn, shift, agent, turn, admissions, words))


def _setup(shift: Shift, agent: Agent) -> dict[str, str]:
    """What a run keeps from its start to its end, whatever is deployed meanwhile."""
    run = shift.state.run

    def resolve(name: str, setting: PerRun) -> str:
        try:
            return storable(setting if isinstance(setting, str) else setting(shift.info))
        except Exception as error:  # noqa: BLE001 - a user's function may raise anything
            raise ModelError(f"The agent's `{name}` function failed ({type(error).__name__}: {error}).") from None

    setup = {name: resolve(name, getattr(agent, name)) for name in ("model", "instructions", "denial")}
    if not setup["model"]:
        raise ModelError(f"The agent {agent.name} has no model.")
    return setup | {"api": agent.api or shift.models.default_api, "denial": run.denial or setup["denial"]}


def _ask_model(shift: Shift, agent: Agent, run: Run) -> tuple[Turn, Transcript]:
    settings = {"api": str(run.api), "model": str(run.model), "instructions": run.instructions or ""}
    while True:
        transcript = shift.runtime.transcripts.read(run.thread, settings["api"])
        try:
            tools = offered(agent, run).values()
            return propose(shift.models.send, agent, tools, transcript=transcript.text, **settings), transcript
        except ContextOverflow:
            shift.keep(partial(_trim, *transcript.trim(run)))


def _trim(note: str, skip_to: int, state: RunState) -> None:
    state.transcribe("trim", note, skip_to=skip_to)
    state.record("run.trimmed")


def _store_turn(
    shift: Shift, agent: Agent, turn: Turn, admissions: list[Admission], words: review.Words, state: RunState
) -> None:
    if state.ended:
        return
    run, admissions = state.run, [words.review] if words.review else admissions
    run.turn, run.turn_open, run.attempts, run.bounces = run.turn + 1, bool(admissions), 0, 0
    state.transcribe("model", turn.items, run.api)
    for position, admission in enumerate(admissions):
        enter(state, shift.runtime.keys, agent, admission, position, words.text)
    if words.advice:
        transitions.tell_withheld(state, words.advice)
    elif not admissions:
        ending = "\n\n(The model's reply was cut off.)" if turn.cut_off else ""
        transitions.end_run(state, "finished", (words.text or "The model ended without a reply.") + ending)
    elif not any(call.status == "waiting" for call in state.turn_calls()):
        transitions.show_working(state)


def _fail(shift: Shift, why: str) -> None:
    shift.finish(lambda state: transitions.end_run(state, "failed", why))


def _leave_queue(shift: Shift) -> None:
    """The run ahead wakes this one as it ends. The recheck covers a wake-up that Redis lost."""

    def look(state: RunState) -> None:
        run = state.run
        if run.status != "queued":
            return
        if state.now - run.created_at >= QUEUE_LIFE:
            why = "A queued message lapsed after an hour behind an earlier request. Send it again if it still matters."
            transitions.end_run(state, "cancelled", why)
        elif shift.runtime.store.head_of_thread(run.thread) == run.id:
            run.status, run.retry_at = "running", None
            transitions.show_working(state)
        else:
            run.retry_at = state.now + _QUEUE_RECHECK

    shift.finish(look)


def _wait_for_agent(state: RunState) -> None:
    """During a rolling deploy, another worker may have the agent."""
    state.run.bounces += 1
    state.run.retry_at = state.now + timedelta(seconds=1)
    if state.run.bounces > _AGENT_RETRIES:
        transitions.end_run(state, "failed", f"I had to stop, because no worker has an agent named {state.run.agent}.")
