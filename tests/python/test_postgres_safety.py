"""keyseat_fdw: memory, cancellation, failures and privileges; and the throwaway server."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psycopg
import pytest
from psycopg import errors

import throwaway
import tpch
from postgres_support import HELD, assert_nothing_is_held, open_files, while_running

N = 200_000
JOIN = "SELECT a.s, b.s FROM t a JOIN t b USING (k)"


@pytest.fixture
def big(db):
    columns = {"k": np.arange(N) * 7919, "s": [f"row {i}" for i in range(N)]}
    db.foreign("t", "k bigint, s text", columns, row_group_size=50_000, write_page_checksum=True)
    db.run("ANALYZE t")
    return db


def private_kilobytes(db):
    status = Path(f"/proc/{db.connection.info.backend_pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0])


def test_a_cursor_holds_memory_and_files_until_it_is_closed(big):
    big.run(f"BEGIN; SET LOCAL cursor_tuple_fraction = 1; DECLARE c CURSOR FOR {JOIN}; FETCH c")
    assert len(open_files(big)) == 2
    assert big.value(HELD.replace("count(*)", "sum(used_bytes)")) > N * 16
    big.run("CLOSE c")
    assert_nothing_is_held(big)
    big.run(f"SAVEPOINT s; DECLARE c CURSOR FOR {JOIN}; FETCH c; ROLLBACK TO s")
    assert_nothing_is_held(big)
    big.run("DECLARE c CURSOR FOR TABLE t; FETCH c; COMMIT")
    assert len(big.run(f"{JOIN} LIMIT 5")) == 5
    assert_nothing_is_held(big)


def test_too_many_cursors_is_an_error_that_passes(big):
    with pytest.raises(errors.InsufficientResources, match="too many are open"):
        big.run(";".join(f"DECLARE c{i} CURSOR FOR SELECT FROM t; FETCH c{i}" for i in range(400)))
    assert big.value("SELECT count(*) FROM t") == N
    assert_nothing_is_held(big)


def test_every_limit_gives_the_result_or_a_clear_error(big):
    sides = "t a FULL JOIN (SELECT * FROM t WHERE length(s) > 0) b"
    big.run(f"PREPARE q AS SELECT count(a.s) FROM {sides} ON a.k = b.k AND a.s <= b.s")
    peak = big.step("EXECUTE q", "Peak Memory")["Peak Memory"]
    outcomes = []
    for limit in np.geomspace(64, peak, 12):
        big.run(f"SET keyseat_fdw.memory_limit = {int(limit)}")
        try:
            outcomes.append(big.value("EXECUTE q"))
        except errors.OutOfMemory as error:
            outcomes.append("refused" if "keyseat_fdw.memory_limit" in str(error) else error)
        assert_nothing_is_held(big)
    assert (outcomes[0], outcomes[-1]) == ("refused", N)
    assert set(outcomes) == {"refused", N}


def test_a_join_that_needs_too_many_passes_is_left_to_the_server(big):
    assert big.pushed_joins(JOIN) == ["Inner"]
    big.run("SET keyseat_fdw.memory_limit = '64kB'")
    assert big.pushed_joins(JOIN) == []
    big.run("SET keyseat_fdw.memory_limit = '6MB'")
    assert big.value(f"SELECT count(*) FROM ({JOIN} OFFSET 0) j") == N


@pytest.mark.parametrize("condition", ["true", "a.v >= 0", "a.v % 2 < 2"])
def test_the_larger_side_streams_within_a_small_limit(db, condition):
    db.foreign(
        "a",
        "k int, v int",
        {"k": np.arange(N * 5) % 100, "v": np.arange(N * 5)},
        use_dictionary=False,
    )
    db.foreign("b", "k int", {"k": range(100)})
    db.run("SET keyseat_fdw.memory_limit = '4MB'")
    query = f"SELECT sum(a.v) FROM a JOIN b USING (k) WHERE {condition}"
    assert db.pushed_joins(query) == ["Inner"]
    assert db.value(query) == sum(range(N * 5))


def damage(path):
    """Spoils a page of the last row group, so that a scan fails late."""
    data = bytearray(path.read_bytes())
    data[len(data) * 9 // 10] ^= 0xFF
    path.write_bytes(data)


def test_repeated_failures_leak_nothing(big):
    shutil.copy(big.folder / "t.parquet", big.folder / "bad.parquet")
    damage(big.folder / "bad.parquet")
    big.declare("bad", "k bigint, s text", big.folder / "bad.parquet")
    big.declare("wrong", "k date, s int", big.folder / "t.parquet")
    big.declare("missing", "k bigint", big.folder / "missing")
    failures = {
        "SELECT max(b.s) FROM t a JOIN bad b USING (k)": errors.DataCorrupted,
        f"{JOIN} WHERE 1 / (a.k - b.k + length(a.s) - 7) < 9": errors.DivisionByZero,
        f"{JOIN} WHERE b.k / (b.k - 7919 * 20000) < 9": errors.DivisionByZero,
        "SELECT k FROM wrong": errors.DatatypeMismatch,  # in the planner
        "SELECT s FROM wrong": errors.InvalidTextRepresentation,
        "ANALYZE wrong": errors.DatatypeMismatch,
        "SELECT * FROM t JOIN missing USING (k)": errors.IoError,
    }
    big.run(
        """CREATE PROCEDURE swallow(query text) LANGUAGE plpgsql AS $$ BEGIN
             EXECUTE query;
           EXCEPTION WHEN OTHERS THEN NULL; END $$"""
    )

    def fail(times):
        for _ in range(times):
            for query, error in failures.items():
                with pytest.raises(error):
                    big.run(query)
        with big.connection.transaction():
            for query in [*failures] * times:
                big.run("CALL swallow(%s)", [query])
            assert_nothing_is_held(big)

    fail(3)
    before = private_kilobytes(big)
    fail(10)
    # One round that leaked its builds would be some 30 MB; malloc keeps up to about one build.
    assert private_kilobytes(big) - before < 40_000
    assert big.value(f"SELECT count(*) FROM ({JOIN}) j") == N


@pytest.fixture
def endless(db):
    """Queries that would run for hours: on pairs that Keyseat tests, and on pairs returned."""
    db.foreign("hot", "k int, v int", {"k": np.zeros(N * 5, "int32"), "v": np.arange(N * 5)})
    counted = "SELECT count(*) FROM hot a JOIN hot b ON a.k = b.k AND a.v < b.v"
    returned = "SELECT sum(a.v) FROM hot a JOIN hot b USING (k)"
    queries = [counted, returned, f"{returned} WHERE a.v + b.v < 0"]
    assert all(db.pushed_joins(query) for query in queries)
    return queries


def test_a_timeout_or_a_cancel_stops_a_join(db, endless):
    for query in endless:
        with pytest.raises(errors.QueryCanceled, match="statement timeout"):
            db.run(f"SET LOCAL statement_timeout = 200; {query}")
        with while_running(db, "cancel"), pytest.raises(errors.QueryCanceled, match="user request"):
            db.run(query)
        assert_nothing_is_held(db)


@pytest.fixture
def counted(db):
    """A query that spends nearly all its time inside Keyseat."""
    db.foreign("wide", "k bigint", {"k": np.arange(N * 10) * 7919})
    db.run("PREPARE q AS SELECT count(*) FROM wide a JOIN wide b USING (k)")
    assert db.value("EXECUTE q") == N * 10
    return "EXECUTE q"


def test_a_timeout_inside_keyseat_is_the_servers_own_error(db, counted):
    messages = []
    for milliseconds in (2, 5, 10, 20, 30, 45, 60):
        try:
            db.run(f"SET LOCAL statement_timeout = {milliseconds}; {counted}")
        except errors.QueryCanceled as error:
            messages.append(error.diag.message_primary)
        assert_nothing_is_held(db)
    assert set(messages) == {"canceling statement due to statement timeout"}
    assert db.value(counted) == N * 10


def test_harmless_interrupts_do_not_fail_a_query(db, counted):
    db.run("SET client_connection_check_interval = 1")
    assert [db.value(counted) for _ in range(3)] == [N * 10] * 3


def test_a_terminated_backend_ends_cleanly(db, endless):
    pid = db.connection.info.backend_pid
    with while_running(db, "terminate"), pytest.raises(errors.AdminShutdown):
        db.run(endless[0])
    with db.server.connect() as other:
        while other.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [pid]).rowcount:
            time.sleep(0.05)
    assert "terminated by signal" not in db.server.log.read_text(errors="replace")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE FOREIGN TABLE u () SERVER parquet", 'needs the option "path"'),
        ("CREATE FOREIGN TABLE u () SERVER parquet OPTIONS (path 'a.parquet')", "not absolute"),
        ("CREATE FOREIGN TABLE u () SERVER parquet OPTIONS (file '/a')", 'invalid option "file"'),
        ("ALTER FOREIGN TABLE t ALTER i OPTIONS (path '/a')", "invalid option"),
        ("ALTER FOREIGN TABLE t OPTIONS (DROP path)", 'needs the option "path"'),
        ("ALTER SERVER parquet OPTIONS (path '/a')", "invalid option"),
        ("CREATE USER MAPPING FOR PUBLIC SERVER parquet OPTIONS (path '/a')", "invalid option"),
        ("IMPORT FOREIGN SCHEMA public FROM SERVER parquet INTO files", "not absolute"),
        ("LOAD 'keyseat_fdw'; SET keyseat_fdw.plugin_path = 'mine.so'", "absolute paths"),
    ],
)
def test_bad_options(db, statement, message):
    db.foreign("t", "i int", {"i": [1]})
    with pytest.raises(psycopg.Error, match=message):
        db.run(statement)


def test_naming_a_path_is_a_privilege(db):
    path = db.foreign("t", "i int", {"i": [1]})
    db.foreign("hidden", "i int", {"i": [1]})
    db.run(
        "CREATE ROLE clerk; GRANT USAGE ON FOREIGN SERVER parquet TO clerk;"
        "GRANT ALL ON SCHEMA files, heap TO clerk; ALTER FOREIGN TABLE t OWNER TO clerk"
    )
    naming = [
        f"CREATE FOREIGN TABLE u (i int) SERVER parquet OPTIONS (path '{path}')",
        f"ALTER FOREIGN TABLE t OPTIONS (SET path '{db.folder}/hidden.parquet')",
        f"IMPORT FOREIGN SCHEMA x FROM SERVER parquet INTO heap OPTIONS (path '{db.folder}')",
        f'IMPORT FOREIGN SCHEMA "{db.folder}" LIMIT TO (z) FROM SERVER parquet INTO heap',
    ]
    db.run("SET ROLE clerk")
    assert db.run("TABLE t") == [(1,)]
    with pytest.raises(errors.InsufficientPrivilege, match="hidden"):
        db.run("SELECT count(*) FROM t JOIN hidden USING (i)")
    for statement in naming:
        with pytest.raises(errors.InsufficientPrivilege, match="pg_read_server_files"):
            db.run(statement)
    db.run("RESET ROLE; GRANT pg_read_server_files TO clerk; SET ROLE clerk")
    for statement in naming:
        db.run(statement)
    with pytest.raises(errors.InsufficientPrivilege):
        db.run(f"SET keyseat_fdw.plugin_path = '{db.folder}'")


@pytest.fixture
def guarded(db):
    """Opening `lost` is an error that names its file. The role `outsider` has only `mine`."""
    db.declare("lost", "i int, j int", db.folder / "classified.parquet")
    db.foreign("mine", "i int", {"i": [1]})
    db.run(
        """CREATE ROLE outsider; GRANT ALL ON SCHEMA files TO outsider;
           CREATE TABLE parent (i int); ALTER FOREIGN TABLE lost INHERIT parent;
           CREATE TABLE own AS SELECT 1 AS i; GRANT ALL ON mine, own TO outsider;
           CREATE VIEW plain AS TABLE lost;
           CREATE VIEW barrier WITH (security_barrier) AS TABLE plain;
           CREATE VIEW nested AS WITH c AS MATERIALIZED (TABLE lost) SELECT (SELECT i FROM c);
           CREATE VIEW invoker WITH (security_invoker) AS TABLE lost"""
    )
    yield db
    db.run("RESET ROLE; DROP OWNED BY outsider CASCADE; DROP ROLE outsider")


@pytest.mark.parametrize(
    ("query", "too_little", "enough"),
    [
        ("TABLE lost", "SELECT (i) ON lost", "SELECT (j) ON lost"),
        ("SELECT count(*) FROM lost", "INSERT ON lost", "SELECT (j) ON lost"),
        ("SELECT i FROM lost WHERE j = 1", "SELECT (i) ON lost", "SELECT ON lost"),
        ("SELECT count(*) FROM mine JOIN lost USING (i)", "SELECT (j) ON lost", "SELECT ON lost"),
        ("UPDATE own SET i = (SELECT i FROM lost)", "UPDATE ON lost", "SELECT (i) ON lost"),
        ("TABLE mine UNION ALL SELECT i FROM lost", "SELECT ON parent", "SELECT ON lost"),
        ("TABLE parent", "INSERT ON parent", "SELECT ON parent"),
        ("TABLE plain", "SELECT ON lost", "SELECT ON plain"),
        ("SELECT j FROM plain", "SELECT (i) ON plain", "SELECT (j) ON plain"),
        ("TABLE barrier", "SELECT ON plain", "SELECT ON barrier"),
        ("TABLE nested", "SELECT ON lost", "SELECT ON nested"),
        ("TABLE invoker", "SELECT ON invoker", "SELECT ON lost"),
    ],
)
def test_no_file_is_opened_without_the_privilege(guarded, query, too_little, enough):
    for grant, error in ((too_little, errors.InsufficientPrivilege), (enough, errors.IoError)):
        guarded.run(f"RESET ROLE; GRANT {grant} TO outsider; SET ROLE outsider")
        for statement in (query, f"EXPLAIN {query}"):
            with pytest.raises(error):
                guarded.run(statement)


def test_a_view_needs_its_owners_privilege(guarded):
    guarded.run("ALTER VIEW plain OWNER TO outsider")
    with pytest.raises(errors.InsufficientPrivilege, match="lost"):
        guarded.run("TABLE plain")


def test_the_privilege_to_write_opens_no_file(guarded):
    guarded.run("GRANT UPDATE, DELETE ON lost, parent TO outsider; SET ROLE outsider")
    for statement in ("DELETE FROM lost", "UPDATE lost SET i = 1", "DELETE FROM parent"):
        with pytest.raises(errors.FeatureNotSupported, match="foreign table"):
            guarded.run(statement)


def test_analyze_needs_the_privilege_even_for_the_databases_owner(guarded):
    warnings = []
    guarded.connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    with guarded.connection.transaction(force_rollback=True):
        guarded.run("ALTER DATABASE postgres OWNER TO outsider; SET ROLE outsider")
        for table in ("lost", "parent"):
            warnings.clear()
            guarded.run(f"ANALYZE {table}")
            assert any("needs the SELECT privilege" in warning for warning in warnings)
        guarded.run("RESET ROLE; GRANT SELECT (i, j) ON lost TO outsider; SET ROLE outsider")
        with pytest.raises(errors.IoError, match="classified"):
            guarded.run("ANALYZE lost")


def test_a_whole_row_that_only_the_server_needs_has_only_the_selected_columns(guarded):
    guarded.foreign("t", "i int, pin int", {"i": [1], "pin": ["classified"]})
    guarded.run(
        """CREATE TABLE narrow (i int); ALTER FOREIGN TABLE t INHERIT narrow;
           GRANT SELECT (i) ON t, narrow TO outsider; SET ROLE outsider"""
    )
    assert guarded.run("UPDATE own SET i = t.i + 1 FROM t RETURNING own.i") == [(2,)]
    assert guarded.run("SELECT t.i FROM own, t FOR UPDATE OF own") == [(1,)]
    assert guarded.run("SELECT narrow::text FROM narrow") == [("(1)",)]


def test_a_rule_or_a_policy_gets_the_whole_row(guarded):
    guarded.foreign("t", "i int, j int", {"i": [1], "j": [2]})
    guarded.run(
        """CREATE TABLE wide (i int, j int); ALTER FOREIGN TABLE t INHERIT wide;
           ALTER TABLE wide ENABLE ROW LEVEL SECURITY; GRANT SELECT ON wide TO outsider;
           CREATE POLICY p ON wide USING (wide::text = '(1,2)');
           CREATE TABLE log AS SELECT '' AS line;
           CREATE RULE r AS ON DELETE TO wide DO INSTEAD UPDATE log SET line = old::text;
           DELETE FROM wide"""
    )
    assert guarded.value("TABLE log") == "(1,2)"
    guarded.run("SET ROLE outsider")
    assert guarded.value("SELECT count(*) FROM wide") == 1


def test_a_plugin_path_that_is_set_before_loading_needs_a_superuser_too(db):
    db.foreign("t", "i int", {"i": [1]})
    db.run("CREATE ROLE guest LOGIN; GRANT USAGE ON SCHEMA files TO guest; GRANT ALL ON t TO guest")
    with db.server.connect(user="guest") as guest:
        guest.execute(f"SET keyseat_fdw.plugin_path = '{db.folder}/absent.so'")
        assert guest.execute("TABLE files.t").fetchall() == [(1,)]


def test_a_superusers_plugin_serves_joins(big):
    plugins = big.server.folder / "keyseat" / "keyseat-plugins"
    moved = shutil.move(plugins / "cpu_join.so", big.folder)
    try:
        with big.server.connect() as fresh:
            big.connection = fresh
            big.run("SET search_path = files")
            assert big.step(JOIN, "Kernels", "VERBOSE")["Kernels"][0].startswith("reference/")
            big.run(f"SET keyseat_fdw.plugin_path = '{big.folder}/absent.so'")
            with pytest.raises(errors.ConfigFileError, match=r"absent\.so"):
                big.run(JOIN)
            big.run(f"SET keyseat_fdw.plugin_path = '{moved}'")
            assert big.step(JOIN, "Kernels")["Kernels"][0].startswith("cpu_join/")
            # A running scan outlives the registry that it began with.
            big.run("BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH c; RESET keyseat_fdw.plugin_path")
            assert big.step(JOIN, "Kernels", "VERBOSE")["Kernels"][0].startswith("reference/")
            assert fresh.execute("MOVE ALL IN c").rowcount == N - 1
    finally:
        shutil.move(moved, plugins)


def test_the_server_is_private_and_runs_the_installed_files(db):
    server = db.server
    assert db.value("SHOW listen_addresses") == ""
    assert db.value("SHOW unix_socket_directories") == str(server.folder)
    assert server.folder.stat().st_mode & 0o077 == 0
    assert server.folder.stat().st_uid != 0
    assert db.value("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'") == str(
        server.installed("SHAREDIR")
    )
    assert not (server.installed("SHAREDIR") / "extension" / "keyseat_fdw.control").is_symlink()
    module = server.installed("PKGLIBDIR") / "keyseat_fdw.so"
    listing = subprocess.check_output(["nm", "-D", "--defined-only", module], text=True)
    functions = {"keyseat_fdw_handler", "keyseat_fdw_validator"}
    entries = {"_PG_init", "Pg_magic_func", *functions, *(f"pg_finfo_{f}" for f in functions)}
    assert {line.split()[-1] for line in listing.splitlines()} == entries


def test_a_server_that_cannot_start_says_why(postgres_server, build_folder):
    with pytest.raises(throwaway.ServerError, match="no_such_setting"):
        throwaway.running(build_folder, {"no_such_setting": "1"}).__enter__()


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (
            "hosts/postgres/postgres_demo.py",
            ["Kernels: cpu_join/", "Keyseat Group", "60175", "DuckDB agrees"],
        ),
        (
            "bench/peers postgres --repeats=1",
            ["| query 22 at scale 0.01 |", "| rows at scale 0.01 |"],
        ),
    ],
)
def test_the_demo_and_the_benchmark_run_and_clean_up(
    postgres_server, repository, build_folder, tmp_path, program, expected
):
    folders = [build_folder / "hosts/python", "hosts/examples", "hosts/postgres"]
    tpch.query_texts(repository / "build" / "tpch")  # so that they are fetched only once
    (tmp_path / "queries").symlink_to(repository / "build" / "tpch" / "queries")
    flags = ["--scale=0.01", f"--data={tmp_path}", f"--build={build_folder}"]
    output = subprocess.check_output(
        [sys.executable, *program.split(), *flags],
        cwd=repository,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
        text=True,
        umask=0o077,
    )
    for text in expected:
        assert text in output
    assert not Path(output.split("on a socket in ")[1].splitlines()[0]).exists()
