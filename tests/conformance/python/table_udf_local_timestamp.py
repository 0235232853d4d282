"""With table.local-time-zone unset, a function receives a TIMESTAMP_LTZ as a time-zone-aware datetime."""

import datetime

from pyflink.table import EnvironmentSettings, TableEnvironment
from pyflink.table.expressions import col
from pyflink.table.udf import udf


@udf(result_type="BOOLEAN")
def is_after_cutoff(event_time):
    return event_time > datetime.datetime(1970, 1, 2, tzinfo=datetime.UTC)


t_env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
t_env.get_config().set("parallelism.default", "1")
events = t_env.sql_query("SELECT TO_TIMESTAMP_LTZ(200000000, 3) AS event_time")
with events.select(is_after_cutoff(col("event_time"))).execute().collect() as rows:
    print([row[0] for row in rows])
