"""A PostgreSQL server with keyseat_fdw, which lives in a temporary folder and listens only there.

PostgreSQL finds extensions in its own folders, and it finds those relative to its program. So the
module is installed into a copy of that layout, and nothing is written to the system's.

The server is the one whose pg_config the module was built with. $KEYSEAT_POSTGRES_BUILD may name
another build to take the module from, such as one with -Dpostgres_only=true.
"""

import contextlib
import os
import pwd
import re
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import psycopg

SUPERUSER = "keyseat"
PORT = 5432  # only a part of the socket's name
LONGEST_TEMPORARY_PATH = 60  # a socket's whole path has at most 107 bytes
PATIENCE_SECONDS = 120
CONDA_PADDING = 64  # less than conda leaves after a path, and more than a linker does


class ServerError(Exception):
    pass


def _account() -> dict[str, Any]:
    """Popen's arguments for who runs the server, which refuses to be root."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _temporary_root() -> Path:
    usual = Path(tempfile.gettempdir()).resolve()
    is_open = all(folder.stat().st_mode & stat.S_IXOTH for folder in (usual, *usual.parents))
    fits = len(os.fsencode(usual)) <= LONGEST_TEMPORARY_PATH and "," not in str(usual)
    return usual if fits and (is_open or not _account()) else Path("/tmp")


def _link_missing(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        if not (target / entry.name).exists():
            (target / entry.name).symlink_to(entry)


def _run(*command: str | Path, **options: Any) -> None:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise ServerError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")


def _sanitizer_environment(module: Path) -> dict[str, str]:
    """What the server needs to load a module that was built with GCC's AddressSanitizer."""
    listing = subprocess.run(["ldd", module], capture_output=True, text=True).stdout
    # The sanitizer must come first, and find __cxa_throw.
    preloaded = re.findall(r"=> (\S+/libasan\.so\S*)", listing)
    if not preloaded:
        return {}
    return {
        "LD_PRELOAD": f"{preloaded[0]} libstdc++.so.6",
        # The server frees nothing at exit, and measures its stack by the addresses of variables.
        "ASAN_OPTIONS": "abort_on_error=1:allocator_may_return_null=1:detect_leaks=0:"
        "detect_stack_use_after_return=0",
        "UBSAN_OPTIONS": "abort_on_error=1:halt_on_error=1:print_stacktrace=1",
    }


class Server:
    """Made by `running`. All that the server reads must be below `folder`."""

    def __init__(self, folder: Path, build: Path) -> None:
        self.folder = folder
        self.log = folder / "server.log"
        self._build = build
        self._module_build = Path(os.environ.get("KEYSEAT_POSTGRES_BUILD", build)).resolve()
        module_folder = self._module_build / "hosts" / "postgres"
        description = module_folder / "pg_config.txt"
        if not description.is_file():
            raise ServerError(f"{self._module_build} was set up without -Dpostgres=enabled")
        lines = (line.partition(" = ") for line in description.read_text().splitlines())
        self._system = {name: Path(value) for name, _, value in lines}
        self._environment = {"LD_LIBRARY_PATH": str(folder / "keyseat"), "LC_ALL": "C"}
        self._sanitizer = _sanitizer_environment(module_folder / "keyseat_fdw.so")
        self.is_sanitized = bool(self._sanitizer)

    def connect(self, database: str = "postgres", user: str = SUPERUSER) -> psycopg.Connection[Any]:
        return psycopg.connect(
            host=str(self.folder),
            port=PORT,
            dbname=database,
            user=user,
            client_encoding="UTF8",
            autocommit=True,
            prepare_threshold=None,
        )

    def share(self, *paths: Path) -> None:
        """Lets the server's user read these files and folders, whatever the umask."""
        for top in paths:
            for path in (top, *top.rglob("*")):
                if not path.is_symlink():
                    is_searched = path.is_dir() or os.access(path, os.X_OK)
                    path.chmod(0o755 if is_searched else 0o644)

    def copy_in(self, source: Path) -> Path:
        """A copy of a folder, which the server can read even where the original is private."""
        copy = self.folder / "files" / source.name
        shutil.copytree(source, copy)
        self.share(copy.parent)
        return copy

    def installed(self, name: str) -> Path:
        """The copy of a folder that pg_config names, such as SHAREDIR."""
        return self.folder / "root" / self._system[name].relative_to("/")

    def _copy_program(self) -> None:
        """It would follow a link back to the system's folders."""
        self.installed("BINDIR").mkdir(parents=True)
        copy = Path(shutil.copy(self._system["BINDIR"] / "postgres", self.installed("BINDIR")))
        # A conda server does not look relative to itself. Conda writes its folders into the
        # program, padded with zeros, so the copy is moved in the same way.
        program = copy.read_bytes()
        for name in ("PKGLIBDIR", "SHAREDIR"):
            moved = os.fsencode(self.installed(name)) + bytes(CONDA_PADDING)
            program = program.replace(
                os.fsencode(self._system[name]).ljust(len(moved), b"\0"), moved
            )
        copy.write_bytes(program)

    def _install(self) -> None:
        meson = [sys.executable, "-m", "mesonbuild.mesonmain"]
        options = ["--no-rebuild", "--tags=postgres", f"--destdir={self.folder / 'root'}"]
        _run(*meson, "install", "-C", self._module_build, *options)
        for name in ("PKGLIBDIR", "SHAREDIR"):
            _link_missing(self._system[name], self.installed(name))
        _link_missing(
            self._system["SHAREDIR"] / "extension", self.installed("SHAREDIR") / "extension"
        )
        self._copy_program()

        plugins = self.folder / "keyseat" / "keyseat-plugins"
        plugins.mkdir(parents=True)
        shutil.copy(self._build / "lib" / "libkeyseat.so.2", plugins.parent)
        for plugin in (self._build / "plugins").glob("*.so"):
            if not plugin.name.startswith("cuda_"):
                shutil.copy(plugin, plugins)
        self.share(self.folder / "root", plugins.parent)

    def _start(self, settings: Mapping[str, str]) -> subprocess.Popen[Any]:
        options = {"cwd": self.folder, "env": self._environment, **_account()}
        if "user" in options:
            os.chown(self.folder, options["user"], options["group"])
        data = f"--pgdata={self.folder / 'data'}"
        # Trust is safe: the socket's folder admits only the server's user.
        choices = [f"--username={SUPERUSER}", "--auth-local=trust", "--auth-host=reject"]
        choices += ["--encoding=UTF8", "--locale=C", "--no-sync"]
        _run(self._system["BINDIR"] / "initdb", data, *choices, **options)
        private = {"listen_addresses": "", "unix_socket_directories": self.folder, "port": PORT}
        flags = [f"--{name}={value}" for name, value in {**settings, **private}.items()]
        program = self.installed("BINDIR") / "postgres"
        options["env"] = self._environment | self._sanitizer
        with self.log.open("wb") as log:
            command = [str(program), "-D", str(self.folder / "data"), "--fsync=off", *flags]
            return subprocess.Popen(command, stdout=log, stderr=log, **options)

    def _wait_for(self, process: subprocess.Popen[Any]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(psycopg.OperationalError), self.connect():
                return
            time.sleep(0.05)
        raise ServerError(f"the server did not start:\n{self.log.read_text(errors='replace')}")


def _stop(process: subprocess.Popen[Any]) -> None:
    process.send_signal(signal.SIGQUIT)  # at once, as there is nothing to save
    process.wait()


def add_wrapper(connection: psycopg.Connection[Any]) -> None:
    """Gives the connection's database the extension, and a server of it named `parquet`."""
    connection.execute("CREATE EXTENSION keyseat_fdw")
    connection.execute("CREATE SERVER parquet FOREIGN DATA WRAPPER keyseat_fdw")


@contextlib.contextmanager
def running(build: Path, settings: Mapping[str, str] | None = None) -> Iterator[Server]:
    """Starts a server with the module that is in `build`; afterwards stops and removes it."""
    # PGHOSTADDR or PGSERVICE would send the client to some other server.
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    with contextlib.ExitStack() as cleanup:
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        cleanup.callback(signal.signal, signal.SIGTERM, previous)
        scratch = tempfile.TemporaryDirectory(prefix="keyseat-pg-", dir=_temporary_root())
        server = Server(Path(cleanup.enter_context(scratch)), build.resolve())
        server._install()
        process = server._start(settings or {})
        cleanup.callback(_stop, process)
        server._wait_for(process)
        with server.connect() as connection:
            add_wrapper(connection)
        yield server
