"""What the pages point out about a job or a file, and where their links lead."""

import json
import re
import shlex
import subprocess
import time

import pytest

from mapreduce import Job, history
from minidoop.client.namenode import NamenodeClient
from tests.waiting import eventually
from tests.web.conftest import MARKUP, client, text_of, url_in_log


def attempt_of(fs, job_id):
    record = fs.read_bytes(f"{history.history_directory(fs.conf)}/{job_id}/{history.JOB_FILE}")
    return json.loads(record)["attempts"][0]


def test_a_job_names_the_tasks_given_up_and_the_records_skipped(owner, fs, workdir, capsys):
    fs.write_bytes(f"{workdir}/in/numbers", f"1\n{MARKUP}\n".encode())
    fs.write_bytes(f"{workdir}/in/damaged.gz", b"not gzip at all")
    conf = {
        "mapreduce.job.ubertask.enable": True,
        "mapreduce.map.failures.maxpercent": 50,
        "mapreduce.map.skip.maxrecords": 1,
    }
    job = Job(mapper=lambda offset, line: [(int(line), 1)], conf=conf)
    job.run(f"{workdir}/in", f"{workdir}/out")
    reply = owner.get(url_in_log(capsys))
    given_up, skipped = re.search("given up(.*)were skipped(.*)Timeline", text_of(reply)).groups()
    assert "damaged.gz" in given_up and "corrupt gzip data" in given_up
    assert "offset 2 of" in skipped and MARKUP in skipped and MARKUP not in reply.text


@pytest.mark.parametrize(
    "silent_s, is_out_of_date, state",
    [(-600, False, "Running"), (6, True, "Running"), (61, False, "Killed")],
)
def test_a_job_and_its_attempts_tell_of_a_silent_driver(
    owner, fs, recorded_job, silent_s, is_out_of_date, state
):
    job_id, save = recorded_job
    save()
    running = {"state": "RUNNING", "finished_ms": None}
    attempt = attempt_of(fs, job_id) | running
    save(**running, attempts=[attempt], updated_ms=int(1000 * (time.time() - silent_s)))
    for address in (f"/jobs/{job_id}", f"/jobs/{job_id}/logs/{attempt['id']}"):
        reply = owner.get(address)
        assert ("The job's driver last wrote" in text_of(reply)) == is_out_of_date
        assert f">{state}</span></h1>" in reply.text


def test_the_timeline_marks_a_slow_node_and_explains_a_killed_attempt(owner, fs, recorded_job):
    job_id, save = recorded_job
    save()
    assert "An attempt is killed when" not in owner.get(f"/jobs/{job_id}").text
    attempt = attempt_of(fs, job_id)
    nodes = {
        "dn1": {"rack": "/a", "slots": 1, "slow_factor": 1.0},
        "dn2": {"rack": "/b", "slots": 1, "slow_factor": 10.0},
    }
    attempts = [
        attempt | {"node": "dn1", "slot": "dn1/1"},
        attempt | {"node": "dn2", "slot": "dn2/1", "state": "KILLED"},
    ]
    save(nodes=nodes, attempts=attempts)
    text = text_of(owner.get(f"/jobs/{job_id}"))
    assert "dn2/1 /b 10× slower" in text and text.count("× slower") == 1
    assert "An attempt is killed when" in text


@pytest.mark.parametrize(
    "cluster, is_here",
    [
        ("", True),
        ("hdfs://", True),
        ("{own}", True),
        ("hdfs://other.invalid", False),
        ("file:", False),
    ],
)
def test_only_paths_on_this_cluster_are_links(owner, fs, recorded_job, cluster, is_here):
    job_id, save = recorded_job
    save()
    cluster, attempt = cluster.format(own=fs.uri), attempt_of(fs, job_id)
    attempt["split"] |= {"path": f"{cluster}/logs/a", "start": 0}
    save(input=f"{cluster}/logs/*,{cluster}/*", output=f"{cluster}/out", attempts=[attempt])
    reply = owner.get(f"/jobs/{job_id}")
    linked = re.findall(r'href="/files\?path=(.*?)"', reply.text)
    assert linked == (["/logs", "/", "/out", "/logs/a"] if is_here else [])
    assert f"out: {'' if is_here else cluster}/out" in text_of(reply)


def test_a_csv_files_page_says_how_to_see_its_own_splits(owner, fs, workdir, site_flow):
    with fs.create(path := f"{workdir}/it's [a], b.csv", block_size=16) as file:
        file.write(b'id,note\n1,"a long line\nand another"\n')
    text = text_of(owner.get("/files", params={"path": path}))
    assert "on this page are those of TextInputFormat" in text
    command = shlex.split(re.search("minidoop explain .*?=CsvInputFormat", text)[0])
    splits = json.loads(subprocess.check_output([*command, "--json"]))["splits"]
    assert [split["records"] for split in splits] == [1, 0, 0]
    assert "CsvInputFormat" not in owner.get("/files", params={"path": site_flow}).text


def test_a_file_in_one_rack_of_two_is_mis_replicated_until_a_replica_moves(new_cluster):
    cluster = new_cluster(2, {"dfs.replication": 2})
    cluster.fs.write_bytes("/file", b"content")
    call = NamenodeClient(cluster.conf).call
    call("admin.set_safe_mode", "enter")  # in which nothing moves
    cluster.add_datanode("/second")
    with client(cluster) as http:
        eventually(lambda: "Mis-replicated." in http.get("/files?path=/file").text)
        call("admin.set_safe_mode", "leave")
        eventually(lambda: "Healthy." in http.get("/files?path=/file").text)
