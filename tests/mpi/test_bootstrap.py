"""The set-up of a checkout's environment."""

import errno
import fcntl
import os
import runpy
from pathlib import Path

import pytest

Environment = runpy.run_path(str(Path(__file__).parents[2] / "launch" / "bootstrap.py"))["Environment"]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_set_up_all_the_same(tmp_path, monkeypatch, capsys, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    steps = []
    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(Environment, "_create", lambda *_: steps.append("create"))
    monkeypatch.setattr(Environment, "_install", lambda *_: steps.append("install"))
    Environment(tmp_path / ".venv").provide([])
    assert steps == ["create", "install"]
    assert f"no locks ({os.strerror(code)})" in capsys.readouterr().err
