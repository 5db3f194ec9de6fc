"""The built-in families of networks, and how their names and sizes are typed."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from mpiemu.errors import InputError, nearest, suggest
from mpiemu.network.dragonfly import Dragonfly
from mpiemu.network.dualcube import DualCube
from mpiemu.network.fattree import FatTree
from mpiemu.network.hyperbus import Hyperbus
from mpiemu.network.hypercube import Hypercube
from mpiemu.network.hyperx import HyperX
from mpiemu.network.mesh import Mesh, torus
from mpiemu.network.topology import Topology


@dataclass(frozen=True)
class Family:
    build: Callable[..., Topology]
    example: str
    summary: str
    numbers: int | None = 1  # how many follow the colon; None for any number


FAMILIES = {
    "hypercube": Family(Hypercube, "hypercube:4", "2^n processors; addresses such as 0110"),
    "dualcube": Family(DualCube, "dualcube:3", "2^(2m+1) processors; addresses such as 0101011 or 0.101.011"),
    "mesh": Family(Mesh, "mesh:8x8", "1 to 12 dimensions; addresses such as (2,3)", None),
    "torus": Family(torus, "torus:4x4x4", "a mesh with wrap links; sides of at least 2", None),
    "hyperbus": Family(Hyperbus, "hyperbus:3", "n·2^(n-1) processors on 2^n buses; addresses such as 0*1"),
    "fattree": Family(FatTree, "fattree:4,3", "k^n nodes such as n5, under switches such as s1.3", 2),
    "dragonfly": Family(
        Dragonfly, "dragonfly:2,4,2", "p,a,h: ah+1 groups of a routers; addresses such as r3.1 and n3.1.0", 3
    ),
    "hyperx": Family(HyperX, "hyperx:4x4x4", "every line fully linked; addresses such as (1,2,3)", None),
}


def _hint(given: str) -> str:
    """The nearest family, with the sizes that were typed."""
    typed = re.fullmatch(r"([a-z_ -]*+)[:(=]? *+([0-9][0-9x×, ]*)\)?", given.strip().lower())
    if typed and (close := nearest(typed[1] or "mesh", FAMILIES)):
        return f"Did you mean {close}:{typed[2]}?"
    examples = (family.example for family in FAMILIES.values())
    return f"{suggest(given, examples)} Your own is written file.py:Name:4."


def build_family(given: str) -> Topology:
    name, _, sizes = given.strip().lower().partition(":")
    family = FAMILIES.get(name.strip())
    if family is None:
        raise InputError(f"Unknown topology {given!r}, and no file has that name. {_hint(given)}")
    numbers = [number.strip() for number in re.split("[x×*,]", sizes)]
    readable = all(re.fullmatch("[0-9]{1,18}", number) for number in numbers)
    if not readable or family.numbers not in (None, len(numbers)):
        raise InputError(f"Cannot read the size in {given!r}. Write it like {family.example}.")
    return family.build(*map(int, numbers))
