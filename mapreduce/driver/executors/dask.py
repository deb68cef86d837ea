"""Runs attempts on the workers of a Dask cluster.

Our scheduler picks the worker and does the retrying; Dask carries the call and its result. Each
attempt runs in a child of the Dask worker, so it can be killed and has a directory of its own.
"""

import os
import pickle
import queue
import socket
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from distributed import Client, Future

import minidoop
from mapreduce import job_log
from mapreduce.driver.executors import dask_worker
from mapreduce.driver.executors.base import Executor, order_for, own_host_names, pack
from mapreduce.driver.executors.shipping import ship
from mapreduce.driver.side_files import SideFile
from mapreduce.driver.workspace import Workspace
from mapreduce.errors import JobError
from mapreduce.scheduling.slots import Slot
from mapreduce.worker.attempts import Event, Failed, Progressed
from mapreduce.worker.tasks import Assignment, Plan
from minidoop.config import Configuration, SettingError
from minidoop.fs import resolve
from minidoop.protocol import tls

SCHEDULER = "mapreduce.dask.scheduler"
TIMEOUT = "mapreduce.dask.timeout"
SHARED_SCRATCH = "mapreduce.dask.scratch.dir"
_CENSUS_INTERVAL_S = 1.0
_REMINDER_INTERVAL_S = 10.0


def _is_loopback(address: str) -> bool:
    return address.startswith("inproc:") or tls.is_loopback(urlsplit(address).hostname or "")


def refuse_plain_network(address: str, conf: Configuration) -> None:
    private = conf.get_bool("minidoop.security.private-network")
    if not (private or address.startswith(("tls:", "wss:")) or _is_loopback(address)):
        raise SettingError(
            f"Dask at {address} has no TLS, so anyone who can reach it can run code on it. "
            "Use tls://, or set minidoop.security.private-network=true"
        )


def _connect(conf: Configuration, timeout_s: float) -> Any:
    if not (address := conf.get(SCHEDULER, "").strip()):
        raise SettingError(f"{SCHEDULER} is not set; expected an address such as tls://HOST:8786")
    address = address if "://" in address else f"tcp://{address}"
    refuse_plain_network(address, conf)
    job_log.info("mapreduce.Dask", f"Connecting to the Dask scheduler at {address}")
    try:
        return Client(address, timeout=timeout_s, set_as_default=False)
    except (OSError, RuntimeError, TypeError) as error:
        raise JobError(f"Cannot reach the Dask scheduler at {address}: {error}") from None


def _address_of(host: str) -> str:
    with suppress(OSError):
        return socket.gethostbyname(host)
    return host


_listeners: dict[str, "DaskExecutor"] = {}  # by the ids of their running attempts


def _on_progress(event: tuple[float, tuple[str, bytes]]) -> None:
    """A client keeps one handler for a topic, however many jobs are using it."""
    _, (attempt_id, news) = event
    if executor := _listeners.get(attempt_id):
        executor.hear(attempt_id, pickle.loads(news))


class DaskExecutor(Executor):
    name = "dask"

    def __init__(self, conf: Configuration, client: Any, hosts: Collection[str]) -> None:
        """`hosts` hold the job's input."""
        self._conf = conf
        self._timeout_s = conf.get_seconds(TIMEOUT, 10.0)
        if client:
            refuse_plain_network(client.scheduler.address, conf)
        self._owns_client = client is None
        self._client = client or _connect(conf, self._timeout_s)
        self._address: str = self._client.scheduler.address
        self._addresses = {host: _address_of(host) for host in hosts}
        self._news: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._running: dict[str, tuple[str, Future[Event]]] = {}
        self._logs: dict[str, bytes] = {}  # of the running attempts
        self._workers: dict[Slot, str] = {}
        self._slots: list[Slot] = []
        self._heard: dict[str, tuple[float, float]] = {}  # by the scheduler's clock, and ours
        self._census_due_s = self._reminder_due_s = 0.0
        self._client.subscribe_topic(dask_worker.PROGRESS_TOPIC, _on_progress)

    def prepare(self, plan: Plan, files: list[SideFile], workspace: Workspace) -> str:
        """Choose scratch space that every worker can reach, and put the job there."""
        conf, scratch = plan.conf, workspace.uri
        same_disk = not conf.is_set(SHARED_SCRATCH) and self._shares_disk(workspace.directory)
        if not same_disk:
            fs, root = resolve(conf.get(SHARED_SCRATCH, ".staging"), conf)
            if fs.scheme == "file" and not conf.is_set(SHARED_SCRATCH):
                raise SettingError(f"Workers on other hosts need the DFS, or {SHARED_SCRATCH}")
            scratch = fs.qualify(f"{root}/{plan.job_id}")
            workspace.remove_at_end(scratch)
            fs.mkdir(scratch, parents=True, mode=0o700)
        self._shipment = ship(plan, files, scratch, same_disk=same_disk)
        return scratch

    def slots(self) -> list[Slot]:
        if (now_s := time.monotonic()) >= self._census_due_s:
            self._take_census(now_s)
            self._slots = list(self._workers)
            self._census_due_s = now_s + (_CENSUS_INTERVAL_S if self._workers else 0.1)
        if not self._workers and now_s >= self._reminder_due_s:
            self._reminder_due_s = now_s + _REMINDER_INTERVAL_S
            message = f"Waiting for workers. Start one with: dask worker {self._address}"
            job_log.info("mapreduce.Dask", message, "WARN")
        return self._slots

    def launch(self, slot: Slot, assignment: Assignment) -> None:
        attempt_id, worker = assignment.attempt_id, self._workers[slot]
        _listeners[attempt_id] = self
        future = self._client.submit(
            dask_worker.run,
            self._shipment,
            pack(order_for(assignment)),  # or Dask would take the id in it for a dependency
            key=attempt_id,
            workers=[worker],
        )
        self._running[attempt_id] = worker, future
        # Fetching a result from a host that has just been cut off can block for long.
        threading.Thread(target=self._await, args=(attempt_id, future), daemon=True).start()

    def poll(self, timeout_s: float) -> list[Event]:
        events = []
        with suppress(queue.Empty):
            events.append(self._news.get(timeout=timeout_s))
            while True:
                events.append(self._news.get_nowait())
        for event in events:
            if not isinstance(event, Progressed):
                self.kill(event.attempt_id)  # or Dask would run it again if its worker left
        return events

    def log(self, attempt_id: str) -> bytes:
        return self._logs.get(attempt_id, b"")

    def kill(self, attempt_id: str) -> bytes:
        if running := self._running.pop(attempt_id, None):
            running[1].release()
            del _listeners[attempt_id]
        return self._logs.pop(attempt_id, b"")

    def close(self) -> None:
        for attempt_id in list(self._running):
            self.kill(attempt_id)
        client, self._client = self._client, None
        with suppress(OSError, ValueError):
            if client and self._owns_client:
                client.close(timeout=2)

    def _await(self, attempt_id: str, future: "Future[Event]") -> None:
        try:
            self._news.put(future.result())
        except BaseException as error:
            self._news.put(Failed(attempt_id, f"Dask could not run the task: {error!r}"))

    def hear(self, attempt_id: str, news: Progressed | bytes) -> None:
        if isinstance(news, Progressed):
            self._news.put(news)
        else:
            self._logs[attempt_id] = news

    def _ask_scheduler(self, question: str, **arguments: object) -> Any:
        try:
            method = getattr(self._client.scheduler, question)
            return self._client.sync(method, callback_timeout=2 * self._timeout_s, **arguments)
        except (OSError, AttributeError):  # a closed client has no scheduler
            raise JobError(f"Lost the Dask scheduler at {self._address}") from None

    def _shares_disk(self, directory: str) -> bool:
        if not _is_loopback(self._address):
            return False
        seen = self._client.run(os.path.isdir, directory, on_error="ignore")
        return all(seen.values())

    def _take_census(self, now_s: float) -> None:
        """Find the workers that answer. Dask itself takes minutes to give up on a silent host."""
        workers = self._ask_scheduler("identity", n_workers=-1)["workers"]
        newest = max((info["last_seen"] for info in workers.values()), default=0)
        workers = {
            address: info
            for address, info in workers.items()
            if info["last_seen"] > newest - self._timeout_s
        }
        self._check_versions(list(workers.keys() - self._heard.keys()))
        self._workers.clear()
        for address, info in workers.items():
            if self._heard.get(address, (None,))[0] != info["last_seen"]:
                self._heard[address] = info["last_seen"], now_s
            if now_s - self._heard[address][1] < self._timeout_s:
                names = self._names_of(address, info["host"])
                for number in range(info["nthreads"]):
                    self._workers[Slot(f"{address}/{number + 1}", names)] = address
        for attempt_id, (worker, _) in self._running.items():
            if worker not in self._workers.values():
                log = self.log(attempt_id)
                self._news.put(Failed(attempt_id, f"Lost the Dask worker {worker}", log=log))

    def _names_of(self, worker: str, host: str) -> frozenset[str]:
        address = _address_of(host)
        names = {host, *(name for name, known in self._addresses.items() if known == address)}
        return frozenset(names | own_host_names() if _is_loopback(worker) else names)

    def _check_versions(self, workers: list[str]) -> None:
        if not workers:
            return
        request = {"op": "versions", "packages": ["minidoop"]}
        ours = (
            f"minidoop {minidoop.__version__} on Python {sys.version_info[0]}.{sys.version_info[1]}"
        )
        answers = self._ask_scheduler("broadcast", msg=request, workers=workers, on_error="ignore")
        for worker, versions in answers.items():
            packages = versions["packages"]
            python = ".".join(packages["python"].split(".")[:2])
            theirs = f"minidoop {packages.get('minidoop') or 'missing'} on Python {python}"
            if theirs != ours:
                raise JobError(f"The Dask worker {worker} has {theirs}, but this driver has {ours}")
