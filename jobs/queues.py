"""Sayso's side of RQ, and the only file that reaches into it.

Postgres already records what is due, leased and done, so jobs here are only wake-ups: RQ's registries, results
and retries, which cost 18 round trips a job, are left out. `rq info` still shows the queues and the workers.
"""

import json
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import redis
from rq import Queue, SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer

from sayso.jobs.log import log
from sayso.jobs.pool import Pool

JOBS: tuple[Literal["advance"], Literal["resume"]] = ("advance", "resume")
_REST_AFTER_FAILURE = 1.0
_HEARTBEAT = 15.0

# KEYS: the queue, RQ's set of queues. ARGV: whether to skip a job that is already queued, then ids and data.
_ENQUEUE = """
redis.call('SADD', KEYS[2], KEYS[1])
for i = 4, #ARGV, 2 do
    redis.call('HSET', ARGV[2] .. ARGV[i], 'data', ARGV[i + 1], 'origin', ARGV[3], 'status', 'queued')
    redis.call('EXPIRE', ARGV[2] .. ARGV[i], 3600)
    if ARGV[1] == '0' or not redis.call('LPOS', KEYS[1], ARGV[i]) then redis.call('RPUSH', KEYS[1], ARGV[i]) end
end"""
_TASK_ID = re.compile(rb"(run|call)_[0-9a-f]{24}")


def queue_name(job: str) -> str:
    return f"sayso-{job}"


def function_name(job: str) -> str:
    return f"sayso.jobs.{job}.{job}"


class _Line:
    """Sends commands on kept connections, without the client's layers of retries, checks and callbacks."""

    def __init__(self, client: redis.Redis) -> None:
        self._pool, self._idle = client.connection_pool, list[Any]()

    def send(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        """Tries a new connection if a kept one has died. Every command here is safe to repeat."""
        try:
            connection, is_new = self._idle.pop(), False
        except IndexError:
            connection, is_new = self._pool.connection_class(**self._pool.connection_kwargs), True
        try:
            connection.send_packed_command(connection.pack_commands(commands), check_health=False)
            answers = [connection.read_response() for _ in commands]
        except redis.RedisError as error:
            connection.disconnect()
            if is_new or not isinstance(error, redis.ConnectionError):
                raise
            return self.send(commands)
        self._idle.append(connection)
        return answers


class Queues:
    """Without an address, as in a terminal that has only the database's, everything is left to the sweeper."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.redis = redis.Redis.from_url(url or "redis://", socket_timeout=0.5, socket_connect_timeout=0.5)
        self._line = _Line(self.redis)
        self._resting_until = 0.0

    def workers(self) -> int:
        """How many processes have lately said that they take resumes. Raises redis's errors."""
        queue = Queue(queue_name("resume"), connection=self.redis)
        beats = (worker.last_heartbeat for worker in SimpleWorker.all(queue=queue, serializer=JSONSerializer))
        return sum(beat is not None and time.time() - beat.timestamp() < 2 * _HEARTBEAT for beat in beats)

    def enqueue(self, job: str, ids: Sequence[str], *, unless_queued: bool = False) -> None:
        """Never raises: the sweeper enqueues whatever is still due."""
        if not ids or not self.url or time.monotonic() < self._resting_until:
            return
        name = queue_name(job)
        args = [str(int(unless_queued)), Job.redis_job_namespace_prefix, name]
        for task_id in ids:
            args += task_id, json.dumps([function_name(job), None, [task_id], {}])
        try:
            keys = (Queue.redis_queue_namespace_prefix + name, Queue.redis_queues_keys)
            self._line.send([("EVAL", _ENQUEUE, len(keys), *keys, *args)])
        except redis.RedisError as error:
            self._resting_until = time.monotonic() + _REST_AFTER_FAILURE
            log.warning("enqueue.failed", job=job, error=type(error).__name__)


class ThreadedWorker(SimpleWorker):
    """Pops a job whenever its pool has a free thread, so a hundred runs in flight need one Redis connection.

    Only a job's id is read, which is its task's. Nothing that a job names is imported or called, so one planted
    in Redis can do no more than wake a task that Postgres already holds.
    """

    def __init__(self, url: str, job: str, function: Callable[[str], None], pool: Pool) -> None:
        connection = redis.Redis.from_url(url, socket_timeout=5, socket_connect_timeout=2)
        super().__init__(
            [queue_name(job)], connection=connection, serializer=JSONSerializer, prepare_for_work=False, worker_ttl=16
        )
        self.hostname, self.pid = socket.gethostname(), os.getpid()  # RQ would also need Redis to be up for these.
        self._job, self._function, self._pool = job, function, pool
        self._line, self._to_remove = _Line(connection), list[tuple[Any, ...]]()
        self._registered_at = float("-inf")

    def _set_connection(self, connection: Any) -> Any:
        return connection  # RQ would lengthen the socket timeout, and an outage would go unnoticed for as long.

    def serve(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._stay_registered()
                self._dispatch_one(stop)
            except redis.RedisError as error:
                log.warning("dequeue.failed", job=self._job, error=type(error).__name__)
                self._registered_at = float("-inf")
                stop.wait(_REST_AFTER_FAILURE)
        try:
            self.register_death()  # type: ignore[no-untyped-call]
        except redis.RedisError:
            log.warning("worker.not_unregistered")

    def _stay_registered(self) -> None:
        if time.monotonic() - self._registered_at > _HEARTBEAT:
            if not self.connection.hexists(self.key, "birth"):
                self.connection.delete(self.key)
                self.register_birth()  # type: ignore[no-untyped-call]
                self.connection.sadd(Queue.redis_queues_keys, self.queues[0].key)
            self.set_state("idle" if self._pool.free else "busy")
            self.heartbeat()
            self._registered_at = time.monotonic()

    def _dispatch_one(self, stop: threading.Event) -> None:
        """The last job's hash is removed in the same write that waits for the next, off the way to any tool."""
        if not self._pool.reserve(wait=1):
            return
        task_id, key = None, self.queues[0].key
        try:
            *_, popped = self._line.send([*self._to_remove, ("BLPOP", key, 1)])
            self._to_remove = [("DEL", Job.redis_job_namespace_prefix.encode() + popped[1])] if popped else []
            if popped and stop.is_set():
                self._line.send([("LPUSH", key, popped[1])])
            elif popped and _TASK_ID.fullmatch(popped[1]):
                task_id = popped[1].decode()
            elif popped:
                log.warning("job.refused", queue=queue_name(self._job))
        finally:
            if task_id is None:
                self._pool.release()
            else:
                self._pool.run(partial(self._function, task_id))
