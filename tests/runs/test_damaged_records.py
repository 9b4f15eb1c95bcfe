"""A journal, a study's record or a claim that is damaged is passed over or refused by name."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonsma_hpc.errors import BadInput
from bonsma_hpc.runs.events import CapSet
from bonsma_hpc.runs.journal import append_event, open_journal, read_events
from bonsma_hpc.runs.layout import Layout
from bonsma_hpc.runs.lease import Holder, Lease, is_held
from bonsma_hpc.runs.study_record import read_study, write_study
from bonsma_hpc.settings.study import parse_study

RUBBISH = {
    "nothing": b"",
    "zeros": bytes(4096),
    "not UTF-8": b"\xff\xfe{",
    "nested": b"[" * 100_000,
    "a long number": b"9" * 5000,
    "null": b"null",
    "a list": b"[]",
    "no fields": b"{}",
}
rubbish = pytest.mark.parametrize("content", RUBBISH.values(), ids=RUBBISH)
STUDY = parse_study({"seeds": 2, "arms": [{"name": "a"}]}, {})[1]


@rubbish
def test_a_line_of_rubbish_costs_the_journal_no_other(tmp_path, content):
    append_event(path := tmp_path / "journal.jsonl", CapSet(hours=1))
    path.write_bytes(path.read_bytes() + content + b"\n")
    open_journal(path)
    append_event(path, CapSet(hours=2))
    assert [event.hours for event in read_events(path)] == [1, 2]


@rubbish
def test_rubbish_for_a_study_is_refused(tmp_path, content):
    (layout := Layout(tmp_path)).study.write_bytes(content)
    with pytest.raises(BadInput, match=r"study\.json is damaged"):
        read_study(layout)


@pytest.mark.parametrize("change", [{"seeds": []}, {"seeds": [-1]}, {"arms": []}])
def test_a_study_that_cannot_have_been_written_is_refused(tmp_path, change):
    write_study(layout := Layout(tmp_path), STUDY)
    assert read_study(layout) == STUDY
    layout.study.write_text(json.dumps(json.loads(layout.study.read_text()) | change))
    with pytest.raises(BadInput, match=r"study\.json is damaged"):
        read_study(layout)


@given(st.data())
def test_a_study_with_any_bytes_replaced_is_read_or_refused(tmp_path_factory, data):
    layout, sound = Layout(tmp_path_factory.getbasetemp()), STUDY.model_dump_json().encode()
    at, patch = data.draw(st.integers(0, len(sound))), data.draw(st.binary(max_size=4))
    layout.study.write_bytes(sound[:at] + patch + sound[at + len(patch) :])
    with suppress(BadInput):
        assert len(list(read_study(layout).searches())) == 2


def take_over(folder):
    with Lease(folder, lambda: None, expiry=0.1):
        assert is_held(folder)


@rubbish
def test_a_claim_of_rubbish_is_waited_out(tmp_path, content):
    (tmp_path / "3").write_bytes(content)
    assert is_held(tmp_path)
    take_over(tmp_path)


@pytest.mark.parametrize("pid", [-1, 10**30])
def test_so_is_the_claim_of_an_impossible_process(tmp_path, pid):
    (tmp_path / "3").write_text(json.dumps(Holder.this_process().model_dump() | {"pid": pid}))
    take_over(tmp_path)


@pytest.mark.parametrize("name", ["\N{SUPERSCRIPT TWO}", "007", ".DS_Store", "3 (copy)"])
def test_other_files_are_no_claims(tmp_path, name):
    (tmp_path / name).touch()
    assert not is_held(tmp_path)
    take_over(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {name, "1"}
