"""What a job's copy of a function shares with the program."""

import functools
import pickle
import queue
import sys
import types
from random import random

import pytest
from helpers import collect, create_environment
from tailrace._core.pickling import to_pickle

PROGRAM = """
import collections, dataclasses, enum, functools, itertools
from tailrace.datastream import MapFunction

seen, rates, model = [], {}, None

class Currency(enum.Enum):
    EURO = 1

@dataclasses.dataclass
class Order:
    amount: int
    def convert(self) -> NotYetDefined:
        return self.amount * rates[Currency.EURO]

class Scorer:
    def score(self, number):
        return model * number

@functools.cache
def look_up(number):
    return model + number

class Base(MapFunction):
    history = []
    def map(self, value):
        self.history.append(value)
        seen.append(value)
        return len(self.history), len(seen)

class Derived(Base):
    def open(self, runtime_context):
        global model
        model = 10
        rates[Currency.EURO] = 3
    def map(self, value):
        return *super().map(value), Scorer().score(value), look_up(value), Order(value).convert(), Order(value)

class Registry:
    seen, count = set(), 0

numbers, MISSING = itertools.count(5), object()

def register(value):
    Registry.count += 1
    Registry.seen.add(value)
    return Registry.count, len(Registry.seen), next(numbers), id(MISSING)

@dataclasses.dataclass(frozen=True, slots=True)
class Scale(MapFunction):
    factor: int
    def map(self, value):
        return value * self.factor, dataclasses.asdict(self)

class Tariff:
    rate = 0

class Parcel:
    def get_price(self):
        return Tariff.rate

def compute_price(value):
    Tariff.rate = value
    return Parcel().get_price()

def create_list():
    return []

def create_groups(_):
    return collections.defaultdict(create_list)
"""


@pytest.fixture
def program(monkeypatch):
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    exec(PROGRAM, vars(module))
    return module


def test_each_job_has_its_own_globals_and_class_attributes_and_keeps_the_record_classes(program):
    for _ in range(2):
        actual = collect(create_environment().from_collection([1, 2]).map(program.Derived()))
        assert actual == [(1, 1, 10, 11, 3, program.Order(1)), (2, 2, 20, 12, 6, program.Order(2))]
    assert (program.seen, program.Base.history, program.model) == ([], [], None)


def test_state_stores_a_copied_function_by_its_name(program):
    def store(value):
        return to_pickle(create_groups(value))

    create_groups = program.create_groups
    (stored,) = collect(create_environment().from_collection([1]).map(store))
    assert pickle.loads(stored).default_factory is program.create_list


def test_closure_is_copied_except_for_what_cannot_be_pickled():
    call_count, copied, shared = 0, [], queue.Queue()

    def increment():
        nonlocal call_count
        call_count += 1

    def record(offset, value):
        increment()
        copied.append(value)
        shared.put(value)
        return call_count + offset, len(copied)

    stream = create_environment().from_collection("ab").map(functools.partial(record, 100))
    copied.append("added after the call of map")
    assert collect(stream) == [(101, 1), (102, 2)]
    assert (call_count, len(copied), list(shared.queue)) == (0, 1, ["a", "b"])


def test_jobs_do_not_repeat_the_numbers_of_the_global_generator():
    stream = create_environment().from_collection([0]).map(lambda _: random())
    assert collect(stream) != collect(stream)


def test_each_job_has_its_own_counters_and_namespace_classes(program):
    for value in range(2):
        actual = collect(create_environment().from_collection([value]).map(program.register))
        assert actual == [(1, 1, 5, id(program.MISSING))]


def test_shared_class_and_function_use_the_same_namespace_class(program):
    assert collect(create_environment().from_collection([4]).map(program.compute_price)) == [4]


def test_dataclass_function_keeps_its_fields(program):
    assert collect(create_environment().from_collection([2]).map(program.Scale(3))) == [(6, {"factor": 3})]
