import shutil

import numpy as np
import pytest

from support import Tank, random, rounds, servers
from support.stage import Stage


@pytest.fixture(autouse=True)
def seed_by_name(request):
    """A test then draws the same numbers alone as in any order of tests."""
    random.bit_generator.state = np.random.PCG64(list(request.node.name.encode())).state


@pytest.fixture
def tank(tmp_path):
    """The command, on an empty store."""
    return Tank(tmp_path / "tank")


@pytest.fixture
def worker(tmp_path):
    """The command, on a second empty store."""
    return Tank(tmp_path / "worker")


@pytest.fixture(scope="session")
def zoo_store(tmp_path_factory):
    """A store of two small models, or under `make test-full` of the default zoo."""
    tank = Tank(tmp_path_factory.mktemp("zoo"))
    tank("gen", *rounds(["bert-tiny", "dlrm-toy"], ["label:default"]))
    return tank.home


@pytest.fixture
def with_zoo(tank, zoo_store):
    """Makes the store of `tank` a copy of that one."""
    shutil.copytree(zoo_store, tank.home)


@pytest.fixture(scope="session")
def nginx(tmp_path_factory):
    with servers.nginx(tmp_path_factory.mktemp("nginx")) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with servers.seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    with servers.registry(tmp_path_factory.mktemp("registry")) as server:
        yield server


@pytest.fixture
def stage(tank, tmp_path):
    """A job on one target, of two models that do as they are told."""
    stage = Stage(tank, tmp_path / "stage")
    stage.add("m_a", "m_b")
    stage.configure()
    return stage
