"""Programs that share a checkpoint directory."""

import itertools
import threading

from helpers import SharedList, create_environment


def run_program(directory, records, job_name=None):
    received = SharedList()
    env = create_environment(execution_checkpointing_dir=str(directory))
    env.from_collection(records).add_sink(lambda record: received.append(record))
    env.execute(job_name) if job_name else env.execute_async().get_job_execution_result().result()
    return received


def test_finished_program_is_skipped_only_for_the_same_records(tmp_path):
    assert run_program(tmp_path, ["a", "b"]) == ["a", "b"]
    assert run_program(tmp_path, ["a", "c"]) == ["a", "c"]
    assert run_program(tmp_path, ["a", "b"]) == []


def test_programs_with_different_names_are_separate_jobs(tmp_path):
    assert run_program(tmp_path, range(2), "first") == run_program(tmp_path, range(2), "second") == [0, 1]
    assert run_program(tmp_path, range(2), "first") == []


def test_edited_program_keeps_the_state_of_an_operator_with_a_uid(tmp_path):
    def run_until_first_record(edit):
        received, has_received = SharedList(), threading.Event()
        env = create_environment(execution_checkpointing_dir=str(tmp_path))
        ones = env.from_collection(itertools.repeat(1)).uid("ones")
        counts = ones.key_by(lambda record: 0).reduce(lambda total, record: total + record).uid("counts")
        edit(counts).add_sink(lambda record: received.append(record) or has_received.set())
        client = env.execute_async()
        assert has_received.wait(60)
        client.cancel().result()
        return received

    before = run_until_first_record(lambda counts: counts)
    after = run_until_first_record(lambda counts: counts.map(lambda total: -total))
    assert after[0] == -(before[-1] + 1)
