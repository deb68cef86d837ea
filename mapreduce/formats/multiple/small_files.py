"""Small output files, stored many at a time so that they share round trips and syncs."""

from mapreduce.context import Context
from minidoop.fs import FileWriter

_SMALL_BYTES = 128 << 10
_FILES_AT_A_TIME = 128


class SmallFiles:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._waiting: list[tuple[str, bytes]] = []

    def create(self, name: str) -> FileWriter:
        """As `Context.create_output`, but the file may not be stored until `flush`."""
        return self.context.resources.enter_context(HeldFile(name, self))

    def add(self, name: str, data: bytes) -> None:
        self._waiting.append((name, data))
        if len(self._waiting) == _FILES_AT_A_TIME:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self.context.store_outputs(self._waiting)
            self._waiting = []


class HeldFile(FileWriter):
    """Stays in memory while it is small."""

    def __init__(self, name: str, owner: SmallFiles) -> None:
        super().__init__(name)
        self._owner, self._held = owner, bytearray()
        self._file: FileWriter | None = None

    def stored(self) -> FileWriter:
        """Stop holding it, and return the real file."""
        if self._file is None:
            self._file = self._owner.context.create_output(self.name)
            self._file.write(self._held)
        return self._file

    def _write(self, data: memoryview) -> None:
        if self._file is None and len(self._held) + len(data) <= _SMALL_BYTES:
            self._held += data
        else:
            self.stored().write(data)

    def _commit(self) -> None:
        if self._file is None:
            self._owner.add(self.name, bytes(self._held))
        else:
            self._file.close()

    def _discard(self) -> None:
        if self._file is not None:
            self._file.abort()
