"""A field of an aggregate's result may have the name of a grouping column."""

from pyflink.table import EnvironmentSettings, TableEnvironment
from pyflink.table.expressions import col
from pyflink.table.udf import udaf

t_env = TableEnvironment.create(EnvironmentSettings.in_batch_mode())
t_env.get_config().set("parallelism.default", "1")
summarize_laps = udaf(
    lambda frame: (frame["lane"].max(), frame["seconds"].min()),
    result_type="ROW<lane INT, best INT>",
    func_type="pandas",
)
laps = t_env.sql_query("SELECT * FROM (VALUES (1, 61), (1, 58), (2, 70)) AS t (lane, seconds)")
with laps.group_by(col("lane")).aggregate(summarize_laps).select(col("*")).execute().collect() as rows:
    print(sorted(tuple(row) for row in rows))
