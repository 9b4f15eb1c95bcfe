import pytest

from bonsma_hpc.runs.events import CapSet, JobEnded, Usage
from bonsma_hpc.runs.journal import append_event, open_journal, read_events

EVENTS = [CapSet(hours=0.1 + 0.2), JobEnded(state="failed", reason="é\n")]


@pytest.fixture
def path(tmp_path):
    for event in EVENTS:
        append_event(tmp_path / "journal.jsonl", event)
    return tmp_path / "journal.jsonl"


def test_a_tear_at_any_byte_loses_only_the_torn_entry(path):
    whole = path.read_bytes()
    for cut in range(len(whole) + 1):
        path.write_bytes(whole[:cut])
        survivors = EVENTS[: whole[:cut].count(b"\n")]
        assert list(read_events(path)) == survivors
        open_journal(path)
        append_event(path, Usage())
        assert list(read_events(path)) == [*survivors, Usage()]


@pytest.mark.parametrize("damage", [(b"0.3", b"0.9"), (b'"cap"', b"\0\0\xff")])
def test_a_damaged_line_is_never_believed(path, damage, caplog):
    path.write_bytes(path.read_bytes().replace(*damage))
    assert list(read_events(path)) == EVENTS[1:]
    assert "Line 1" in caplog.text
