"""keyseat_fdw: columns whose names differ in case, and columns that come from folders."""

import pytest
from psycopg import errors

import throwaway
from postgres_support import Database


def test_a_name_that_differs_only_in_case_is_found(db):
    columns = {"Id": range(100), "KIND": ["a", "b"] * 50}
    db.foreign("t", "id int, kind text", columns, row_group_size=10)
    db.run("ALTER FOREIGN TABLE t ADD again bigint OPTIONS (column_name 'ID')")
    db.run("CREATE TABLE heap.t AS TABLE t; ANALYZE t")
    query = "SELECT * FROM t WHERE id = 13 AND again > 5"
    assert db.run(query) == [(13, "b", 13)]
    assert db.scan(query)["Row Groups Read"] == 1
    for query in (
        "SELECT * FROM t a JOIN t b ON a.id = b.again AND a.kind <= b.kind WHERE b.id < 50",
        "SELECT kind, sum(id + again), count(*) FROM t WHERE kind <> 'c' GROUP BY kind",
        "SELECT again, kind FROM t ORDER BY id DESC LIMIT 3",
        "SELECT (SELECT max(kind) FROM t WHERE id = x) FROM generate_series(0, 200) x",
    ):
        assert db.compare(query) > 0


def test_an_exact_name_wins_and_two_others_are_ambiguous(db):
    definition = 'ab int, "AB" int, "aB" int, cd int'
    db.foreign("t", definition, {"AB": [1], "ab": [2], "CD": [3], "Cd": [4]})
    assert db.run('SELECT ab, "AB" FROM t') == [(2, 1)]
    with pytest.raises(errors.AmbiguousColumn, match=r'"aB" .* "t" could be "AB" or "ab"'):
        db.run('SELECT "aB" FROM t')
    with pytest.raises(errors.AmbiguousColumn, match=r'(?s)"CD" or "Cd".*column_name'):
        db.run("SELECT cd FROM t")
    db.run("ALTER FOREIGN TABLE t ALTER cd OPTIONS (column_name 'Cd')")
    assert db.value("SELECT cd FROM t") == 4


def test_a_name_is_found_among_columns_that_cannot_be_read_together(db):
    db.write("t/Year=2023/0.parquet", {"Id": [1], "clash": [1]})
    db.write("t/Year=2024/0.parquet", {"Id": [2], "clash": ["a"], "Added": [7]})
    db.declare("t", "id int, year int, added int", db.folder / "t")
    assert db.run("SELECT id FROM t WHERE year = 2024") == [(2,)]
    db.run("ALTER FOREIGN TABLE t OPTIONS (union_by_name 'true')")
    assert db.run("TABLE t") == [(1, 2023, None), (2, 2024, 7)]


def test_a_prepared_query_follows_a_name_whose_case_changes(db):
    db.foreign("t", "id int", {"Id": [1]})
    db.run("PREPARE q AS SELECT sum(id) FROM t a JOIN t b USING (id) WHERE a.id > 0; EXECUTE q")
    db.write("t.parquet", {"ID": [5]})
    assert db.value("EXECUTE q") == 5


def test_other_letters_fold_as_the_database_folds_them(db):
    db.run("CREATE DATABASE folding LOCALE 'C.UTF-8' TEMPLATE template0")
    with db.server.connect("folding") as connection:
        throwaway.add_wrapper(connection)
        other = Database(db.server, connection)
        other.foreign("t", "été int", {"ÉTÉ": [1]})
        assert other.run("TABLE t") == [(1,)]


@pytest.mark.parametrize("ending", ["", "/"])
def test_a_folder_of_partitions_is_imported_as_one_table(db, ending):
    for year in (2023, 2024):
        for month in (1, 2):
            db.write(f"sales/year={year}/month={month}/0.parquet", {"i": [year + month]})
    db.write("sales/_temporary/0.parquet", {"i": [0]})
    db.run(
        "IMPORT FOREIGN SCHEMA x FROM SERVER parquet INTO files "
        f"OPTIONS (path '{db.folder}/sales{ending}')"
    )
    assert db.value("SELECT count(*) FROM pg_foreign_table") == 1
    query = "SELECT * FROM sales WHERE year = 2024 AND month > 1"
    assert db.run(query) == [(2026, 2024, 2)]
    assert db.scan(query)["Rows Skipped by Folder"] == 3


def test_a_folder_with_other_tables_too_is_not_one_table(db):
    for name in ("a=1/0.parquet", "b=1.parquet"):
        db.write(name, {"i": [1]})
    db.import_folder()
    assert db.run('TABLE "a=1" UNION ALL TABLE "b=1"') == [(1,), (1,)]
