import pytest

from mpiemu.formats.topologies import load_topology


@pytest.fixture
def load(tmp_path):
    def load_text(text, format=None):
        (tmp_path / "network").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_topology(tmp_path / "network", format=format)

    return load_text
