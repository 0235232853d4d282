"""Counts the words of the files that are named, in batch mode, so that each word gives one line.

tailrace run word_count.py README.md
"""

import re
import sys

from tailrace.common import WatermarkStrategy
from tailrace.datastream import RuntimeExecutionMode, StreamExecutionEnvironment
from tailrace.datastream.connectors.file_system import FileSource, StreamFormat

env = StreamExecutionEnvironment.get_execution_environment()
env.set_runtime_mode(RuntimeExecutionMode.BATCH)
lines = FileSource.for_record_stream_format(StreamFormat.text_line_format(), *sys.argv[1:]).build()
counts = (
    env.from_source(lines, WatermarkStrategy.no_watermarks(), "lines")
    .flat_map(lambda line: ((word, 1) for word in re.findall(r"\w+", line.lower())))
    .key_by(lambda pair: pair[0])
    .sum(1)
)
with counts.execute_and_collect() as pairs:
    for word, count in sorted(pairs, key=lambda pair: (-pair[1], pair[0])):
        print(count, word)
