"""Functions, their state and their timers."""

import asyncio
import dataclasses
import itertools
import threading
import time
import traceback
from decimal import Decimal

import pytest
from helpers import SharedList, collect, create_environment, create_timestamped_stream, get_first_field
from tailrace import _native
from tailrace.common import Row, RowKind, Time, Types
from tailrace.datastream import (
    AsyncDataStream,
    AsyncFunction,
    AsyncRetryStrategy,
    BroadcastProcessFunction,
    CheckpointedFunction,
    KeyedBroadcastProcessFunction,
    KeyedProcessFunction,
    MapFunction,
    ProcessFunction,
    RuntimeExecutionMode,
    SinkFunction,
    SourceFunction,
    TimeDomain,
)
from tailrace.datastream.state import ListStateDescriptor, MapStateDescriptor, StateTtlConfig, ValueStateDescriptor

ANY = Types.PICKLED_BYTE_ARRAY()


@dataclasses.dataclass(frozen=True)
class Point:
    x: str
    y: str


def test_every_value_round_trips_through_the_record_encoding():
    cyclic = [1]
    cyclic.append(cyclic)
    values = [None, True, -(1 << 63), 1 << 63, -0.0, "é\0", "\ud800", "x" * 70000, b"", (), [1, (2, {"a": None})]]
    values += [list(range(300)), {3}, Decimal("1.50"), Point("a", "b"), Row(a=Row(1)), Row.of_kind(RowKind.DELETE, 1)]
    for value in values:
        decoded = _native.decode(_native.encode(value))
        assert (decoded, type(decoded), repr(decoded)) == (value, type(value), repr(value))
    decoded = _native.decode(_native.encode(cyclic))
    assert decoded[1] is decoded


def test_record_encoding_is_stable():
    stored = b"t\x05i\0\0\0\0\0\0\0\x07s\x01am\x02NTd\x3f\xf8\0\0\0\0\0\0r\x03l\x01s\x01nl\x01F"
    value = (7, "a", {None: True}, 1.5, Row.of_kind(RowKind.DELETE, n=False))
    assert (_native.encode(value), _native.decode(stored)) == (stored, value)
    for length in range(len(stored)):
        with pytest.raises(ValueError):
            _native.decode(stored[:length])


def test_equal_keys_have_equal_encodings():
    word = "shared"
    pairs = [(Point(word, word), Point(word, "".join(["sha", "red"]))), ({"a": 1, "b": 2}, {"b": 2, "a": 1})]
    pairs += [(frozenset([0, 8, 16]), frozenset([16, 8, 0]))]
    for one, other in pairs:
        assert _native.encode_key(one) == _native.encode_key(other)
        assert _native.decode(_native.encode_key(one)) == other


def test_function_captures_its_variables_when_it_is_passed():
    env = create_environment()
    numbers, scaled = env.from_collection([1]), []
    for factor in (2, 3):
        scaled.append(numbers.map(lambda number: number * factor))  # noqa: B023
    assert sorted(collect(scaled[0].union(scaled[1]))) == [2, 3]


def test_mutation_in_one_branch_is_invisible_to_another():
    lists = create_environment().from_collection([[0]])
    branches = [lists.map(lambda items, label=label: items.append(label) or items) for label in "ab"]
    assert sorted(collect(branches[0].union(branches[1]))) == [[0, "a"], [0, "b"]]


def test_in_place_reduce_emits_copies():
    keyed = create_environment().from_collection([[1], [2], [3]]).key_by(lambda _: 0)
    assert collect(keyed.reduce(lambda accumulated, addition: accumulated.extend(addition) or accumulated)) == [
        [1],
        [1, 2],
        [1, 2, 3],
    ]


class MutateStateInPlace(MapFunction):
    def open(self, runtime_context):
        self.seen = runtime_context.get_state(ValueStateDescriptor("seen", ANY))
        self.lists = runtime_context.get_map_state(MapStateDescriptor("lists", ANY, ANY))

    def map(self, value):
        if self.seen.value() is None:
            self.seen.update([])
            self.lists.put_all({"kept": [], "removed": [], "replaced": []})
        self.seen.value().append(value)
        for items in self.lists.values():
            if items is not None:
                items.append(value)
        del self.lists["removed"]
        self.lists["replaced"] = None
        assert dict(self.lists.items()) == {"kept": self.seen.value(), "replaced": None}
        return len(self.lists["kept"])


@pytest.mark.parametrize("batch_rows", [1, 2, 1024])
def test_in_place_mutation_of_state_does_not_depend_on_batch_size(batch_rows):
    keyed = create_environment(tailrace_batch__rows=batch_rows).from_collection("aaaaa").key_by(str)
    assert collect(keyed.map(MutateStateInPlace())) == [1, 2, 3, 4, 5]


class ReadExpiringState(MapFunction):
    def open(self, runtime_context):
        def with_ttl(descriptor, ttl_builder):
            descriptor.enable_time_to_live(ttl_builder.build())
            return descriptor

        short_ttl, long_ttl = (
            StateTtlConfig.new_builder(Time.milliseconds(1)),
            StateTtlConfig.new_builder(Time.hours(1)),
        )
        self.values = [
            runtime_context.get_state(with_ttl(ValueStateDescriptor(f"v{id(t)}", ANY), t))
            for t in (short_ttl, long_ttl)
        ]
        self.list = runtime_context.get_list_state(with_ttl(ListStateDescriptor("list", ANY), short_ttl))
        self.map_state = runtime_context.get_map_state(with_ttl(MapStateDescriptor("map", ANY, ANY), short_ttl))

    def map(self, value):
        time.sleep(0.005)
        actual = (
            [item.value() for item in self.values],
            list(self.list),
            self.map_state.contains(0),
            self.map_state.is_empty(),
        )
        for item in self.values:
            item.update(value)
        self.list.add(value)
        self.map_state.put(0, value)
        return actual


@pytest.mark.parametrize("batch_rows", [1, 1024])
def test_state_expires_after_its_ttl(batch_rows):
    keyed = create_environment(tailrace_batch__rows=batch_rows).from_collection([1, 2, 3]).key_by(lambda _: 0)
    assert collect(keyed.map(ReadExpiringState())) == [([None, last], [], False, True) for last in (None, 1, 2)]


class RegisterProcessingTimer(KeyedProcessFunction):
    def process_element(self, value, ctx):
        timers = ctx.timer_service()
        now = timers.current_processing_time()
        timers.register_processing_time_timer(now + 1)
        timers.register_processing_time_timer(now + 5)
        timers.delete_processing_time_timer(now + 1)
        self.fire_time = now + 5

    def on_timer(self, timestamp, ctx):
        yield ctx.get_current_key(), timestamp - self.fire_time, ctx.time_domain()


def test_processing_time_timer_fires_while_the_source_blocks():
    def generate_then_block():
        yield "k"
        threading.Event().wait(60)

    ticks = create_environment(2).from_collection(generate_then_block()).key_by(str).process(RegisterProcessingTimer())
    assert ticks.execute_and_collect(limit=1) == [("k", 0, TimeDomain.PROCESSING_TIME)]


class EmitKeyEnd(KeyedProcessFunction):
    def process_element(self, value, ctx):
        ctx.timer_service().register_event_time_timer(5)
        yield value

    def on_timer(self, timestamp, ctx):
        yield ctx.get_current_key(), "end"


def test_batch_mode_processes_each_key_in_timestamp_order_and_then_its_timers():
    env = create_environment(tailrace_batch__rows=2).set_runtime_mode(RuntimeExecutionMode.AUTOMATIC)
    records = [("bb", 3), ("c", "y", 2), ("bb", 1), ("c", "x", 2), ("bb", 9)]
    assert collect(create_timestamped_stream(env, records).key_by(get_first_field).process(EmitKeyEnd())) == [
        *[("c", "y", 2), ("c", "x", 2), ("c", "end")],
        *[("bb", 1), ("bb", 3), ("bb", 9), ("bb", "end")],
    ]


RULES = MapStateDescriptor("rules", ANY, ANY)


class CountRules:
    def process_element(self, value, ctx):
        if value is None:
            ctx.get_broadcast_state(RULES).put(0, 0)
        yield value, len(list(ctx.get_broadcast_state(RULES).keys()))

    def process_broadcast_element(self, value, ctx):
        ctx.get_broadcast_state(RULES)[value] = True


class NonKeyedCountRules(CountRules, BroadcastProcessFunction):
    pass


class KeyedCountRules(CountRules, KeyedBroadcastProcessFunction):
    pass


@pytest.mark.parametrize("is_keyed", [False, True])
def test_batch_mode_processes_the_broadcast_input_first(is_keyed):
    env = create_environment(2, tailrace_batch__rows=1).set_runtime_mode(RuntimeExecutionMode.BATCH)
    records, rules = env.from_collection("abc"), env.from_collection(range(50)).broadcast(RULES)
    counts = (
        (records.key_by(str) if is_keyed else records)
        .connect(rules)
        .process(KeyedCountRules() if is_keyed else NonKeyedCountRules())
    )
    assert sorted(collect(counts)) == [("a", 50), ("b", 50), ("c", 50)]


class FailsOnce(MapFunction, CheckpointedFunction):
    """Counts in an attribute, which only operator state carries over a restart."""

    def initialize_state(self, context):
        self.state = context.get_operator_state_store().get_list_state(ListStateDescriptor("count", ANY))
        self.count, self.snapshots = sum(self.state), 0

    def snapshot_state(self, context):
        self.state.update([self.count])
        self.snapshots += self.count > 0

    def open(self, runtime_context):
        self.attempt, self.restored = runtime_context.get_attempt_number(), self.count

    def map(self, value):
        self.count += 1
        if self.attempt == 0:
            time.sleep(0.001)
            if self.snapshots >= 3:  # Checkpoints come one at a time, so the second is complete.
                raise OSError("a transient error")
        return self.attempt, self.restored > 0, self.count - value


def test_restart_strategy_resumes_from_operator_state_after_an_exception(tmp_path):
    seen = SharedList()
    env = create_environment(
        execution_checkpointing_dir=str(tmp_path), restart__strategy_type="fixed-delay", tailrace_batch__rows=16
    )
    env._settings.set_string("restart-strategy.fixed-delay.delay", "1 ms")
    env.enable_checkpointing(1)
    env.from_collection(range(1, 20000)).map(FailsOnce()).add_sink(lambda record: seen.append(record))
    env.execute()
    assert {drift for _, _, drift in seen} == {0}
    assert (1, True, 0) in seen


class UnboundedSource(SourceFunction):
    def run(self):
        return itertools.count()


class FailOnClose(SinkFunction):
    def invoke(self, value, context):
        pass

    def close(self):
        raise LookupError("at the close")


def test_exception_propagates_with_its_traceback():
    def divide(number):
        return 1 // (number - 5000)

    with pytest.raises(ZeroDivisionError) as raised:
        collect(create_environment(2).add_source(UnboundedSource()).rebalance().map(divide))
    assert traceback.extract_tb(raised.value.__traceback__)[-1].name == "divide"
    env = create_environment()
    env.from_collection([1]).add_sink(FailOnClose())
    with pytest.raises(LookupError, match="at the close"):
        env.execute()


def test_closing_the_results_stops_an_unbounded_flat_map():
    unbounded = create_environment(2).from_collection([0]).flat_map(itertools.count).rebalance()
    assert len(unbounded.execute_and_collect(limit=10)) == 10


def test_operator_without_consumers_runs_exactly_once():
    env, seen = create_environment(), SharedList()
    env.from_collection([1, 2]).map(lambda number: seen.append(number))
    env.execute()
    assert seen == [1, 2]
    with pytest.raises(ValueError, match="nothing to run"):
        env.execute()


class RegisterTimerWithoutKey(ProcessFunction):
    def process_element(self, value, ctx):
        ctx.timer_service().register_event_time_timer(1)


@pytest.mark.parametrize(
    "transform, error, expected_message",
    [
        (lambda s: s.map(MutateStateInPlace()), RuntimeError, "call key_by first"),
        (lambda s: s.process(RegisterTimerWithoutKey()), RuntimeError, "require a keyed stream"),
        (lambda s: s.process(RegisterProcessingTimer()), TypeError, "call key_by before"),
        (lambda s: s.map(str).uid("u").map(str).uid("u"), ValueError, "two operators"),
        (lambda s: s.map(lambda _: (1,), Types.TUPLE([Types.INT()] * 2)), TypeError, "2 fields"),
        (lambda s: s.map(lambda _: threading.Lock()).rebalance(), TypeError, "pickle"),
        (lambda s: s.partition_custom(lambda key, count: count, str), ValueError, "partitions are 0 to 1"),
        (lambda s: s.union(s.map(str, Types.STRING())), TypeError, "one type"),
        (
            lambda s: s.connect(s.broadcast(RULES)).process(NonKeyedCountRules()),
            RuntimeError,
            "process_broadcast_element",
        ),
    ],
)
def test_invalid_program_raises_a_specific_error(transform, error, expected_message):
    with pytest.raises(error, match=expected_message):
        collect(transform(create_environment(2).from_collection([None])))


class Lookup(AsyncFunction):
    def open(self, runtime_context):
        self.attempts, self.pending, self.max_pending = {}, 0, 0

    async def async_invoke(self, value):
        self.attempts[value] = self.attempts.get(value, 0) + 1
        self.pending += 1
        self.max_pending = max(self.max_pending, self.pending)
        try:
            await asyncio.sleep(60 if value == 3 else (9 - value) / 1000)
        finally:
            self.pending -= 1
        if value == 5 and self.attempts[value] < 3:
            raise ConnectionError
        return [(value, self.attempts[value], self.max_pending)]

    def timeout(self, value):
        return [(value, "timed out", self.max_pending)]


def test_asynchronous_calls_overlap_keep_their_order_retry_and_time_out():
    retries = AsyncRetryStrategy.fixed_delay(2, 1, None, lambda error: isinstance(error, ConnectionError))
    numbers = create_environment().from_collection(range(8))
    actual = collect(AsyncDataStream.ordered_wait_with_retry(numbers, Lookup(), Time.seconds(1), retries, capacity=4))
    assert actual == [(value, {3: "timed out", 5: 3}.get(value, 1), 4) for value in range(8)]


def test_records_may_have_local_classes_and_functions_may_reference_modules():
    @dataclasses.dataclass
    class Local:
        number: int

    class ModuleReferencingMap(MapFunction):
        def __init__(self):
            self.module = itertools

        def map(self, value):
            return Local(next(self.module.count(value)))

    assert collect(create_environment(2).from_collection([7]).map(ModuleReferencingMap()).rebalance()) == [Local(7)]


def test_float_is_collected_as_its_shortest_decimal():
    record_type = Types.ROW(
        [Types.FLOAT(), Types.TUPLE([Types.DOUBLE(), Types.MAP(Types.INT(), Types.LIST(Types.FLOAT()))])]
    )
    record = Row(19.99, (0.10000000149011612, {1: [0.1, None]}))
    (actual,) = collect(create_environment().from_collection([record], record_type))
    assert list(actual) == list(record)


def test_very_long_program_runs():
    stream = create_environment(2).from_collection([0])
    for step in range(1200):
        stream = stream.flat_map(lambda number: [number + 1])
        if step % 40 == 0 and step < 600:
            stream = stream.key_by(abs).reduce(max)
    assert collect(stream) == [1200]
