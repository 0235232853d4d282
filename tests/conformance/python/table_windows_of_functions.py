"""Count parcels in windows of rows, and run Python aggregates over frames and sliding windows."""

import os
from pathlib import Path

from pyflink.table import AggregateFunction, EnvironmentSettings, TableEnvironment
from pyflink.table.expressions import CURRENT_ROW, col, lit, row_interval
from pyflink.table.udf import udaf
from pyflink.table.window import Over, Slide, Tumble


class Heaviest(AggregateFunction):
    def create_accumulator(self):
        return [0]

    def accumulate(self, accumulator, kilos):
        accumulator[0] = max(accumulator[0], kilos)

    def merge(self, accumulator, accumulators):
        accumulator[0] = max(accumulator[0], *(other[0] for other in accumulators))

    def get_value(self, accumulator):
        return accumulator[0]


heaviest = udaf(Heaviest(), result_type="INT", accumulator_type="ARRAY<INT>")
mean = udaf(lambda kilos: kilos.mean(), result_type="DOUBLE", func_type="pandas")

source = Path(os.getcwd(), "parcels.csv")
parcels = [("van", 4), ("van", 9), ("bike", 1), ("van", 2), ("bike", 3), ("van", 7), ("van", 5)]
source.write_text("".join(f"{by},{kilos},2031-02-03 09:0{at}:00\n" for at, (by, kilos) in enumerate(parcels)))
t_env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
t_env.get_config().set("parallelism.default", "1")
t_env.execute_sql(f"""
    CREATE TABLE parcels (carrier STRING, kilos INT, ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'filesystem', 'path' = '{source}', 'format' = 'csv')
""")
table = t_env.from_path("parcels")
carrier, kilos, w = col("carrier"), col("kilos"), col("w")


def grouped(window, time):
    return table.window(window.on(col(time)).alias("w")).group_by(w, carrier)


last_two = Over.partition_by(carrier).order_by(col("ts")).preceding(row_interval(1)).following(CURRENT_ROW).alias("w")
results = {
    "pairs": grouped(Tumble.over(row_interval(2)), "pt").select(carrier, kilos.sum),
    "threes": grouped(Slide.over(row_interval(3)).every(row_interval(2)), "pt").select(carrier, kilos.sum),
    "sliding": grouped(Slide.over(lit(4).minutes).every(lit(2).minutes), "ts").select(carrier, w.end, heaviest(kilos)),
    "frame": table.over_window(last_two).select(carrier, kilos, mean(kilos).over(w)),
}
for name, result in results.items():
    with result.execute().collect() as rows:
        print(name, result.get_resolved_schema().get_column_names())
        for row in sorted(map(tuple, rows)):
            print(" ", *row)
