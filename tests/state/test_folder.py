import gzip
import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftd.daemon.saved import SavedDaemon, SavedSink, thaw
from driftd.daemon.topics import kafka_pipelines
from driftd.errors import InputError
from driftd.state.checkpoint import VERSION, Checkpoint, Damaged
from driftd.state.folder import StateFolder
from tests.sinks.notices import notice
from tests.state import sample

OLD, NEW, NEXT = (Checkpoint(b"{}", {"a": [name], "b": [b"\n\0"]}) for name in (b"old", b"new", b"next"))
WRITTEN = b"".join(NEW.pieces())


@pytest.fixture
def folder(tmp_path):
    with closing(StateFolder(tmp_path / "state")) as folder:
        assert folder.load() is None
        folder.save(OLD)
        folder.save(NEW)
        yield folder


@given(st.integers(0, len(WRITTEN) - 1), st.integers(1, 255))
def test_any_changed_or_missing_byte_is_noticed(place, flip):
    data = WRITTEN
    for bad in data[:place], data[:place] + bytes([data[place] ^ flip]) + data[place + 1 :]:
        with pytest.raises(Damaged):
            Checkpoint.from_bytes(bad)


def test_a_damaged_checkpoint_gives_way_to_the_previous_one_and_never_replaces_it(folder):
    (folder.path / "checkpoint").write_bytes(b"")
    assert (folder.load(), "is damaged" in folder.damage) == (OLD, True)
    folder.save(NEXT)
    (folder.path / "checkpoint").write_bytes(b"")
    assert folder.load() == OLD
    (folder.path / "checkpoint.previous").unlink()
    with pytest.raises(InputError, match="no other is whole"):
        folder.load()


@pytest.mark.parametrize("step", range(4))
def test_a_write_that_ends_at_any_step_leaves_the_last_checkpoint_or_the_new_one(folder, monkeypatch, step):
    steps = iter(range(4))

    def failing(real):
        def call(*arguments):
            if next(steps) == step:
                raise OSError(28, "No space left on device")
            return real(*arguments)

        return call

    monkeypatch.setattr(os, "fsync", failing(os.fsync))
    monkeypatch.setattr(Path, "replace", failing(Path.replace))
    with pytest.raises(OSError, match="No space"):
        folder.save(NEXT)
    assert (folder.load(), folder.damage) == (NEXT if step == 3 else NEW, None)


def test_a_newer_format_is_refused_and_not_taken_for_damage(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("driftd.state.checkpoint.VERSION", VERSION + 1)
        folder.save(NEXT)
    with pytest.raises(InputError, match="a newer driftd wrote it"):
        folder.load()


def test_the_folder_has_one_user_and_is_private(folder):
    with pytest.raises(InputError, match="another driftd is using it"):
        StateFolder(folder.path)
    assert folder.token() == folder.token()
    assert {path.stat().st_mode & 0o077 for path in (folder.path, *folder.path.iterdir())} == {0}


def test_any_text_survives():
    saved = SavedDaemon(sinks={"a": SavedSink(pending=[notice(0, summary="\ud800\0é")])})
    assert thaw(Checkpoint(saved.to_json(), {}))[0] == saved


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_the_stored_sample_of_each_format_resumes(version):
    saved, frozen = thaw(Checkpoint.from_bytes(gzip.decompress((sample.FOLDER / f"{version}.gz").read_bytes())))
    [(pipeline, events)] = kafka_pipelines(sample.CONFIG, frozen, None)
    (waiting,) = saved.sinks["webhook"].pending
    assert (events, waiting.report.event, waiting.subjects[0].finding.name) == ([], "drift", "amount")
    assert pipeline.source.bookmark.positions == {0: pipeline.watcher.status().records}
    assert saved.topics[sample.TOPIC].dead_letters[0][1] == b"\xff"
    (resolved,) = sample.feed(pipeline.watcher, range(sample.RECORDS, 2500))
    assert (resolved.event, resolved.incident_id) == ("resolved", waiting.report.incident_id)
