"""Kill the namenode and datanodes at random while clients work, and check that nothing is lost.

    python tests/storage/crash.py --kills 200 --seed 7

The seed fixes the victims and each client's choices; where a kill lands is up to the scheduler.
"""

import argparse
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import minidoop
from minidoop.cluster.control import wait_until

SETTINGS = {
    "dfs.heartbeat.interval": "100ms",
    "dfs.namenode.heartbeat.recheck-interval": 500,
    "dfs.namenode.safemode.extension": 200,
    "dfs.block.access.token.lifetime": "10s",
    "minidoop.lease.soft-limit": "2s",
    "minidoop.client.retry-window": "120s",
}
NAMES = "abcde"
PATIENCE_S = 120


class Client:
    """Works in a directory of its own, so it knows exactly what must be there."""

    def __init__(self, cluster, number, seed):
        # Half of the clients fetch from the datanodes, and half read their files directly.
        self.fs = cluster.connect(settings={"dfs.client.read.shortcircuit": number % 2 == 0})
        self.directory = f"/crash/{number}"
        self.rng = random.Random(f"{seed} {number}")
        self.files = {}
        self.counts = Counter()
        self.fs.makedirs(self.directory)

    def run(self, stop):
        try:
            while not stop.is_set():
                self.step()
        finally:
            stop.set()

    def step(self):
        name, other = self.rng.sample(NAMES, 2)
        path, after = f"{self.directory}/{name}", dict(self.files)
        data = self.rng.randbytes(self.rng.choice([0, 50, 70_000, 70_000, 300_000, 4_500_000]))
        choices = ["overwrite", "append", "append", "truncate", "rename", "delete"]
        operation = self.rng.choice(choices) if name in self.files else "create"
        try:
            if operation in ("create", "overwrite"):
                after[name] = data
                block_size = max(len(data) // 6, self.rng.choice([40_000, 100_000, 1 << 27]))
                with self.fs.create(
                    path, overwrite=name in self.files, block_size=block_size
                ) as file:
                    file.write(data)
            elif operation == "append":
                after[name] += data[:200_000]
                with self.fs.append(path) as file:
                    file.write(data[:200_000])
            elif operation == "truncate":
                after[name] = after[name][: self.rng.randint(0, len(after[name]))]
                self.fs.truncate(path, len(after[name]))
            elif operation == "rename":
                after[other] = after.pop(name)
                self.fs.rename(path, f"{self.directory}/{other}", overwrite=True)
            else:
                del after[name]
                self.fs.delete(path)
            allowed = [after]
            self.counts[operation] += 1
        except OSError:
            allowed = [self.files, after]
            self.counts["failed"] += 1
        self.check(allowed, f"{operation} {path}")

    def check(self, allowed, context):
        found = {}

        def read_all():
            try:
                names = self.fs.listdir(self.directory)
                found.update(
                    {name: self.fs.read_bytes(f"{self.directory}/{name}") for name in names}
                )
            except OSError:
                self.counts["reads retried"] += 1
                return False
            return True

        assert wait_until(read_all, PATIENCE_S), f"after {context}, a file stays unreadable"
        lengths = {name: len(data) for name, data in found.items()}
        assert any(found == state for state in allowed), f"after {context}, found {lengths}"
        self.files = found


class LongWriter(Client):
    """Keeps each of its files open, as a new file or for appending, through many kills."""

    def __init__(self, cluster, number, seed):
        super().__init__(cluster, number, seed)
        self.writers = {}  # by name, each with what its close would commit

    def run(self, stop):
        super().run(stop)
        for name in list(self.writers):
            self.close(name)

    def step(self):
        name = self.rng.choice(NAMES[:3])
        time.sleep(self.rng.uniform(0, 0.2))
        try:
            if name not in self.writers:
                self.open(name)
            elif self.rng.random() < 0.2:
                self.close(name)
            else:
                file, pending = self.writers[name]
                data = self.rng.randbytes(self.rng.choice([50, 70_000, 300_000, 4_500_000]))
                pending += data
                file.write(data)
        except OSError:
            self.writers.pop(name, None)
            self.counts["long write failed"] += 1
            self.check([self.files], f"a failed write to {self.directory}/{name}")

    def open(self, name):
        path, old = f"{self.directory}/{name}", self.files.get(name)
        if old is not None and len(old) < 12_000_000 and self.rng.random() < 0.8:
            self.writers[name] = self.fs.append(path), bytearray(old)
        else:
            block_size = self.rng.choice([1 << 20, 6 << 20, 1 << 27])
            file = self.fs.create(path, overwrite=True, block_size=block_size)
            self.writers[name] = file, bytearray()

    def close(self, name):
        file, pending = self.writers.pop(name)
        self.check([self.files], f"writing to {self.directory}/{name}")
        allowed = [self.files | {name: bytes(pending)}]
        try:
            file.close()
            self.counts["long write"] += 1
        except OSError:
            allowed.append(self.files)
            self.counts["long write failed"] += 1
        self.check(allowed, f"closing {self.directory}/{name}")


def is_healed(cluster):
    fs = cluster.fs
    files = [status for status in fs.tree(fs.stat("/crash")) if not status.is_dir]
    return all(len(block.nodes) == 3 for file in files for block in fs.locate(file.path).blocks)


def run(kills, seed, client_count=4):
    """Return how many operations of each kind were done; raise AssertionError on any loss."""
    rng, stop = random.Random(seed), threading.Event()
    pool = ThreadPoolExecutor(2 * client_count)
    with minidoop.LocalCluster(4, settings=SETTINGS) as cluster, pool:
        clients = [Client(cluster, number, seed) for number in range(client_count)]
        long_writers = range(client_count, client_count + client_count // 2)
        clients += [LongWriter(cluster, number, seed) for number in long_writers]
        work = [pool.submit(client.run, stop) for client in clients]
        try:
            while kills and not stop.wait(rng.uniform(0, 0.4)):
                nodes = ["namenode", "namenode", "dn1", "dn2", "dn3", "dn4"]
                victims = sorted(set(rng.sample(nodes, min(kills, rng.choice([1, 1, 1, 2, 4])))))
                cluster.kill(*victims)
                kills -= len(victims)
                # Now and then, for long enough that the namenode gives them up.
                stop.wait(rng.choice([0, 0, 0.1, 0.3, 0.3, 1.8]))
                cluster.start()
        finally:
            stop.set()
        for result in work:
            result.result()
        cluster.restart("namenode", "dn1", "dn2", "dn3", "dn4")
        for client in clients:
            client.check([client.files], "the last restart")
        assert wait_until(lambda: is_healed(cluster), PATIENCE_S), "replication was not restored"
        return sum((client.counts for client in clients), Counter())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    print(f"Nothing was lost in {options.kills} kills: {dict(run(options.kills, options.seed))}")
