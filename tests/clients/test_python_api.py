import csv
import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import PurePosixPath

import pytest

import minidoop


def test_the_standard_library_takes_our_files(workdir):
    with minidoop.connect() as fs:
        home = PurePosixPath(workdir)
        with fs.open(home / "rows.csv", "w", newline="") as file:
            csv.writer(file).writerow(["a", "b\nc"])
        with fs.open(home / "rows.csv", "a", newline="") as file:
            csv.writer(file).writerow(["d", "e"])
        with fs.open(home / "rows.csv", newline="") as file:
            assert list(csv.reader(file)) == [["a", "b\nc"], ["d", "e"]]

        with fs.open(home / "z.zip", "wb") as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr("inner", "text")
        with fs.open(home / "z.zip", "rb") as file:
            assert zipfile.ZipFile(file).read("inner") == b"text"

        with fs.open(home / "j.gz", "wb") as file, gzip.open(file, "wt") as text:
            json.dump({"k": 1}, text)
        with fs.open(home / "j.gz", "rb") as file, gzip.open(file) as text:
            assert json.load(text) == {"k": 1}


def test_walk_is_that_of_os(workdir):
    fs = minidoop.connect()
    fs.write_many([(f"{workdir}/{name}", b"") for name in ("f", "kept/g", "skipped/h")])
    seen = []
    for directory, subdirectories, files in fs.walk(workdir):
        seen.append((directory, files))
        subdirectories[:] = [name for name in subdirectories if name != "skipped"]
    assert seen == [(workdir, ["f"]), (f"{workdir}/kept", ["g"])]


@pytest.mark.parametrize("minidoop_cluster", [{"datanodes": 1}], indirect=True)
def test_the_fixture_becomes_the_default_cluster(minidoop_cluster):
    minidoop.connect().write_bytes("/f", b"data")
    assert minidoop_cluster.fs.locate("/f").blocks[0].nodes == ("dn1",)


def test_the_plugin_loads_nothing_else():
    program = (
        "import sys, pytest; before = set(sys.modules); "
        "import minidoop.integrations.pytest_plugin; print(*sorted(set(sys.modules) - before))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert loaded == ["minidoop", "minidoop.integrations", "minidoop.integrations.pytest_plugin"]


def test_a_cluster_starts_beside_modules_named_as_ours(tmp_path, monkeypatch):
    for name in "shell", "webui":
        (tmp_path / f"{name}.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    program = (
        "import minidoop\nwith minidoop.LocalCluster(datanodes=1) as c: print(c.fs.isdir('/'))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True\n"
