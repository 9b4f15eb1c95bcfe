import pytest
from data_files import as_complex, burst, noise, write_recording

from bonsma_hpc.data.dataset import open_dataset
from bonsma_hpc.data.sources.folder import Folder
from bonsma_hpc.data.sources.source import Reading
from bonsma_hpc.errors import BadInput


def write_class(folder, name):
    for take in range(3):
        samples = as_complex(noise(1024, 2, seed=take))
        write_recording(folder / f"{name}_{take}", samples, [burst(name, 0, 1024)])


def test_a_linked_folder_is_read_once_and_all_the_rest_is_named(tmp_path):
    (source := tmp_path / "recordings").mkdir()
    write_class(source / "BPSK", "BPSK")
    write_class(tmp_path / "elsewhere", "8PSK")
    write_class(tmp_path / "beside", "FM")
    links = {"8PSK": "../elsewhere", "A": "BPSK", "BPSK/loop": "..", "up": "..", "gone": "nowhere"}
    for name, target in (links | {"self": "self"}).items():
        (source / name).symlink_to(target)
    (source / "notes/old").mkdir(parents=True)
    for name in ("notes/old/a.txt", "BPSK/readme", ".DS_Store"):
        (source / name).touch()
    dataset = open_dataset(source)
    assert (dataset.classes, dataset.frames) == (("8PSK", "BPSK"), 6)
    assert open_dataset(source, Reading(as_before_format_4=True)).classes == ("BPSK",)
    assert sorted(dataset.left_out) == [
        "1 file, not SigMF: 'BPSK/readme'",
        "1 folder, with nothing that is used: 'notes'",
        "1 hidden item, never read: '.DS_Store'",
        "2 links, to nothing that can be reached: 'gone', 'self'",
        "3 links, to a folder that is already read: 'A', 'BPSK/loop', 'up'",
    ]


def test_the_account_is_short_however_much_is_left_out(tmp_path):
    for number in range(500):
        (tmp_path / f"{number:0200}").touch()
    (entry,) = Folder(tmp_path).left_out([], "unknown")
    assert entry.startswith("500 files") and entry.endswith("and 495 more") and len(entry) < 600


def test_folders_past_the_limit_on_nesting_are_refused(tmp_path):
    tmp_path.joinpath(*"a" * 40).mkdir(parents=True)
    with pytest.raises(BadInput, match=r"nesting.*the limit is 32"):
        open_dataset(tmp_path)
