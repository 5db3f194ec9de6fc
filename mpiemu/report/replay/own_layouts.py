"""The layout that a topology gives for itself, with `draw_at` and `draw_box`."""

from collections import defaultdict

import numpy as np

from mpiemu.errors import InputError, describe_crash
from mpiemu.network.topology import Topology
from mpiemu.report.replay.geometry import Drawing, Points, box_around, clear_links, link_ends

_ROOM = np.array([1.6, 1.1])  # across or down, between two processors
_ASIDE = 0.65  # by which a link clears a processor with a long name


def draw_as_given(shape: Topology) -> Drawing:
    """It is scaled until the two closest processors have room. Links between two boxes are faint."""
    try:
        given = [shape.draw_at(address) for address in range(shape.size)]
        labels = [shape.draw_box(address) for address in range(shape.size)]
    except Exception as error:
        raise InputError(describe_crash(f"Cannot draw {shape}", error)) from None
    places = np.array([_as_point(shape, address, place) for address, place in enumerate(given)])
    places = places / _least_room(shape, places) if shape.size > 1 else places
    members = defaultdict(list)
    for address, label in enumerate(labels):
        if label is not None:
            members[str(label)].append(address)
    links = [
        link._replace(is_faint=None not in (ends := {labels[link.a], labels[link.b]}) and len(ends) > 1)
        for link in clear_links(shape, places, link_ends(shape), _ASIDE)
    ]
    return Drawing(shape, places, links, [box_around(places[own], label) for label, own in members.items()])


def _as_point(shape: Topology, address: int, place: object) -> Points:
    try:
        return np.asarray_chkfinite(place, float).reshape(2)
    except (TypeError, ValueError):
        raise InputError(f"{shape}: draw_at({address}) is {place!r:.40}. Make it give x and y.") from None


def _least_room(shape: Topology, places: Points) -> float:
    from scipy.spatial import KDTree

    cells = places / _ROOM
    gaps, nearest = KDTree(cells).query(cells, 2, p=np.inf)
    if (least := float(gaps[:, 1].min())) <= 1e-4 * np.ptp(cells):
        one, other = sorted(nearest[gaps[:, 1].argmin()].tolist())
        raise InputError(f"{shape}: draw_at puts {one} and {other} in one place. Move them apart.")
    return least
