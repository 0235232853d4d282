"""A thief tries a stolen card with a few tiny payments, and then makes a large one. This keyed process function counts
each card's tiny payments, and a timer forgets them after a minute.

    tailrace run fraud_alerts.py payments.csv
"""

import sys
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from tailrace.common import Duration, Types, WatermarkStrategy
from tailrace.datastream import KeyedProcessFunction, RuntimeContext, StreamExecutionEnvironment
from tailrace.datastream.connectors.file_system import FileSource, StreamFormat
from tailrace.datastream.state import ValueStateDescriptor

TINY_CENTS, LARGE_CENTS, SUSPICIOUS_TRIES, MEMORY_MS = 200, 30_000, 2, 60_000


class Payment(NamedTuple):
    card: str
    cents: int
    time_ms: int


def parse(line: str) -> Payment:
    card, cents, paid_at = line.split(",")
    return Payment(card, int(cents), int(datetime.fromisoformat(paid_at + "Z").timestamp() * 1000))


class WatchCards(KeyedProcessFunction):
    def open(self, runtime_context: RuntimeContext) -> None:
        self.tries = runtime_context.get_state(ValueStateDescriptor("tries", Types.TUPLE([Types.INT(), Types.LONG()])))

    def process_element(self, value: Payment, ctx: KeyedProcessFunction.Context) -> Iterator[str]:
        count, forget_at_ms = self.tries.value() or (0, 0)
        # The timer waits for the watermark, so a payment may come while older tries are still here.
        if value.time_ms > forget_at_ms:
            count = 0
        ctx.timer_service().delete_event_time_timer(forget_at_ms)
        if value.cents <= TINY_CENTS:
            self.tries.update((count + 1, value.time_ms + MEMORY_MS))
            ctx.timer_service().register_event_time_timer(value.time_ms + MEMORY_MS)
            return
        self.tries.clear()
        if count >= SUSPICIOUS_TRIES:
            yield f"{value.card}: {value.cents} cents after {count} tries"

    def on_timer(self, timestamp: int, ctx: KeyedProcessFunction.OnTimerContext) -> None:
        self.tries.clear()


env = StreamExecutionEnvironment.get_execution_environment()
source = FileSource.for_record_stream_format(StreamFormat.text_line_format(), sys.argv[1]).build()
in_order = WatermarkStrategy.for_bounded_out_of_orderness(Duration.of_seconds(5))
(
    env.from_source(source, WatermarkStrategy.no_watermarks(), "payments")
    .map(parse)
    .assign_timestamps_and_watermarks(in_order.with_timestamp_assigner(lambda payment, _: payment.time_ms))
    .filter(lambda payment: not TINY_CENTS < payment.cents < LARGE_CENTS)
    .key_by(lambda payment: payment.card)
    .process(WatchCards())
    .uid("watch-cards")
    .print()
    .set_parallelism(1)
)
env.execute("fraud alerts")
