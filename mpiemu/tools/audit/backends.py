"""The python backend, changed to watch the handlers or to run them in another arrangement."""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from mpiemu.engine.advice import Advice
from mpiemu.engine.interpreted.backend import PythonBackend
from mpiemu.engine.interpreted.dispatch import Actions, Round
from mpiemu.engine.processors import Processors
from mpiemu.engine.program import HOOKS, Phase, Program
from mpiemu.engine.rows import Rows
from mpiemu.network.faults import Arc
from mpiemu.network.hashing import draw
from mpiemu.network.topology import Ints
from mpiemu.tools.audit.memory import Memory, Writes
from mpiemu.tools.audit.needs import Gauge, measure
from mpiemu.tools.audit.tracer import Tracer

_LOOKS_AT_A_PORT = ("is_up", "neighbor_is_dead", "link_is_dead")


@dataclass
class Sight:
    """The processors that ran, and all that they asked about or sent on."""

    involved: set[int] = field(default_factory=set)
    addresses: set[int] = field(default_factory=set)
    ports: set[Arc] = field(default_factory=set)


class Intercepting(PythonBackend):
    """Every hook goes through `_run_hook`."""

    def __init__(self, program: Program, memory: Memory) -> None:
        super().__init__(program)
        self.memory = memory

    def load(self, processors: Processors, advice: Advice) -> None:
        super().load(processors, advice)
        if len(self.shares) == 1:  # otherwise each processor has its own
            self.memory.add(self.shares[0], "advice", "node.advice")

    def hooks(self, phase: Phase) -> Any:
        return SimpleNamespace(**{hook: partial(self._run_hook, phase, hook) for hook in HOOKS})

    def _run_hook(self, phase: Phase, hook: str, node: Any, *arguments: Any) -> None:
        getattr(phase.handlers, hook)(node, *arguments)


class Watching(Intercepting):
    def __init__(self, program: Program, tracer: Tracer, gauge: Gauge, sight: Sight) -> None:
        super().__init__(program, tracer.memory)
        self.tracer, self.gauge, self.sight = tracer, gauge, sight
        self.was_stopped = False  # by a write to something that the engine keeps read-only

    def handle(self, inbox: Rows, slots: Ints | None, round_: Round) -> Actions:
        try:
            return super().handle(inbox, slots, round_)
        finally:
            self.tracer.look_at_memory()

    def _run_hook(self, phase: Phase, hook: str, node: Any, *arguments: Any) -> None:
        self.sight.involved.add(node.address)
        watched = self._watched(node, phase)
        try:
            with self.tracer.following(node):
                getattr(phase.handlers, hook)(watched, *arguments)
        except (AttributeError, ValueError) as error:
            self._note_refused_write(error)
            raise
        self.tracer.coverage.called.add((phase.name, hook))
        measure(self.gauge.state, node.state, self.program.state)

    def _watched(self, node: Any, phase: Phase) -> Any:
        def member(name: str) -> Any:
            is_private = name.startswith("_") and not name.startswith("__")
            if is_private and (line := self.tracer.own_line(sys._getframe())):
                self.tracer.leaks.note("private", f"node.{name}", line)
            if name in (*_LOOKS_AT_A_PORT, "send", "status"):
                return partial(self._use, node, phase, name)
            return getattr(node, name)

        return _WatchedNode(member, node)

    def _use(self, node: Any, phase: Phase, name: str, *arguments: Any, **keywords: Any) -> Any:
        answer = getattr(node, name)(*arguments, **keywords)
        given = dict(zip(("port", "message"), arguments, strict=False)) | keywords
        if name == "status":
            self.sight.addresses.add(address := int(next(iter(given.values()))))
            self.gauge.view_radius = max(self.gauge.view_radius, node.distance(node.address, address))
            return answer
        self.sight.ports.add((node.address, int(given["port"])))
        if name == "send":
            measure(self.gauge.headers.setdefault(phase.name, Counter()), given["message"], phase.message)
        else:
            self.gauge.view_radius = max(self.gauge.view_radius, 1)
        return answer

    def _note_refused_write(self, error: Exception) -> None:
        text, trace, line = str(error), error.__traceback__, None
        while trace:
            if self.memory.is_own(file := trace.tb_frame.f_code.co_filename):
                line = file, trace.tb_lineno
            trace = trace.tb_next
        if "cannot be set during a run" in text or text.startswith("node.advice."):
            kind, what = "self" if text.startswith("self") else "advice", text.split()[0]
        elif isinstance(error, ValueError) and "read-only" in text:
            kind, what = "self", "an array of self or of node.advice"
        else:
            return
        if line:
            self.tracer.leaks.note(kind, what, line)
            self.was_stopped = True


class _WatchedNode:
    __slots__ = ("_parts",)

    def __init__(self, member: Callable[[str], Any], node: Any) -> None:
        object.__setattr__(self, "_parts", (member, node))

    def __getattr__(self, name: str) -> Any:
        return self._parts[0](name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._parts[0](name)
        setattr(self._parts[1], name, value)


class Reordered(Intercepting):
    """Processors take their turns backwards, or shuffled afresh in each round. Each keeps the order of
    its own events, and what they send is put back in the usual order.
    """

    def __init__(self, program: Program, memory: Memory, shuffles: bool) -> None:
        super().__init__(program, memory)
        self.shuffles = shuffles

    def handle(self, inbox: Rows, slots: Ints | None, round_: Round) -> Actions:
        at = inbox.ints("at")
        turns = draw(draw(1, round_.number), at.view(np.uint64)) if self.shuffles else -at
        order = np.argsort(turns, kind="stable")
        done = super().handle(inbox.take(order), None if slots is None else slots[order], round_)
        senders = self.program.shape.neighbor(done.sent.ints("at"), done.sent.ints("port"))
        sent, timers, endings = (
            np.argsort(owners, kind="stable") for owners in (senders, done.timers["at"], done.endings["at"])
        )
        return Actions(
            sent=replace(done.sent, words=done.sent.words[sent]),
            tickets=done.tickets[sent] if len(done.tickets) else done.tickets,
            timers=replace(done.timers, words=done.timers.words[timers]),
            due=done.due[timers],
            endings=replace(done.endings, words=done.endings.words[endings]),
        )


class Placed(Intercepting):
    """Each block of processors has its own copy of the protocol's memory, as on a rank of its own.
    Only the first, like the driver, has what `advise` wrote.
    """

    def __init__(self, program: Program, memory: Memory, ranks: int) -> None:
        super().__init__(program, memory)
        self.ranks, self._rank = ranks, 0
        self._copies: dict[int, Writes] = {}

    def _run_hook(self, phase: Phase, hook: str, node: Any, *arguments: Any) -> None:
        rank = node.address * self.ranks // self.program.shape.size
        if rank != self._rank:
            self._copies[self._rank] = self.memory.switch_to(self._copies.pop(rank, {}))
            self._rank = rank
        super()._run_hook(phase, hook, node, *arguments)
