"""The tasks of a question, dealt out to ranks.

All searches advance by the same number of steps in a turn, and then the ranks compare notes. So a hard task
hides no easy proof behind it, and the first proof is the same on any number of ranks.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from mpiemu.mpi.world import World
from mpiemu.tools.synthesize.budget import Budget, Exhausted
from mpiemu.tools.synthesize.fault_sets import FaultSets
from mpiemu.tools.synthesize.lines import Line, UsualRule, unusual, used_lines
from mpiemu.tools.synthesize.question import Question, Task
from mpiemu.tools.synthesize.search import Search, Steps
from mpiemu.tools.synthesize.symmetry import Symmetries
from mpiemu.tools.synthesize.witness import Witness

_STEPS_IN_A_TURN = 32


@dataclass
class Standing:
    """How far the search has come, on one rank or on all."""

    tasks: int = 0  # on all ranks, one for each class of symmetric ones
    solved: int = 0
    candidates: int = 0
    most_hops: int = 0  # that a packet takes under the finished rules
    sizes_survived: set[int] = field(default_factory=set)  # by the rules of all those tasks
    # The open searches that have had a turn, by the faults that each has survived.
    under_way: Counter[int | None] = field(default_factory=Counter)
    witness: Witness | None = None
    lacks: str | None = None  # what has run out

    @property
    def faults_survived(self) -> int | None:
        """A rule was found for all sets of up to so many."""
        return _all_up_to(self.sizes_survived)

    @classmethod
    def of_all(cls, ranks: list["Standing"]) -> "Standing":
        return cls(
            max(each.tasks for each in ranks),
            sum(each.solved for each in ranks),
            sum(each.candidates for each in ranks),
            max(each.most_hops for each in ranks),
            set.intersection(*(each.sizes_survived for each in ranks)),
            sum((each.under_way for each in ranks), Counter()),
            min((each.witness for each in ranks if each.witness), default=None),
            next((each.lacks for each in ranks if each.lacks), None),
        )


def _all_up_to(sizes: set[int]) -> int | None:
    first_open = next(size for size in count() if size not in sizes)
    return first_open - 1 if first_open else None


def search_on_ranks(
    question: Question, world: World, budget: Budget
) -> tuple[Standing, dict[Task, list[Line]] | None]:
    """Every rank gets the standing and, if there is one, the rule."""
    share = _Share(question, world, budget)
    while True:
        standing = Standing.of_all(world.all_to_all([share.take_turn()] * world.size))
        if standing.lacks or standing.witness:
            return standing, None
        if standing.solved == standing.tasks:
            parts = world.all_to_all([share.lines] * world.size)
            return standing, dict(sorted(item for part in parts for item in part.items()))


class _Share:
    """One rank's tasks."""

    def __init__(self, question: Question, world: World, budget: Budget) -> None:
        self.lines: dict[Task, list[Line]] = {}
        self._question, self._world, self._budget = question, world, budget
        self._symmetries, self._sets = Symmetries(question, budget), FaultSets(question)
        self._usual = UsualRule(self._sets, budget)
        self._classes: dict[Task, list[Task]] = {}
        self._open: dict[Task, tuple[Search, Steps]] = {}
        self._begun: set[Task] = set()
        self._standing = Standing()

    def take_turn(self) -> Standing:
        standing = self._standing
        try:
            if not self._classes:
                self._deal()
            for task in list(self._open):
                self._advance(task)
        except Exhausted as error:
            standing.lacks = str(error)
        if self._classes:
            survived = [search.sizes_survived for search, _ in self._open.values()]
            standing.sizes_survived = set(self._question.space.sizes).intersection(*survived)
            begun = [search for task, (search, _) in self._open.items() if task in self._begun]
            standing.under_way = Counter(_all_up_to(search.sizes_survived) for search in begun)
        return standing

    def _deal(self) -> None:
        classes = self._symmetries.classes()
        for task in list(classes)[self._world.rank :: self._world.size]:
            self._budget.check()
            search = Search(self._sets, task, self._budget)
            self._open[task] = search, search.survive_all()
        self._classes = classes
        self._standing.tasks, self._standing.candidates = len(classes), len(self._open)

    def _advance(self, task: Task) -> None:
        search, steps = self._open[task]
        standing, before = self._standing, search.candidates
        self._begun.add(task)
        try:
            for _ in range(_STEPS_IN_A_TURN):
                next(steps)
        except StopIteration as end:
            if end.value:
                self._keep_rule(task, search)
            else:
                standing.witness = standing.witness or Witness(task, search.core)
        finally:
            standing.candidates += search.candidates - before

    def _keep_rule(self, task: Task, search: Search) -> None:
        lines, hops = used_lines(search.table, self._budget)
        needed = len(unusual(self._question, task.dest, lines))
        for member in self._classes[task]:
            self._budget.check()
            symmetry = self._symmetries.onto(member)
            exceptions = unusual(self._question, member.dest, [line.mapped(symmetry) for line in lines])
            # A symmetry may break ties in another way, which adds exceptions where none may be needed.
            if len(exceptions) > needed and (usual_hops := self._usual.longest_walk(member)) is not None:
                exceptions, hops = [], max(hops, usual_hops)
            self.lines[member] = exceptions
        del self._open[task]
        self._standing.solved += 1
        self._standing.most_hops = max(self._standing.most_hops, hops)
