"""A rule as the text of a protocol file, which needs nothing of this folder to run.

In the template, a line that ends in `#if feature` is kept only for a rule that has the feature. Whatever a
user has named goes in through `repr` or `_escaped`, and so stays text.
"""

import re
from collections.abc import Iterator, Mapping
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from string import Template

from mpiemu.tools.synthesize.lines import Line
from mpiemu.tools.synthesize.question import Question, Task
from mpiemu.tools.synthesize.table import NO_PORT

CLASS_NAME = "Rule"

_FIRST_LINE = re.compile(r'"""A routing rule for .*, found by mpiemu synthesize\.')
# A parser would not do, as a file with a syntax error is still somebody's work.
_DEFINITION = re.compile(r"^[ \t]*(?:class|def|async +def) +(\w+) *[(:\[]", re.MULTILINE)

# The columns of the table, each with its name in the code, its legend, and the feature that it needs.
_KEY = (
    ("at", "processor", None),
    ("source", "source", "source"),
    ("came_from", "came from", "port"),
    ("bits", "header", "header"),
    ("down", "ports down", None),
    ("dead", "dead processors", "radius"),
)
_CHOICE = (("go_to", "go to", None), ("new_bits", "new header", "header"))


def rule_text(question: Question, rule: Mapping[Task, list[Line]], verify_command: str) -> str:
    shape, space, features = question.shape, question.space, _features(question)
    names = [shape.format_address(address) for address in range(shape.size)]
    neighbors = [
        [names[there] if there >= 0 else None for there in row] for row in question.network.neighbor.tolist()
    ]
    key, choice = (
        {name: legend for name, legend, feature in columns if feature is None or feature in features}
        for columns in (_KEY, _CHOICE)
    )
    sees_addresses = question.radius or question.sees_source
    return _template(features).substitute(
        topology=_escaped(shape.name),
        promise=_escaped(question.describe_promise()),
        view=question.describe_view(),
        verify=_escaped(verify_command),
        node_faults=space.most_nodes,
        link_faults=space.most_links,
        first_fallible=shape.fallible.start,
        listed_processors=sorted(map(int, space.listed.nodes)),
        listed_ports=sorted((int(address), int(port)) for address, port in space.listed.arcs),
        dest=question.dest,
        slack=question.slack,
        radius=question.radius,
        hop_limit=question.longest_walk,
        width=max(shape.degree + (shape.size if sees_addresses else 1), question.headers),
        key_names=", ".join(key),
        key_legend=", ".join(key.values()),
        choice_names=_as_tuple(list(choice)),
        choice_legend=_as_tuple(list(choice.values())),
        other_network=repr(f"This rule is for {shape}, with its names and ports. Synthesize one for yours."),
        barriers=[names[address] for address in question.network.is_barrier.nonzero()[0]],
        neighbors="\n".join(f"    {name!r}: {row!r}," for name, row in zip(names, neighbors, strict=True)),
        table="\n".join(_TableWriter(question, names, neighbors).text(rule)),
    )


def _features(question: Question) -> set[str]:
    shape, listed = question.shape, question.space.listed
    is_special = bool(listed.nodes or listed.arcs or shape.fallible.start or shape.links_fail_one_way)
    has = {
        "port": question.sees_port,
        "source": question.sees_source,
        "radius": question.radius > 0,
        "header": question.header_bits > 0,
        "slack": question.slack is not None,
        "dest": question.dest is not None,
        "switches": shape.switches > 0,
        "barriers": shape.has_barriers,
        "special": is_special,
        "plain": not is_special,
        "one_way": shape.links_fail_one_way,
        "two_way": is_special and not shape.links_fail_one_way,
    }
    return {feature if is_there else f"no_{feature}" for feature, is_there in has.items()}


def holds_own_code(path: Path) -> bool:
    """Whether the file defines a class or a function that `rule_text` did not write."""
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    generated = _DEFINITION.findall(_template_text()) if _FIRST_LINE.match(text) else []
    return any(name not in generated for name in _DEFINITION.findall(text))


def _template_text() -> str:
    return files(__package__).joinpath("rule_template.txt").read_text("utf-8")


def _template(features: set[str]) -> Template:
    tagged = (line.partition("  #if ") for line in _template_text().splitlines())
    return Template("".join(f"{code}\n" for code, _, feature in tagged if not feature or feature in features))


def _escaped(text: str) -> str:
    """For the inside of a docstring."""
    return "".join('\\"' if letter == '"' else repr(letter)[1:-1] for letter in text)


def _as_tuple(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"({', '.join(items)})"


class _TableWriter:
    def __init__(self, question: Question, names: list[str], neighbors: list[list[str | None]]) -> None:
        self._question, self._names, self._neighbors = question, names, neighbors

    def text(self, rule: Mapping[Task, list[Line]]) -> Iterator[str]:
        for dest, tasks in groupby(rule, key=lambda task: task.dest):
            lines = [(line.view.at, task.source, line) for task in tasks for line in rule[task]]
            if not lines:
                yield f"    {self._names[dest]!r}: {{}},"
                continue
            yield f"    {self._names[dest]!r}: {{"
            for _, source, line in sorted(lines):
                yield f"        {self._key(source, line)!r}: {self._choice(line)!r},"
            yield "    },"

    def _key(self, source: int, line: Line) -> tuple[object, ...]:
        question, names = self._question, self._names
        at, up, dead = line.view
        key: list[object] = [names[at]]
        if question.sees_source:
            key.append(names[source])
        if question.sees_port:
            key.append(None if line.port == NO_PORT else self._port(at, line.port))
        if question.header_bits:
            key.append(line.header)
        key.append(tuple(self._port(at, port) for port in question.shape.ports(at) if port not in up))
        if question.radius:
            key.append(tuple(names[address] for address in dead))
        return tuple(key)

    def _choice(self, line: Line) -> object:
        port = self._port(line.view.at, line.choice.port)
        return (port, line.choice.header) if self._question.header_bits else port

    def _port(self, at: int, port: int) -> str | int | None:
        there = self._neighbors[at][port]
        return there if self._neighbors[at].count(there) == 1 else int(port)
