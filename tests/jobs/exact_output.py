"""An output format from which a test gets the very pairs that a job wrote."""

import pickle

from mapreduce import BatchWriter, OutputFormat


class Pickled(OutputFormat):
    writes_files = True

    def record_writer(self, context):
        return _Writer(context.create_output(f"part-{context.partition:05}"))


class _Writer(BatchWriter):
    def __init__(self, file):
        self._file, self._pairs = file, []

    def write_batch(self, batch):
        self._pairs += batch.pairs()

    def close(self):
        self._file.write(pickle.dumps(self._pairs))
        self._file.close()


def pairs_by_part(result):
    return list(map(pickle.loads, result.parts))
