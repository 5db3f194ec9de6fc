"""InfiniBand fabrics with forwarding tables, printed in each tool's form, and a plain walk of the tables."""

import random
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

import networkx as nx

EXAMPLES = Path(__file__).parents[1] / "examples" / "fabrics"
RING, TREE = str(EXAMPLES / "ring.ibnetdiscover"), str(EXAMPLES / "tree.ibnetdiscover")
RING_TABLES = {"routes": str(EXAMPLES / "ring-minhop.routes")}
TREE_TABLES = {"routes": str(EXAMPLES / "tree.routes")}
FORMS = ("ibroute", "ibroute -n", "ibroute -a", "dump_fts", "opensm-lfts.dump", "opensm.fdbs")


@dataclass
class Subnet:
    """Switches are s0, s1, ... and hosts h0, h1, ... A host's port GUID is its node GUID plus the port."""

    far: dict = field(default_factory=dict)  # the other end, by name and port
    lids: dict = field(default_factory=dict)  # the first, by name and port; a switch's port is 0
    tables: dict = field(default_factory=dict)  # by switch and LID, the port
    lmc: int = 0

    @property
    def hosts(self):
        return sorted({name for name, port in self.lids if port})

    def connect(self, a, b):
        self.far[a], self.far[b] = b, a

    def guid(self, name, port=0):
        return f"{0xABC00000 + 0x10000 * (name[0] == 's') + 16 * int(name[1:]) + port:016x}"

    def owners(self):
        """By LID: the name, the port, and which of its LIDs it is."""
        return {
            lid + path: (name, port, path)
            for (name, port), lid in self.lids.items()
            for path in range(2**self.lmc if port else 1)
        }

    def route(self, draw):
        """By shortest paths, with ties broken at random."""
        graph = nx.Graph((a[0], b[0]) for a, b in self.far.items() if a[0][0] == b[0][0] == "s")
        for lid, (name, port, _) in sorted(self.owners().items()):
            last, out = self.far[name, port] if port else (name, 0)
            hops = nx.shortest_path_length(graph, last)
            for switch in graph:
                ways = [
                    number
                    for (here, number), (there, _) in self.far.items()
                    if here == switch and there in hops and hops[there] < hops[switch]
                ]
                self.tables.setdefault(switch, {})[lid] = draw.choice(ways) if ways else out

    def walk(self, source, dest):
        """The ends of the cables that a packet leaves by, and whether it arrives."""
        left, lid = [(source, 1)], self.lids[dest, 1]
        while left[-1] in self.far and left[-1] not in left[:-1]:
            at = self.far[left[-1]][0]
            if at not in self.tables:
                return left, at == dest
            left.append((at, self.tables[at].get(lid)))
        return left, False

    def walks(self):
        return {pair: self.walk(*pair) for pair in permutations(self.hosts, 2)}

    def topology(self):
        lines = []
        for name in [*self.tables, *self.hosts]:
            if name in self.tables:
                own = f'"{name}" base port 0 lid {self.lids[name, 0]} lmc 0'
                lines += [f"switchguid=0x{self.guid(name)}({self.guid(name)})"]
                lines += [f'Switch\t36 "S-{self.guid(name)}"\t\t# {own}']
            else:
                lines += [f'Ca\t2 "H-{self.guid(name)}"\t\t# "{name}"']
            for (here, port), (there, back) in sorted(self.far.items()):
                far = f'"{there[0].upper()}-{self.guid(there)}"[{back}]'
                if here == name and name in self.tables:
                    lines += [f'[{port}]\t{far}\t\t# "{there}" 4xQDR']
                elif here == name:
                    own = f"lid {self.lids[name, port]} lmc {self.lmc}"
                    lines += [f'[{port}]({self.guid(name, port)}) \t{far}\t\t# {own} "{there}" 4xQDR']
        return "\n".join(lines) + "\n"

    def port_list(self):
        def end(name, port):
            own = 0 if name in self.tables else port
            return f"{'CA' if own else 'SW'} {self.lids[name, own]:5} {port:2} 0x{self.guid(name, own)}"

        return "".join(f"{end(*a)} 4x QDR - {end(*b)} ( '{a[0]}' - '{b[0]}' )\n" for a, b in self.far.items())

    def dump(self, form="ibroute", switches=None):
        return "".join(
            f"{line}\n" for switch in switches or self.tables for line in self._table(switch, form)
        )

    def _table(self, switch, form):
        table, owners, guid = self.tables[switch], self.owners(), f"0x{self.guid(switch)}"
        top, own = max(owners), f"Lid {self.lids[switch, 0]}"

        def described(lid):
            name, port, path = owners[lid]
            if path and form != "opensm-lfts.dump":
                return f"path #{path + 1} out of {2**self.lmc}: portguid 0x{self.guid(name, port)}"
            return f"{'Channel Adapter' if port else 'Switch'} portguid 0x{self.guid(name, port)}: '{name}'"

        if form == "opensm.fdbs":
            yield f"dump_ucast_routes: Switch {guid}\nLID    : Port : Hops : Optimal"
            for lid in range(1, top + 1):
                yield f"0x{lid:04X} : " + (
                    f"{table[lid]:03}  : 02   : yes" if lid in table else "UNREACHABLE"
                )
        elif form == "opensm-lfts.dump":
            yield f"Unicast lids [0-{top}] of switch {own} guid {guid} ('{switch}'):"
            yield from (f"0x{lid:04x} {table[lid]:03} # {described(lid)}" for lid in sorted(table))
            yield f"{top} lids dumped"
        else:
            way = "DR path slid 0; dlid 0; 0,1,7" if form == "dump_fts" else own
            yield f"Unicast lids [0x0-{top:#x}] of switch {way} guid {guid} ({switch}):"
            yield "  Lid  Out   Destination\n       Port     Info "
            lids = range(top + 1) if form == "ibroute -a" else sorted(table)
            for lid in lids:
                info = described(lid) if lid in table else "illegal port"
                yield f"0x{lid:04x} {table.get(lid, 255):03} " + (
                    "" if form == "ibroute -n" else f": ({info})"
                )
            yield f"{len(lids)} {'' if form == 'ibroute -a' else 'valid '}lids dumped "


def random_subnet(seed, switches=4, hosts=5, lmc=0, two_ports=False):
    """A ring with two more cables. Ports and LIDs are drawn, so that neither follows from an order."""
    draw, subnet = random.Random(seed), Subnet(lmc=lmc)
    names = [f"s{number}" for number in range(switches)]
    free = {name: draw.sample(range(1, 37), 36) for name in names}
    for pair in [*zip(names, names[1:] + names[:1], strict=True), draw.sample(names, 2), names[:2]]:
        subnet.connect(*((name, free[name].pop()) for name in pair))
    ports = [(f"h{number}", 1) for number in range(hosts)] + [("h0", 2)] * two_ports
    for number, port in enumerate(ports):
        subnet.connect(port, (switch := names[number % switches], free[switch].pop()))
    ports += [(name, 0) for name in names]
    blocks = draw.sample(range(1, 2 * len(ports)), len(ports))
    subnet.lids = {port: block * 2**lmc for port, block in zip(ports, blocks, strict=True)}
    subnet.route(draw)
    return subnet
