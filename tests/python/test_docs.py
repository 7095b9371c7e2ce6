"""The manual agrees with itself and with the headers."""

import doctest
import re
import runpy
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import keyseat


@pytest.fixture(scope="module")
def pages(repository):
    return {
        path: path.read_text(encoding="utf-8")
        for path in [repository / "README.md", *sorted(repository.glob("docs/*.md"))]
    }


@pytest.fixture(scope="module")
def host_flags(repository, build_folder):
    lib = build_folder / "lib"
    return [f"-I{repository / 'include'}", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lkeyseat"]


def prose(text):
    return re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)


def anchors(text):
    headings = re.findall(r"^#+ (.*)", prose(text), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere(pages):
    broken = []
    for page, text in pages.items():
        for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(text)):
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            if not target.exists() or (anchor and anchor not in anchors(pages[target])):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page(repository, pages):
    readme = pages[repository / "README.md"]
    docs = [page.name for page in pages if page.parent.name == "docs"]
    assert [name for name in docs if f"(docs/{name})" not in readme] == []


def test_the_c_api_page_names_every_exported_function(repository, build_folder, pages):
    library = build_folder / "lib" / "libkeyseat.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    listed = re.findall(r"^\|.*", pages[repository / "docs" / "c-api.md"], flags=re.MULTILINE)
    function = re.compile(r"\bkst_\w+")
    assert set(function.findall(" ".join(listed))) == set(function.findall(symbols))


def test_the_c_api_pages_program_counts_a_join(repository, host_flags, pages, tmp_path):
    page = pages[repository / "docs" / "c-api.md"]
    (tmp_path / "count.c").write_text(re.search(r"```c\n(.*?)```", page, flags=re.DOTALL)[1])
    subprocess.run(["cc", "-Wall", "-Werror", "count.c", *host_flags], cwd=tmp_path, check=True)
    pq.write_table(pa.table({"k": [1, 2, 2]}), tmp_path / "t.parquet")

    def count(column):
        command = ["./a.out", "t.parquet", "t.parquet", column]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert count("k").stdout == "5\n"
    assert '"absent"' in count("absent").stderr


def test_the_embedding_pages_program_binds_and_calls_kernels(
    repository, host_flags, pages, tmp_path
):
    page = pages[repository / "docs" / "embedding.md"]
    (tmp_path / "host.cc").write_text(re.search(r"```cpp\n(#include.*?)```", page, re.DOTALL)[1])
    command = ["c++", "-std=c++20", "-Wall", "-Wextra", "-Werror", "host.cc", *host_flags]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"], text=True) == "50 30 10 "


def test_the_python_pages_session_prints_what_it_shows(repository):
    page, names = repository / "docs" / "python.md", {"keyseat": keyseat, "pyarrow": pa}
    result = doctest.testfile(str(page), module_relative=False, globs=names, encoding="utf-8")
    assert (result.failed, result.attempted) == (0, 4)


def test_the_charts_show_the_current_figures(repository, build_folder, pages):
    overview = runpy.run_path(str(repository / "bench/peers/overview.py"))
    page = pages[repository / "docs" / "benchmarks.md"]
    program = build_folder / "hosts/bench/keyseat-bench"
    charts = {"speed.svg": overview["draw"](page, program)}
    for file, column in overview["POSTGRES_CHARTS"].items():
        charts[file] = overview["draw_postgres"](page, column, program)
    for file, chart in charts.items():
        stored = (repository / "docs" / file).read_text(encoding="utf-8")
        assert stored == chart, "run ./dev bench chart"
