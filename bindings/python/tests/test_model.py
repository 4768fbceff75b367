"""Views against the dicts, lists and sets that they stand for."""

import copy
import operator
import shutil
import tempfile

import perdure
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from rig import command
from strategies import alike, keys, nested, outline, reflexive_scalars, seeded

values = nested(st.integers(0, 3) | reflexive_scalars, 5)
some_keys = st.sampled_from(["a", "b", "a long key"]) | alike | st.integers(0, 20) | keys
indexes = st.integers(-6, 6) | st.sampled_from([127, 128, 129, -200, 2**40])
bounds = st.none() | indexes
slices = st.builds(slice, bounds, bounds, st.none() | st.integers(-3, 3))
# Long enough to pass from one form of list or map to the next.
runs = st.lists(values, max_size=3) | st.sampled_from([9, 130, 600]).map(lambda n: list(range(n)))
member_sets = st.sets(some_keys, max_size=4)
picks = st.integers(0, 1000)
VIEWS = {dict: perdure.Map, list: perdure.List, set: perdure.Set}


def call(name):
    return lambda target, *arguments: getattr(target, name)(*arguments)


def choices(*rows):
    return st.one_of([st.tuples(st.just(act), st.tuples(*arguments)) for act, *arguments in rows])


def sort_by_text(target, reverse):
    target.sort(key=lambda item: repr(outline(perdure.to_python(item))), reverse=reverse)


def swap(target, one, other):
    target[one], target[other] = target[other], target[one]


MAP_ACTS = choices(
    (operator.setitem, some_keys, values),
    (operator.setitem, some_keys, values),
    (operator.getitem, some_keys),
    (operator.delitem, some_keys),
    (operator.contains, some_keys),
    (call("get"), some_keys, st.none()),
    (call("pop"), some_keys),
    (call("pop"), some_keys, st.none()),
    (call("popitem"),),
    (call("setdefault"), some_keys, values),
    (call("update"), st.dictionaries(some_keys, values, max_size=3)),
    (call("update"), runs.map(lambda items: list(enumerate(items)))),
    (call("clear"),),
    (call("copy"),),
    (operator.or_, st.dictionaries(some_keys, st.none(), max_size=2)),
    (lambda target: [list(reversed(part)) for part in (target, target.items())],),
    (swap, some_keys, some_keys),
)
LIST_ACTS = choices(
    (operator.getitem, indexes | slices),
    (operator.setitem, indexes, values),
    (operator.setitem, slices, runs),
    (operator.delitem, indexes | slices),
    (operator.contains, st.integers(0, 3)),
    (call("append"), values),
    (call("insert"), indexes, values),
    (call("extend"), runs),
    (call("pop"),),
    (call("pop"), indexes),
    (call("remove"), st.integers(0, 3)),
    (call("index"), st.integers(0, 3), indexes, indexes),
    (call("count"), st.integers(0, 3)),
    (call("reverse"),),
    (call("clear"),),
    (sort_by_text, st.booleans()),
    (swap, indexes, indexes),
    (operator.add, runs),
    (lambda target: list(reversed(target)),),
    (lambda target, times: len(operator.imul(target, times)), st.integers(0, 2)),
)
SET_ACTS = choices(
    *[(call(name), some_keys) for name in ("add", "discard", "remove", "__contains__")],
    *[(call(name), member_sets) for name in ("update", "difference_update", "isdisjoint")],
    *[(act, member_sets) for act in (operator.le, operator.gt, operator.eq, operator.sub)],
    (call("symmetric_difference_update"), member_sets),
    (call("clear"),),
)


class Twins(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.directory = tempfile.mkdtemp(prefix="perdure-test-", dir=self.parent)
        self.store = perdure.open(self.directory, deferred=True)
        self.store["/it"] = self.plain = {"list": [[], {}], "map": {"a": [1]}, "set": {1}}
        self.blocks = []
        self.taken = []

    def teardown(self):
        while self.blocks:
            self.end(True)
        self.agrees()
        self.store.close()
        command(self.directory, "check")
        shutil.rmtree(self.directory)

    def pairs(self):
        """Each plain container, with its view."""
        found, pending = {}, [(self.plain, self.store["/it"]), *self.taken]
        while pending:
            plain, view = pending.pop()
            if id(plain) in found:
                continue
            if type(plain) in VIEWS:
                assert type(view) is VIEWS[type(plain)]
                found[id(plain)] = plain, view
            if type(plain) in (dict, list, tuple):
                steps = plain if type(plain) is dict else range(len(plain))
                nests = (at for at in steps if type(plain[at]) in (dict, list, set, tuple))
                pending += [(plain[at], view[at]) for at in nests]
        return list(found.values())

    def pick(self, number, *kinds):
        pairs = [pair for pair in self.pairs() if type(pair[0]) in kinds]
        return pairs[number % len(pairs)] if pairs else None

    def both(self, pair, chosen):
        if pair is None:
            return
        act, arguments = chosen
        outcomes, results = [], []
        for target in pair:
            try:
                results.append(act(target, *copy.deepcopy(arguments)))
                outcomes.append("done")
            except (LookupError, ValueError, TypeError) as error:
                assert not isinstance(error, perdure.Error)
                outcomes.append(type(error))
        assert outcomes[0] == outcomes[1]
        if results:
            assert_matches(*results)
            if type(results[0]) in VIEWS and isinstance(results[1], perdure.View):
                self.taken = [tuple(results), *self.taken[:2]]

    @rule(number=picks, chosen=MAP_ACTS)
    def on_a_map(self, number, chosen):
        self.both(self.pick(number, dict), chosen)

    @rule(number=picks, chosen=LIST_ACTS)
    def on_a_list(self, number, chosen):
        self.both(self.pick(number, list), chosen)

    @rule(number=picks, chosen=SET_ACTS)
    def on_a_set(self, number, chosen):
        self.both(self.pick(number, set), chosen)

    @rule(holder=picks, held=picks, key=some_keys)
    def share(self, holder, held, key):
        for target, value in zip(
            self.pick(holder, dict, list), self.pick(held, dict, list, set), strict=True
        ):
            if isinstance(target, list | perdure.List):
                target.append(value)
            else:
                target[key] = value

    @precondition(lambda self: len(self.blocks) < 3)
    @rule()
    def begin(self):
        before = [(plain, copy.copy(plain)) for plain, _ in self.pairs()]
        self.blocks.append((self.store.transaction(), before, self.taken))
        self.blocks[-1][0].__enter__()

    @precondition(lambda self: self.blocks)
    @rule(commits=st.booleans())
    def end(self, commits):
        block, before, taken = self.blocks.pop()
        block.__exit__(None if commits else KeyError, None, None)
        if not commits:
            self.taken = taken
            for plain, contents in before:
                plain.clear()
                (plain.extend if type(plain) is list else plain.update)(contents)

    @precondition(lambda self: not self.blocks)
    @rule(collects=st.booleans())
    def reopen(self, collects):
        self.taken = []
        self.store.close()
        self.store = perdure.open(self.directory, deferred=True)
        if collects:
            assert self.store.gc().obstacles == []

    @invariant()
    def agrees(self):
        assert outline(perdure.to_python(self.store["/it"])) == outline(self.plain)
        for plain, view in self.taken:
            assert outline(perdure.to_python(view)) == outline(plain)


def assert_matches(plain, mixed):
    """A plain list or dict of views is copied view by view, so sharing between those is lost."""
    if type(mixed) in (list, tuple):
        assert type(plain) is type(mixed)
        for pair in zip(plain, mixed, strict=True):
            assert_matches(*pair)
    elif type(mixed) is dict:
        assert_matches(list(plain.items()), list(mixed.items()))
    else:
        assert outline(perdure.to_python(mixed)) == outline(plain)


class OnDisk(Twins):
    parent = None


class InMemory(Twins):
    parent = "/dev/shm"


TestOnDisk, TestInMemory = OnDisk.TestCase, InMemory.TestCase
TestOnDisk.settings = seeded(30, stateful_step_count=60)
TestInMemory.settings = seeded(90, stateful_step_count=60)
