"""DataStream.cache()."""

import pytest
from helpers import SharedList, collect, create_environment, create_timestamped_stream, get_first_field
from tailrace.datastream import ProcessFunction


class EmitTimestamp(ProcessFunction):
    def process_element(self, value, ctx):
        yield value[0], ctx.timestamp()


def test_later_jobs_read_the_cache():
    env, computed = create_environment(2, execution_runtime__mode="BATCH"), SharedList()
    stream = (
        create_timestamped_stream(env, [(n, 10 * n) for n in range(9)])
        .rebalance()
        .map(lambda pair: computed.append(pair) or pair)
    )
    cached = stream.key_by(get_first_field).cache()
    with pytest.raises(ZeroDivisionError):  # What a job that fails has stored may be incomplete.
        collect(cached.map(lambda pair: 1 / 0))
    computed.clear()
    for _ in range(2):
        assert sorted(collect(cached.process(EmitTimestamp()))) == [(n, 10 * n) for n in range(9)]
        assert len(computed) == 9
    cached.invalidate()
    assert len(collect(cached)) == 9 and len(computed) == 18


def test_cache_requires_batch_mode():
    with pytest.raises(ValueError, match="needs batch mode"):
        collect(create_environment().from_collection([1]).cache())
