"""Files that describe a network, or lie beside one that does, but that mpiemu does not read."""

import re
from itertools import islice

from mpiemu.errors import InputError
from mpiemu.formats.text_files import content_lines

_HEAD, _LINES = 100_000, 200  # how much is looked at
_EXPORT = "Export the network as GraphML or as an edge list."
_IN_CODE = "Describe the network in Python (file.py:Name), or list its links."
_LIST = "List the links, two names on a line."
_CONVERT = "Convert it to GraphML with {}."
_FABRIC = "Give the output of ibnetdiscover."

# A pattern that some line matches, what the file then is, and the fix.
_KNOWN = (
    (r".*[\x01-\x08\x0e-\x1a]", "a binary file", "Unpack it, or save it as plain text."),
    (
        r"npus[_-]count:",
        "a network configuration of ASTRA-sim, which gives sizes and no links",
        "Name the network, such as torus:3x5, or give the link list of its ns-3 backend.",
    ),
    (
        r"(?i:nodes) +\d+\s+(?i:tiers) +\d",
        "a fat-tree configuration of htsim, which gives sizes and no links",
        "Name the network, such as fattree:4,2, or list its links.",
    ),
    (
        r"topology *= *\w+;",
        "a configuration of BookSim",
        "Name the network, such as torus:8x8, or give its anynet listing.",
    ),
    (
        r"Unicast lids \[|(?:osm_ucast_mgr_)?dump_ucast_routes:",
        "a dump of forwarding tables",
        f"{_FABRIC} The tables go in --routes, or in --set routes=.",
    ),
    (r"\{ (?:SW|CA)\S* Ports:|START_NODES$", "a listing by ibdiagnet or OpenSM", _FABRIC),
    (r"(?:Switch|Ca)\s+: 0x|CA '.*'$", "a list of InfiniBand devices without their cables", _FABRIC),
    (r"\S+ +(?:max[_-])?slots=\d", "an MPI hostfile, which lists no links", _EXPORT),
    (r"p (?:edges?|col|sp|max|min) +\d+ +\d", "in DIMACS format", 'Keep the lines "e 1 2", without the e.'),
    (r'[\[{ ]*"\w+" *: |<\?xml|<graphml', "JSON or XML below other text", "Remove what stands before it."),
    (r"GPU0\s+X\s", "the table of nvidia-smi topo, which gives paths and no cables", _LIST),
    (r"\S*P\d+ +-\S*> +\w+ +\S", "a topology file of ibdm", _FABRIC),
    (r"Connections +\d+\s+\d+->\d", "traffic for htsim", _LIST),
    (r"% bip\b", "a bipartite graph of KONECT, whose sides both count from 1", "Rename one side's nodes."),
    (r"\d+ +[^\W\d].*\n#\n\d+ +\d", "in Trivial Graph Format", "Keep only the lines below the #."),
    (r"LEDA\.GRAPH", "in LEDA's format", _CONVERT.format("networkx.read_leda")),
    (r">>(?:graph|sparse)6<<", "in graph6 format", _CONVERT.format("networkx.read_graph6 or read_sparse6")),
    (r"(?i:dl)[ ,]+(?i:n) ?=|nodedef>|\(tlp ", "a file of UCINET, GUESS or Tulip", _CONVERT.format("Gephi")),
    (
        r"\?SNDlib native|Topology: \( \d+ Nodes",
        "a file of SNDlib or BRITE",
        _LIST,
    ),
    (r"(?:graph|flowchart) (?:T[DB]|LR|RL|BT);?$", "a Mermaid diagram", _LIST),
    (r"#!/|(?:def|class) \w+[(:]|from [\w.]+ import |import \w+ as ", "a program", _IN_CODE),
)
# Likewise, but most lines have to match. One such line may be a title or an odd name.
_BY_MOST_LINES = (
    (r"[^\s,]+,\+\S+ [^\s,]+,\+\S+ [\d.]+$", "a list of Rocketfuel", "Remove the commas from its names."),
    (r"\d+ *:(?:\s|$)", "an adjacency list", "Write each link on a line of its own, like 0 1."),
    (r"""---$|- |[\w."' -]+:(?:\s|$)""", "YAML, but not Slurm's topology.yaml", _EXPORT),
    (r"\[[\w. \"-]+\]$|(?:export )?[\w.-]+ *=|//", "a file of settings", _EXPORT),
    (
        r"[\[{][^\]}]*,|\[+\d+ +\d|[\[\]{}],?$",
        "a list in the syntax of a program",
        "Remove the brackets: a link is a b.",
    ),
)


def refuse_foreign(text: str) -> None:
    """To be asked once no reader has recognised the file."""
    head = text[:_HEAD]
    found = [row for row in _KNOWN if re.search(rf"^[ \t]*+(?:{row[0]})", head, re.MULTILINE)]
    lines = [line.strip() for _, line in islice(content_lines(head), _LINES)]
    found += [row for row in _BY_MOST_LINES if 2 * sum(bool(re.match(row[0], s)) for s in lines) > len(lines)]
    for _, what, fix in found[:1]:
        raise no_edge_list(what, fix)


def no_edge_list(what: str, fix: str = _EXPORT) -> InputError:
    return InputError(
        f"This is no edge list. It seems to be {what}. {fix} If it is one, give --format edges."
    )
