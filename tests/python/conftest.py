"""Fixtures for the Python tests. Run them with PYTHONPATH=build/hosts/python."""

import importlib
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

pytest.register_assert_rewrite("postgres_support")


@pytest.fixture(scope="session")
def repository():
    return ROOT


@pytest.fixture(scope="session")
def build_folder():
    """$KEYSEAT_BUILD, by default build/."""
    return ROOT / os.environ.get("KEYSEAT_BUILD", "build")


@pytest.fixture(scope="session")
def keyseat_command(build_folder):
    command = build_folder / "hosts" / "cli" / "keyseat"
    assert command.is_file(), f"{command} has not been built"
    return command


@pytest.fixture(scope="session")
def emulated_plugins(build_folder):
    """The folder of GPU plugins that are built against the emulator."""
    folder = build_folder / "tests" / "emulator" / "plugins"
    if not folder.is_dir():
        pytest.skip("the emulator needs GCC on x86-64")
    return folder


@pytest.fixture(scope="session")
def shared_data():
    """The folder of sample Parquet files beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"there are no sample files at {folder}")
    return folder


@pytest.fixture(scope="session")
def postgres_server(build_folder):
    if not (build_folder / "hosts" / "postgres" / "pg_config.txt").is_file():
        pytest.skip("the build was set up without -Dpostgres=enabled")
    settings = {"jit": "off", "autovacuum": "off", "timezone": "UTC"}
    with importlib.import_module("throwaway").running(build_folder, settings) as server:
        with server.connect() as connection:
            importlib.import_module("postgres_support").add_collations(connection)
        yield server
        before, crash, _ = server.log.read_text(errors="replace").partition("terminated by signal")
        if crash:
            pytest.fail(f"a server process crashed:\n{before[-10_000:]}")


@pytest.fixture
def db(postgres_server):
    """An empty database in that server, with keyseat_fdw."""
    with importlib.import_module("postgres_support").database(postgres_server) as database:
        yield database


def pytest_collection_modifyitems(items):
    """A process keeps the first GPU plugins that it loads, and other tests expect the real ones."""
    if all(item.path.name.startswith("test_cuda_") for item in items):
        return
    alone = pytest.mark.skip(reason="needs a run of its own: pytest tests/python/test_cuda_*.py")
    for item in items:
        if "cuda" in item.fixturenames:
            item.add_marker(alone)


@pytest.fixture(scope="session")
def cuda(request):
    """Makes device="cuda" work, and gives the flags that do the same for the command.

    The plugins are the emulated ones, or with KEYSEAT_TEST_GPU=1 the real ones.
    """
    if os.environ.get("KEYSEAT_TEST_GPU") == "1":
        return ["--device", "cuda"]
    folder = request.getfixturevalue("emulated_plugins")
    importlib.import_module("keyseat").load_plugin(folder)
    return ["--device", "cuda", "--plugin-path", str(folder)]
