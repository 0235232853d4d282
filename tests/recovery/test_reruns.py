"""Edits for which skipping the job, or starting it without state, would lose or duplicate rows."""

import shutil

import pytest
from stateful_jobs import STORED_V1
from workspace import define_sink, define_source

SOURCE, BOUNDED_SOURCE, SINK = define_source(), define_source(is_watched=False), define_sink()
COPY = "INSERT INTO sink SELECT id FROM source;\n"
OVERWRITE = "INSERT OVERWRITE sink SELECT id FROM source;\n"
JOB = SOURCE + SINK + COPY
BATCH_MODE = "execution.runtime-mode=batch"


@pytest.mark.parametrize("remedy", ["old_name", "recovery_path", "savepoint", "removal"])
def test_changed_name_is_rejected_and_each_remedy_works(workspace, remedy):
    workspace.run_until(JOB, {"output": [1, 2, 3]}, "pipeline.name=old")
    workspace.write_input("input/b.csv", [4])
    message = workspace.run_failing(JOB, "pipeline.name=new")
    assert "ran as job 'old'" in message and "recovery.path 'checkpoints/job-1'" in message
    assert "remove 'checkpoints/job-1'" in message
    settings, expected = ["pipeline.name=new"], [1, 2, 3, 4]
    if remedy == "old_name":
        settings = ["pipeline.name=old"]
    elif remedy == "recovery_path":
        settings.append("execution.state-recovery.path=checkpoints/job-1")
    elif remedy == "savepoint":
        workspace.run_state("checkpoints", "--savepoint", "saved")
        settings.append("execution.state-recovery.path=saved")
    else:
        shutil.rmtree(workspace.path / "checkpoints/job-1")
        expected = [1, 1, 2, 2, 3, 3, 4]
    workspace.run_until(JOB, {"output": expected}, *settings)
    workspace.write_input("input/c.csv", [5])
    workspace.run_until(JOB, {"output": [*expected, 5]}, settings[0])


def test_overwrite_does_not_start_from_a_savepoint_whose_rows_it_would_remove(workspace):
    script, recovery = SOURCE + SINK + OVERWRITE, "execution.state-recovery.path=saved"
    workspace.run_until(script, {"output": [1, 2, 3]})
    workspace.run_state("checkpoints", "--savepoint", "saved")
    shutil.rmtree(workspace.path / "checkpoints")
    assert "would remove the rows that were written before" in workspace.run_failing(script, recovery)
    workspace.run(script, recovery, "execution.state-recovery.ignore-unclaimed-state=true", command="check")


def test_changed_name_of_a_finished_job_is_rejected_unless_it_overwrites(workspace):
    workspace.run(BOUNDED_SOURCE + SINK + COPY, BATCH_MODE, "pipeline.name=old")
    assert "ran as job 'old'" in workspace.run_failing(BOUNDED_SOURCE + SINK + COPY, BATCH_MODE, "pipeline.name=new")
    for name in ("first", "second"):
        workspace.run(BOUNDED_SOURCE + SINK + OVERWRITE, BATCH_MODE, f"pipeline.name={name}")
        assert workspace.read_rows() == [1, 2, 3]


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_finished_insert_runs_again_after_an_overwrite_has_removed_its_rows(workspace, is_interrupted):
    first_part = BOUNDED_SOURCE + SINK + OVERWRITE
    script = first_part + "INSERT INTO sink VALUES (9);"
    workspace.run(script, BATCH_MODE)
    workspace.write_input("input/b.csv", [4])
    assert "unless an earlier statement" in workspace.run(script, BATCH_MODE, command="check").stderr
    if is_interrupted:
        workspace.run(first_part, BATCH_MODE)
    workspace.run(script, BATCH_MODE)
    assert workspace.run(script, BATCH_MODE).stderr.count("is not run again") == 2
    assert workspace.read_rows() == [1, 2, 3, 4, 9]


def test_finished_insert_that_a_later_statement_overwrites_stays_finished(workspace):
    script = BOUNDED_SOURCE + SINK + "INSERT INTO sink VALUES (9);" + OVERWRITE
    for _ in range(2):
        workspace.run(script, BATCH_MODE)
        assert workspace.read_rows() == [1, 2, 3]


def test_finished_insert_whose_rows_are_partly_overwritten_is_rejected(workspace):
    sink = define_sink(columns="id BIGINT, p STRING").replace(" WITH", " PARTITIONED BY (p) WITH")
    script = BOUNDED_SOURCE + sink + "INSERT OVERWRITE sink SELECT id, 'a' FROM source;"
    script += "INSERT INTO sink VALUES (8, 'a'), (9, 'b');"
    workspace.run(script, BATCH_MODE)
    workspace.write_input("input/b.csv", [4])
    message = workspace.run(script, BATCH_MODE, status=1).stderr
    assert "removed part of its output" in message
    (remaining_file,) = (workspace.path / "output").glob(f"*/*{message.split()[-1]}*")
    remaining_file.unlink()
    workspace.run(script, BATCH_MODE)
    assert (workspace.read_rows("output/p=a"), workspace.read_rows("output/p=b")) == ([1, 2, 3, 4, 8], [9])


def test_finished_job_is_not_skipped_once_its_source_is_watched(workspace):
    workspace.run(BOUNDED_SOURCE + SINK + COPY)
    assert "now has a source.monitor-interval" in workspace.run_failing(JOB)
    workspace.run_until(SOURCE + define_sink(path="second") + COPY, {"second": [1, 2, 3]})


def test_watched_job_that_a_limit_has_ended_stays_finished(workspace):
    script = SOURCE + SINK + "INSERT INTO sink SELECT id FROM source LIMIT 2;"
    workspace.run(script)
    assert "is not run again" in workspace.run(script.replace("20ms", "30ms")).stderr


@pytest.fixture
def stored_workspace(workspace):
    """A workspace in which the first release ran SOURCE + SINK + COPY and wrote the rows 0 to 3."""
    shutil.unpack_archive(STORED_V1 / "script_of_three_jobs.tar.gz", workspace.path)
    workspace.write_input("input/b.csv", [4])
    return workspace


def test_stored_job_without_a_descriptor_resumes_with_a_renamed_file_sink(stored_workspace):
    script = SOURCE + define_sink("renamed") + COPY.replace("sink", "renamed")
    stored_workspace.run_until(script, {"output": [0, 1, 2, 3, 4]})


@pytest.mark.parametrize("sink_name", ["sink", "renamed"])
def test_stored_job_without_a_descriptor_rejects_a_renamed_source_until_it_has_run(stored_workspace, sink_name):
    script = define_source("events") + define_sink(sink_name) + f"INSERT INTO {sink_name} SELECT id FROM events;"
    assert "with a renamed table" in stored_workspace.run_failing(script)
    stored_workspace.run_until(JOB, {"output": [0, 1, 2, 3, 4]})
    stored_workspace.write_input("input/c.csv", [5])
    stored_workspace.run_until(script, {"output": [0, 1, 2, 3, 4, 5]})


@pytest.mark.parametrize("is_watched", [False, True], ids=["finished", "stopped"])
@pytest.mark.parametrize("path", ["input/a.csv", "moved"])
def test_renamed_table_with_another_path_to_the_same_files_is_rejected(workspace, is_watched, path):
    if is_watched:
        workspace.run_until(JOB, {"output": [1, 2, 3]})
    else:
        workspace.run(BOUNDED_SOURCE + SINK + COPY)
    if path == "moved":
        (workspace.path / "input").rename(workspace.path / path)
    script = define_source("events", path, is_watched) + SINK + COPY.replace("source", "events")
    assert "checkpoints/job-1" in workspace.run_failing(script)
    assert workspace.read_rows() == [1, 2, 3]


def test_job_over_other_files_is_new_after_the_input_of_a_stopped_one_is_deleted(workspace):
    workspace.run_until(JOB, {"output": [1, 2, 3]})
    shutil.rmtree(workspace.path / "input")
    workspace.write_input("more/a.csv", [7])
    script = define_source("events", "more") + SINK + COPY.replace("source", "events")
    workspace.run_until(script, {"output": [1, 2, 3, 7]})


def test_original_statement_is_rejected_alongside_its_edited_version(workspace):
    edited = "INSERT INTO sink SELECT id * 10 FROM source;"
    workspace.run_until(JOB, {"output": [1, 2, 3]})
    for value in (4, 5):
        workspace.write_input(f"input/{value}.csv", [value])
        workspace.run_until(SOURCE + SINK + edited, {"output": [1, 2, 3, *range(40, value * 10 + 1, 10)]})
    assert "as an edit of it" in workspace.run_failing(SOURCE + SINK + edited + COPY)


def test_file_excluded_by_a_narrower_path_is_not_read_again(workspace):
    workspace.write_input("input/excluded.txt", [4])
    workspace.write_input("input/deleted.csv", [5])
    workspace.run_until(JOB, {"output": [1, 2, 3, 4, 5]})
    (workspace.path / "input/deleted.csv").unlink()
    process = workspace.start(define_source(path="input/*.csv") + SINK + COPY)
    # Both files are missing from the first listing, so their timeouts would end together.
    workspace.wait_until(process, lambda: "of 3 splits" not in workspace.run_state("checkpoints").stdout)
    workspace.stop(process)
    workspace.write_input("input/new.csv", [6])
    workspace.run_until(JOB, {"output": [1, 2, 3, 4, 5, 6]})
