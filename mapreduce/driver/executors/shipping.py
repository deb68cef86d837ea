"""Sending a job to other hosts: its plan, side files and modules go through its scratch space."""

import io
import os
import pickle
import sys
import time
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from mapreduce.driver.side_files import SideFile, copy_tree, localize
from mapreduce.inheritance.hashes import same_hashes
from mapreduce.inheritance.modules import is_installed, is_ours, own_modules, places
from mapreduce.worker.setup import WorkerSetup
from mapreduce.worker.tasks import Plan
from minidoop.config import Configuration
from minidoop.fs import resolve

_IDENTITY_VARIABLES = ("HADOOP_USER_NAME", "MINIDOOP_TOKEN")


@dataclass(frozen=True, repr=False)
class Shipment:
    job_id: str
    scratch_uri: str
    conf: Configuration
    files: list[SideFile]
    environment: dict[str, str]
    """It may hold a token, so it is not stored in the scratch space."""


def _source_files() -> Iterator[tuple[str, bytes]]:
    """Yield the job's own modules. Installed packages must be installed on the workers too."""
    for name, module in own_modules(list(sys.modules)).items():
        stem = name.replace(".", "/")
        for path in map(Path, places(module)):
            if archive := getattr(getattr(module, "__loader__", None), "archive", None):
                with zipfile.ZipFile(archive) as jar:
                    yield from ((entry, jar.read(entry)) for entry in jar.namelist())
            elif name == "__main__" and path.suffix == ".py":
                yield from _sources_in(path.parent, "")
            elif path.name == "__init__.py":
                yield from _sources_in(path.parent, f"{stem}/")
            elif path.is_dir():
                yield from _sources_in(path, f"{stem}/")
            elif path.suffix == ".py" and path.is_file():
                yield f"{stem}.py", path.read_bytes()


def _sources_in(directory: Path, prefix: str) -> Iterator[tuple[str, bytes]]:
    """A task may import these, though the driver has not."""
    for path in directory.iterdir():
        if path.suffix == ".py" and os.path.isfile(path):
            yield prefix + path.name, path.read_bytes()
        elif (
            not is_ours(f"{path}/")
            and not path.is_symlink()
            and os.path.isfile(path / "__init__.py")
        ):
            yield from _sources_in(path, f"{prefix}{path.name}/")


def _zipped(files: Iterable[tuple[str, bytes]]) -> bytes:
    with zipfile.ZipFile(sink := io.BytesIO(), "w") as archive:
        for name, source in dict(files).items():
            archive.writestr(name, source)
    return sink.getvalue()


def _environment() -> dict[str, str]:
    """Return the variables that the script has set. The others describe the driver's host."""
    at_start = psutil.Process().environ()
    return same_hashes() | {
        name: value
        for name, value in os.environ.items()
        if name in _IDENTITY_VARIABLES
        or (at_start.get(name) != value and not name.startswith(("HADOOP_", "MINIDOOP_")))
    }


def ship(plan: Plan, files: list[SideFile], scratch_uri: str, *, same_disk: bool) -> Shipment:
    conf = plan.conf
    fs, directory = resolve(scratch_uri, conf)
    # A task that cannot find the cluster must not start another on its own host.
    conf["minidoop.autostart"] = False
    setup, modules = WorkerSetup.of(plan), _zipped(() if same_disk else _source_files())
    visible = [entry for entry in setup.import_path if same_disk and not is_installed(f"{entry}/")]
    pickled = pickle.dumps(setup._replace(import_path=visible))
    # These keep their replicas whatever the job's output has: no task could be rerun without them.
    for name, data in ("setup", pickled), ("modules.zip", modules):
        with fs.create(f"{directory}/{name}", replication=3) as file:
            file.write(data)
    # Workers fetch these at different times, so they get copies, which nobody replaces.
    shipped = []
    for number, side_file in enumerate(files):
        uri = fs.qualify(f"{directory}/files/{number}/{os.path.basename(side_file.uri)}")
        copy_tree(side_file.uri, uri, conf, replication=3)
        shipped.append(side_file._replace(uri=uri))
    return Shipment(plan.job_id, scratch_uri, conf, shipped, _environment())


def receive(shipment: Shipment, directory: str) -> WorkerSetup:
    """Fetch the job into a local `directory`."""
    conf = shipment.conf.copy()
    if token := shipment.environment.get("MINIDOOP_TOKEN"):
        conf["minidoop.token"] = token
    fs, scratch = resolve(shipment.scratch_uri, conf)
    modules = os.path.join(directory, "modules")
    with fs.open(f"{scratch}/modules.zip", "rb") as file, zipfile.ZipFile(file) as archive:
        archive.extractall(modules)
    localize(shipment.files, side_files := os.path.join(directory, "files"), conf)
    setup: WorkerSetup = pickle.loads(fs.read_bytes(f"{scratch}/setup"))
    return setup._replace(
        made_s=time.time(),
        import_path=[*setup.import_path, modules],
        side_files=side_files,
        environment=shipment.environment,
    )
