"""Derived wake-ups: a step is woken by a change to anything that it read when it last ran."""

from array import array
from collections.abc import Collection, Iterable

from reactor.model.objects import Key
from reactor.store.store import Query


class Readers:
    """Who read which term. Only hashes are kept: a collision costs a needless wake-up at worst."""

    def __init__(self) -> None:
        self._reads: dict[Key, array[int]] = {}
        # Most terms have one reader, and a set for each would double the memory.
        self._readers: dict[int, Key | set[Key]] = {}

    def replace(self, step: Key, terms: Iterable[Query]) -> None:
        before, after = set(self._reads.pop(step, ())), set(map(hash, terms))
        if after:
            self._reads[step] = array("q", after)
        for term in before - after:
            readers = self._readers[term]
            if isinstance(readers, set) and len(readers) > 1:
                readers.discard(step)
            else:
                del self._readers[term]
        for term in after - before:
            readers = self._readers.setdefault(term, step)
            if isinstance(readers, set):
                readers.add(step)
            elif readers != step:
                self._readers[term] = {readers, step}

    def of(self, term: Query) -> Collection[Key]:
        readers = self._readers.get(hash(term))
        return () if readers is None else readers if isinstance(readers, set) else (readers,)
