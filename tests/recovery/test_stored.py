"""Every release must restore the checkpoints under stored/. They are never regenerated."""

import ctypes
import os
import shutil

import pytest
from stateful_jobs import JOBS, MINI_BATCH, STORED_V1, STORED_V2
from support.changelog import materialize_changelog
from workspace import define_source

VERSION_1_JOBS = {path.name.removesuffix(".tar.gz") for path in STORED_V1.iterdir()}


def unpack_checkpoint(job_directory, name, stored_directory=STORED_V1):
    """Unpack the stored checkpoint `name`, and return the output that its job printed before it stopped."""
    shutil.unpack_archive(stored_directory / f"{name}.tar.gz", job_directory.path / "checkpoints")
    return (job_directory.path / "checkpoints" / "printed").read_text()


def resume_stored_job(job_directory, name, *settings, stored_directory=STORED_V1, **options):
    shutil.rmtree(job_directory.path / "checkpoints", ignore_errors=True)
    before = unpack_checkpoint(job_directory, name, stored_directory)
    rest = job_directory.run(JOBS[name][0], *settings, **options)
    assert "resuming from checkpoint" in rest.stderr
    assert materialize_changelog(before) != materialize_changelog(before + rest.stdout)
    return materialize_changelog(before + rest.stdout)


@pytest.mark.parametrize("name", JOBS)
def test_stored_checkpoint_resumes_on_another_thread_count(job_directory, name):
    expected = materialize_changelog(job_directory.run(*JOBS[name], checkpoints=None).stdout)
    for directory in (STORED_V1, STORED_V2) if name in VERSION_1_JOBS else (STORED_V2,):
        actual = resume_stored_job(job_directory, name, *JOBS[name][1:], stored_directory=directory, threads=3)
        assert actual == expected, directory.name


@pytest.mark.parametrize("name", ["group", "group_mini_batch", "group_of_updates", "top_three", "top_mini_batch"])
def test_mini_batching_may_be_switched_between_runs(job_directory, name):
    switched = () if JOBS[name][1:] else MINI_BATCH
    assert resume_stored_job(job_directory, name, *switched) == materialize_changelog(
        job_directory.run(*JOBS[name], checkpoints=None).stdout
    )


@pytest.mark.parametrize("name", JOBS)
def test_stored_operator_can_be_listed_and_dumped(job_directory, name):
    unpack_checkpoint(job_directory, name, STORED_V1 if name in VERSION_1_JOBS else STORED_V2)
    rows = [
        line.split() for line in job_directory.run_state("checkpoints").stdout.splitlines() if line.startswith("   ")
    ]
    numbers = [row[0] for row in rows if int(row[1]) or row[-1] == "read)"]
    assert numbers and all(job_directory.run_state("checkpoints", "--dump", number).stdout for number in numbers)


@pytest.mark.parametrize("name", ["hop", "lookup_join", "session"])
def test_version_1_is_migrated_by_a_checkpoint_and_by_a_savepoint(job_directory, name):
    expected = materialize_changelog(job_directory.run(*JOBS[name], checkpoints=None).stdout)
    before = unpack_checkpoint(job_directory, name)
    job_directory.run_state("checkpoints", "--savepoint", "converted")
    shutil.copytree(job_directory.path / "checkpoints", job_directory.path / "original")
    resumed = job_directory.run(*JOBS[name], "tailrace.memory-limit=1b", stop_after=2).stdout
    for pattern in ("converted/state-*", "checkpoints/job-1/state-*"):
        assert {path.read_bytes()[-8:] for path in job_directory.path.glob(pattern)} == {b"TRRUN\0\0\2"}
    assert materialize_changelog(before + resumed + job_directory.run(*JOBS[name], threads=3).stdout) == expected
    for savepoint in ("converted", "original"):
        recovery_setting = f"execution.state-recovery.path={savepoint}"
        rest = job_directory.run(*JOBS[name], recovery_setting, threads=3, checkpoints=f"from-{savepoint}").stdout
        assert materialize_changelog(before + rest) == expected


VARIANCES = """SELECT MOD(id, 20), VAR_POP(id), VAR_SAMP(id), STDDEV_SAMP(id),
  VAR_SAMP(CAST(id * 0.137 AS DECIMAL(9, 3))), STDDEV_POP(CAST(id * 0.0001 AS DECIMAL(9, 3)))
FROM source GROUP BY MOD(id, 20)"""


def test_stored_variance_is_retracted_as_it_was_emitted(workspace):
    """The release that wrote this checkpoint, after reading input/0.csv, rounded each step of an exact variance."""
    before = unpack_checkpoint(workspace, "exact_variance")
    workspace.write_input("input/0.csv", [value * value % 211 for value in range(100)])
    workspace.write_input("input/a.csv", range(20))
    process, printed = workspace.start(define_source() + VARIANCES), bytearray()
    os.set_blocking(process.stdout.fileno(), False)

    def has_updated_every_group():
        printed.extend(process.stdout.buffer.read() or b"")
        return printed.count(b'"+U"') == 20

    workspace.wait_until(process, has_updated_every_group)
    rest = workspace.stop(process)
    assert "resuming from checkpoint" in rest.stderr
    expected = workspace.run(define_source(is_watched=False) + VARIANCES, defaults=()).stdout
    assert materialize_changelog(before + printed.decode() + rest.stdout) == materialize_changelog(expected)


def replace_in_manifest(path, old, new):
    """Edit the JSON of a manifest, and update the checksum that ends its header line."""
    compute_hash = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    compute_hash.argtypes, compute_hash.restype = (ctypes.c_char_p, ctypes.c_size_t), ctypes.c_uint64
    header, body = path.read_bytes().split(b"\n", 1)
    body = body.replace(old, new)
    path.write_bytes(b"%s %016x\n%s" % (header.rsplit(b" ", 1)[0], compute_hash(body, len(body)), body))


@pytest.mark.parametrize(("name", "scalar_name"), [("limit", "rows seen"), ("top_three", "folded")])
def test_undeclared_scalar_state_fails_the_restore(job_directory, name, scalar_name):
    unpack_checkpoint(job_directory, name)
    for manifest in (job_directory.path / "checkpoints").glob("*/checkpoint-*"):
        replace_in_manifest(manifest, f'"name":"{scalar_name}"'.encode(), b'"name":"renamed"')
    result = job_directory.run(*JOBS[name], status=1)
    assert "cannot restore scalar state 'renamed'" in result.stderr
    assert not result.stdout
