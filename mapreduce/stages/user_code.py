"""Mappers and reducers as users write them: functions, or classes with setup and cleanup."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

from mapreduce.context import Context
from mapreduce.errors import JobError
from mapreduce.records.batch import Pair
from mapreduce.stages.skipping import DiscardingContext, HoldingContext

Pairs = Iterable[Pair] | None
T = TypeVar("T")
U = TypeVar("U")


class _Lifecycle:
    def setup(self, context: Context) -> Pairs:
        """Runs before the first record. It may emit."""
        return None

    def cleanup(self, context: Context) -> Pairs:
        """Runs after the last record. It may emit."""
        return None


class Mapper(_Lifecycle):
    """Define `map(self, key, value)` or `map(self, key, value, context)`."""

    map: Callable[..., Any]


class Reducer(_Lifecycle):
    """Define `reduce(self, key, values)` or `reduce(self, key, values, context)`."""

    reduce: Callable[..., Any]


class _Maps(Protocol):
    @property
    def map(self) -> Callable[..., Any]: ...


class _Reduces(Protocol):
    @property
    def reduce(self) -> Callable[..., Any]: ...


_Function = Callable[[Any, T], U] | Callable[[Any, T, Context], U]
MapperLike = _Function[Any, Pairs] | _Maps | type[_Maps]
BatchMapperLike = _Function[Any, object] | _Maps | type[_Maps]
ReducerLike = _Function[Iterator[Any], Pairs] | _Reduces | type[_Reduces]


def _wants_context(function: Callable[..., Any], arguments: int, role: str) -> bool:
    signature = inspect.signature(function)
    for count in (arguments, arguments + 1):
        try:
            signature.bind(*range(count))
        except TypeError:
            continue
        return count > arguments or "context" in list(signature.parameters)[arguments:][:1]
    name = getattr(function, "__qualname__", function)
    raise JobError(
        f"The {role} {name}{signature} must take {arguments} arguments, "
        f"or {arguments + 1} with the context"
    )


def bound(
    function: Callable[..., Any], context: Context | HoldingContext, role: str
) -> Callable[[Any, Any], Any]:
    """Return `function` as one of two arguments."""
    if _wants_context(function, 2, role):
        return lambda first, second: function(first, second, context)
    return function


class UserCode:
    """A function, or a class or instance that has the method called `method`."""

    def __init__(self, code: Any, method: str, role: str) -> None:
        self._code, self._method, self._role = code, method, role
        if not hasattr(code, method):
            if isinstance(code, type) or not callable(code):
                raise JobError(f"The {role} {code!r} is no function and has no {method} method")
            _wants_context(code, 2, role)

    @property
    def keeps_state(self) -> bool:
        return hasattr(self._code, self._method)

    @contextmanager
    def started(
        self, context: Context | HoldingContext, take: Callable[[Any], None]
    ) -> Iterator[Callable[[Any, Any], Any]]:
        """Yield the function to call for each record. `take` gets what setup and cleanup give."""
        code = self._code
        if not self.keeps_state:
            yield bound(code, context, self._role)
            return
        instance = code() if isinstance(code, type) else copy.deepcopy(code)

        def call(name: str) -> None:
            if hook := getattr(instance, name, None):
                result = hook(context) if _wants_context(hook, 0, self._role) else hook()
                if result is not None:
                    take(result)

        call("setup")
        yield bound(getattr(instance, self._method), context, self._role)
        if not isinstance(context, DiscardingContext):
            call("cleanup")


@contextmanager
def noting(place: Callable[[], str]) -> Iterator[None]:
    """Tell an exception which record was being processed, unless inner code already has."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if not any(note.startswith("While ") for note in getattr(error, "__notes__", ())):
            error.add_note(f"While {place()}")
        raise


class WatchedInput(Generic[T]):
    """Batches that user code pulls. If it catches an error of theirs, the task still fails."""

    def __init__(self, batches: Iterator[T]) -> None:
        self._batches = batches
        self._failure: Exception | None = None

    def next(self) -> T | None:
        self.check()
        try:
            return next(self._batches, None)
        except Exception as error:
            self._failure = error
            raise

    def check(self) -> None:
        if self._failure:
            raise self._failure
