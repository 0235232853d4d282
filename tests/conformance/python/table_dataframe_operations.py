"""The relational operations of pyflink.dataframe, with their column names and their treatment of NULL."""

from datetime import datetime, timedelta

import pyflink.dataframe as pf
from pyflink.dataframe import col

pf.config.set("execution.runtime-mode", "batch").set("parallelism.default", "1")


def show(label, frame, is_ordered=False):
    rows = [repr(tuple(row)) for row in frame.collect()]
    print(label, frame.columns, *(rows if is_ordered else sorted(rows)))


hives = pf.from_records(
    [(1, "north", 9.5, ["a", "b"]), (2, "north", None, []), (3, "south", float("nan"), None), (4, None, 2.0, ["c"])],
    ["id", "site", "kg", "tags"],
)
sites = pf.from_dict({"site": ["north", "west"], "altitude": [300, 40]})
yields = hives.drop("tags")

show("filter", yields.filter("id < 3", lambda frame: frame.id > 0, site="north").rename({"kg": "mass"}))
show("fill", yields.fill_nan(None).fill_null(0).fill_null("?").with_column("next_id", col("id") + 1))
show("drop", yields.drop_nan().drop_null(["site"]))
show("sort", yields.drop("kg").sort(["site", "id"], descending=[True, False]), True)
show("nulls", yields.drop("kg").sort(["site", "id"], nulls_first=True), True)
show("top", yields.top_n(1, order_by="site").select("id"))
show("last", yields.drop_duplicates("site", keep="last", order_by="id").select("site", "id"))
show("agg", yields.group_by("site").agg(col("id").max.alias("last_id"), hive_count=col("id").count))
show("full", yields.drop("kg").join(sites, on="site", how="full"))
show("anti", yields.drop("kg").join(sites, on="site", how="anti"))
show("keys", yields[["id"]].join(sites, left_on=col("id") * 10, right_on="altitude"))
show("explode", hives.select("tags", "id").explode("tags"))
show("zip", hives.select("id", "tags", copy=col("tags")).explode(["tags", "copy"], ignore_empty_and_null=True))
show(
    "sql",
    pf.sql("WITH high AS (SELECT * FROM sites WHERE altitude > 100) SELECT id FROM y JOIN high USING (site)", y=yields),
)

visits = pf.from_dict({"at": [datetime(2024, 5, 1, 9, minute) for minute in (1, 4, 12)]}, watermark=("at", "`at`"))
windows = visits.tumble(on="at", size=timedelta(minutes=10))
show("tumble", windows.group_by("window_start", "window_end").agg(visit_count=col("at").count))
print(pf.range(3).take(2, include_row_kind=True), pf.range(0).schema.get_field_names())
