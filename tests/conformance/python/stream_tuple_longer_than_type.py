"""Fields after those of the declared TUPLE type are dropped."""

from pyflink.common import Types
from pyflink.datastream import StreamExecutionEnvironment

env = StreamExecutionEnvironment.get_execution_environment()
env.set_parallelism(1)
lengths = env.from_collection(["fern"]).map(
    lambda word: (word, len(word), True), Types.TUPLE([Types.STRING(), Types.INT()])
)
with lengths.execute_and_collect() as results:
    print(list(results))
