"""The examples of batch work, as commands, against DuckDB or a plain computation."""

import csv
import random
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SEVERAL_TASKS = ["-Dmapreduce.job.reduces=3", "-Dmapred.max.split.size=20000"]


@pytest.fixture(autouse=True)
def _in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(example, *arguments):
    command = ["hadoop", "jar", EXAMPLES / example, "-fs", "file:///", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def write_csv(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def output_rows():
    """Return the rows of all part files, in their order."""
    parts = [part.read_text().splitlines(True) for part in sorted(Path("out").glob("part-*"))]
    return [tuple(row) for lines in parts for row in list(csv.reader(lines))[1:]]


def query(sql):
    return duckdb.execute(sql).fetchall()


@pytest.fixture
def clicks():
    rng, start = random.Random(1), datetime(2024, 3, 1)
    pages = [f"/page/{number}" for number in range(150)] + ['/search?q="a, b"', "/two\nlines"]
    rows = [
        (
            f"{rng.randrange(40):03}",
            start + timedelta(minutes=5 * rng.randrange(300)),
            rng.choice(pages[rng.randrange(len(pages)) :]),
        )
        for _ in range(1500)
    ]
    write_csv("clicks.csv", ("user", "time", "page"), rows)
    return "read_csv('clicks.csv', all_varchar = true)"


def test_visits(clicks):
    run("visits.py", *SEVERAL_TASKS, "clicks.csv", "out")

    found = [
        (user, datetime.fromisoformat(start), datetime.fromisoformat(end), int(count))
        for user, start, end, count in output_rows()
    ]
    assert sorted(found) == query(f"""
        WITH clicks AS (SELECT "user", time::TIMESTAMP AS t FROM {clicks}),
        pauses AS (SELECT *, t - lag(t) OVER (PARTITION BY "user" ORDER BY t) AS pause FROM clicks),
        numbered AS (
            SELECT *, count(*) FILTER (pause > INTERVAL 30 MINUTE)
                OVER (PARTITION BY "user" ORDER BY t) AS visit
            FROM pauses)
        SELECT "user", min(t), max(t), count(*) FROM numbered GROUP BY "user", visit ORDER BY ALL
    """)


def test_clicks_by_country(clicks):
    countries = ["Chile", "Korea, Republic of", "Norway"]
    users = [(f"{user:03}", countries[user % 3]) for user in range(5, 50)] + [("999", "Peru")]
    write_csv("users.csv", ("user", "country"), users)

    run("clicks_by_country.py", *SEVERAL_TASKS, "users.csv", "clicks.csv", "out")

    assert sorted(output_rows()) == query(f"""
        SELECT country, count(*)::VARCHAR
        FROM {clicks} JOIN read_csv('users.csv', all_varchar = true) USING ("user")
        GROUP BY country ORDER BY country
    """)


def test_top_pages(clicks):
    run("top_pages.py", *SEVERAL_TASKS, "clicks.csv", "out")

    assert len(list(Path("out").glob("part-*"))) == 3
    assert output_rows() == query(
        f"SELECT page, count(*)::VARCHAR FROM {clicks} GROUP BY page ORDER BY count(*) DESC, page"
    )


def test_pagerank():
    rng, size = np.random.default_rng(1), 60
    sources, targets = rng.integers(0, size - 20, 400), np.arange(400) % size
    Path("links").write_text("".join(f"{s} {t}\n" for s, t in zip(sources, targets, strict=True)))
    shares = np.zeros((size, size))
    np.add.at(shares, (targets, sources), 1 / np.bincount(sources)[sources])

    run("pagerank.py", "links", "out")

    ranks = np.loadtxt("out/part-m-00000")
    exact = np.linalg.solve(np.eye(size) - 0.85 * shares, np.full(size, 0.15))
    assert dict(ranks.tolist()) == pytest.approx(dict(enumerate(exact)), abs=1e-3)


def test_kmeans():
    rng = np.random.default_rng(1)
    points = rng.normal(size=(300, 2)) + rng.choice([(0, 0), (6, 0), (3, 5)], 300)
    write_csv("points.csv", "xy", points.tolist())
    centres = points[:3]
    for _ in range(100):
        nearest = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        centres = np.array([points[nearest == number].mean(axis=0) for number in range(3)])

    printed = run("kmeans.py", "points.csv", "3")

    assert np.loadtxt(printed.splitlines()) == pytest.approx(np.array(sorted(centres.tolist())))
