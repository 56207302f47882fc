import pytest

from support import Tank


@pytest.fixture
def tank(tmp_path):
    """The command, on an empty store."""
    return Tank(tmp_path / "tank")
