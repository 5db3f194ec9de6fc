"""What tests ask of a topology that was read from a file."""

import re


def counts(shape):
    return shape.size, shape.switches, shape.links


def links(shape):
    return [(shape.names[cable.a], shape.names[cable.b]) for cable in shape.cables]


def notes(shape, pattern):
    return [note for note in shape.notes if re.search(pattern, note)]
