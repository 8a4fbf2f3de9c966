"""Remembers what each task read when it last ran, so that a change to any of it wakes the task."""

from array import array
from collections.abc import Collection, Iterable

from reactor.model.objects import Key
from reactor.store.store import Query


class Readers:
    """An index from each *term*, which is a key or a query of the store, to the tasks that read it.

    Only the hashes of terms are kept. A collision costs a needless wake-up at worst.
    """

    def __init__(self) -> None:
        self._reads: dict[Key, array[int]] = {}
        # Most terms have one reader, and a set for each would double the memory.
        self._readers: dict[int, Key | set[Key]] = {}

    def replace(self, task: Key, terms: Iterable[Query]) -> None:
        """Record that the task has read these terms, in place of those that it read before."""
        before, after = set(self._reads.pop(task, ())), set(map(hash, terms))
        if after:
            self._reads[task] = array("q", after)
        for term in before - after:
            readers = self._readers[term]
            if isinstance(readers, set) and len(readers) > 1:
                readers.discard(task)
            else:
                del self._readers[term]
        for term in after - before:
            readers = self._readers.setdefault(term, task)
            if isinstance(readers, set):
                readers.add(task)
            elif readers != task:
                self._readers[term] = {readers, task}

    def of(self, term: Query) -> Collection[Key]:
        """Return the tasks that read this term when they last ran."""
        readers = self._readers.get(hash(term))
        return () if readers is None else readers if isinstance(readers, set) else (readers,)
