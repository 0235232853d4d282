"""A source that resumes from a position that it defines."""

import threading
import time

import pytest
from tailrace._core.enums import FunctionFlag, FunctionRole
from tailrace.table.udf import udf


def test_job_resumes_from_the_source_position_and_skips_rows_already_read(t_env, tmp_path):
    starts, has_failed = [], threading.Event()

    class BatchSource:
        """Emits the next ten rows only after the previous ten are checkpointed, so a checkpoint precedes the
        failure."""

        emitted = checkpointed = None

        def evaluate(self, call):
            if self.emitted is None:
                starts.append(int(call.get_position() or 0))
                self.emitted = self.checkpointed = starts[-1]
            self.checkpointed = max(self.checkpointed, int(call.get_checkpointed_position() or 0))
            if self.checkpointed == self.emitted < 40:
                call.add_results([(n,) for n in range(self.emitted, self.emitted + 10)], None)
                self.emitted += 10
                call.set_position(b"%d" % self.emitted)
            return self.emitted == 40

        def close(self, call):
            pass

    def delay_and_fail_once(n):
        time.sleep(0.005)  # So that checkpoints fall inside a call's rows.
        if n == 29 and not has_failed.is_set():
            has_failed.set()
            raise ZeroDivisionError
        return n

    settings = {"checkpointing.dir": f"{tmp_path}/state", "checkpointing.interval": "1 ms"}
    for key, value in settings.items():
        t_env.get_config().set(f"execution.{key}", value)
    t_env.get_config().set("tailrace.batch-rows", "3").set("restart-strategy.type", "none")
    t_env._session.register("tens", lambda owner: BatchSource(), FunctionRole.SOURCE, FunctionFlag.BOUNDED)
    t_env.create_temporary_system_function("delay_and_fail_once", udf(delay_and_fail_once, result_type="INT"))
    t_env.execute_sql("CREATE TABLE tens (n INT) WITH ('connector' = 'application', 'name' = 'tens')")
    t_env.execute_sql(f"CREATE TABLE t (n INT) WITH ('connector'='filesystem', 'path'='{tmp_path}/t', 'format'='csv')")
    with pytest.raises(ZeroDivisionError):
        t_env.execute_sql("INSERT INTO t SELECT delay_and_fail_once(n) FROM tens").wait()
    restarted = type(t_env).create(t_env.get_config().get_configuration())
    restarted._session.register("tens", lambda owner: BatchSource(), FunctionRole.SOURCE, FunctionFlag.BOUNDED)
    restarted.create_temporary_system_function("delay_and_fail_once", udf(delay_and_fail_once, result_type="INT"))
    for name in ("tens", "t"):
        restarted.execute_sql(t_env._context.get_create_statement(t_env._context.resolve_path(name)))
    restarted.execute_sql("INSERT INTO t SELECT delay_and_fail_once(n) FROM tens").wait()
    assert starts == [0, 20]
    assert sorted(int(n) for path in (tmp_path / "t").glob("part-*") for n in path.read_text().split()) == [*range(40)]
