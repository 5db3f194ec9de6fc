"""Stopping a command just after it has kept some work, and comparing what it gives in the end."""

from contextlib import contextmanager
from unittest.mock import patch

import pytest

from mpiemu.runner.storage import checkpoint, journal


class Stop(BaseException):
    """As a kill does, it passes every handler of the command."""


@contextmanager
def stopping_after(parts):
    """Each part of the work is written at once, and legs grow eightfold whatever the clock says."""
    keep, kept = checkpoint.Keeping.keep, []

    def keep_and_stop(self, stage, *part):
        keep(self, stage, *part)
        kept.append(stage)
        if len(kept) == parts:
            raise Stop

    with (
        patch.object(checkpoint.Keeping, "keep", keep_and_stop),
        patch.object(checkpoint, "_SECONDS_OF_A_LEG", 1e9),
        patch.object(journal, "_SECONDS_BETWEEN_LINES", 0),
    ):
        yield kept


def stopped(command, parts):
    with stopping_after(parts), pytest.raises(Stop):
        command()


def outcome(keys):
    """All of a result that may not depend on the machine, or on having been stopped."""
    keys = keys if isinstance(keys, dict) else keys.to_dict()
    own = {key: keys[key] for key in keys.keys() - {"seconds", "mpi", "ranks", "backend", "resumed"}}
    own["notes"] = [note for note in keys["notes"] if not note.startswith(("This went on", "Part of"))]
    return own | {"rows": [row | {"seconds": 0} for row in keys.get("rows", ())]}
