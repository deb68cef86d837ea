"""Jobs, as their history files describe them. Those are users' files, and may hold anything."""

import errno
import io
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, NamedTuple

import msgspec
from fastapi import Path
from starlette.responses import Response

from mapreduce import history
from mapreduce.history import Histories, JobHistory, RecordedJob
from minidoop.filesystem.local import LocalFileSystem
from minidoop.fs import FileSystem
from minidoop.host.paths import split_uri
from minidoop.protocol.errors import invalid
from webui import charts
from webui.rendering import Visit, VisitParameter, in_thread

_PAGE_JOBS = 25
_PAGE_ATTEMPTS = 25
_MAX_HISTORY_BYTES = 64 << 20
_LOG_BYTES = 256 << 10

JobId = Annotated[str, Path(pattern=f"^{history.JOB_ID.pattern}$")]
AttemptId = Annotated[str, Path(pattern=r"^attempt_\w+$")]


class Listed(NamedTuple):
    id: str
    job: JobHistory | None
    problem: str = ""


async def listing(visit: VisitParameter) -> Response:
    jobs = _newest_first(_histories(visit), visit.text("before"))
    found: list[Listed] = await in_thread(list, islice(jobs, _PAGE_JOBS + 1))
    return await visit.page(
        "jobs.html",
        jobs=found[:_PAGE_JOBS],
        has_older=len(found) > _PAGE_JOBS,
        has_newer=bool(visit.text("before")),
    )


async def job(visit: VisitParameter, job_id: JobId) -> Response:
    if not (recorded := await in_thread(history.find_job, job_id, _histories(visit))):
        return await visit.page("job_awaited.html", 404, job_id=job_id)
    record = await in_thread(_read, recorded)
    timeline = await in_thread(charts.timeline, record)
    first = visit.number("attempt")
    scheme, _, output = split_uri(record["output"])
    is_in_dfs = recorded.fs.scheme != "file" and scheme in ("", "hdfs")
    return await visit.page(
        "job.html",
        job=record,
        job_id=job_id,
        output_path=output if is_in_dfs and output.startswith("/") else "",
        timeline=timeline,
        attempts=timeline.bars[first : first + _PAGE_ATTEMPTS],
        first=first,
        step=_PAGE_ATTEMPTS,
        partitions=await in_thread(charts.partitions, record["partition_bytes"]),
    )


async def log(visit: VisitParameter, job_id: JobId, attempt_id: AttemptId) -> Response:
    def read_tail() -> tuple[int, str]:
        if not (recorded := history.find_job(job_id, histories)):
            raise FileNotFoundError(errno.ENOENT, f"{job_id} has no history")
        fs, directory = recorded
        with fs.reader(f"{directory}/{history.LOG_DIRECTORY}/{attempt_id}") as file:
            left_out = file.seek(max(0, file.seek(0, io.SEEK_END) - _LOG_BYTES))
            return left_out, file.readall().decode(errors="backslashreplace")

    histories = _histories(visit)
    left_out, text = await in_thread(read_tail)
    return await visit.page(
        "log.html", job_id=job_id, attempt_id=attempt_id, text=text, left_out=left_out
    )


def _histories(visit: Visit) -> Histories:
    """Only the superuser sees the history on the namenode's own disk."""
    conf, permissions = visit.services.conf, visit.services.state.permissions
    found: list[tuple[FileSystem, str]] = []
    for uri in history.history_uris(conf):
        scheme, _, path = split_uri(uri)
        if scheme != "file":
            found.append((visit.fs, path))
        elif permissions.is_superuser(visit.caller.user):
            found.append((LocalFileSystem(), path))
    return found


def _newest_first(histories: Histories, before: str) -> Iterator[Listed]:
    jobs = history.all_jobs(histories)
    for job_id in sorted((key for key in jobs if not before or key < before), reverse=True):
        try:
            yield Listed(job_id, _read(jobs[job_id]))
        except (FileNotFoundError, PermissionError):  # not written yet, or someone else's
            continue
        except OSError as error:
            yield Listed(job_id, None, error.strerror or str(error))


def _read(recorded: RecordedJob) -> JobHistory:
    path = f"{recorded.directory}/{history.JOB_FILE}"
    if recorded.fs.stat(path).length > _MAX_HISTORY_BYTES:
        raise invalid(f"{path} is over {_MAX_HISTORY_BYTES >> 20} MiB; try `mapred job -status`")
    try:
        record: JobHistory = msgspec.convert(recorded.read(), JobHistory)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise invalid(f"{path} is not a job's history: {error}") from None
    return record
