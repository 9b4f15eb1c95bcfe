"""The C header, through a real compiler."""

import shutil
import subprocess

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from subjects import CLASSES, NETWORKS, Subject

from bonsma_hpc.deploy import micro
from bonsma_hpc.deploy.c_header import c_header
from bonsma_hpc.deploy.metadata import About
from bonsma_hpc.deploy.micro import MicroNeeds
from bonsma_hpc.deploy.runtimes import open_model
from bonsma_hpc.errors import BadInput

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++")

COMPILERS = ["gcc -x c -std=c11", "g++ -x c++ -std=c++11"]
AWKWARD = ('"; int x; //', "*/ #error", "back\\", "a\nb", "??/", "π/4", "é1", "%s", "16QAM", "")
ABOUT = About(network="a", classes=AWKWARD, frame_length=8, sample_rate=None, scales_input=True)
NEEDS = MicroNeeds(1, ("Add",))


def output_of(statements, folder, compiler=COMPILERS[0], before=""):
    includes = "".join(f'#include "{file.name}"\n' * 2 for file in folder.glob("*.h"))
    source = f"#include <stdio.h>\n{includes}{before}\nint main(void) {{ {statements} }}\n"
    flags = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-o", "program", "-"]
    subprocess.run([*compiler.split(), *flags], input=source.encode(), cwd=folder, check=True)
    return subprocess.run(folder / "program", capture_output=True, check=True).stdout


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    return Subject(NETWORKS["convolutional"], tmp_path_factory.mktemp("header"))


def test_the_array_is_the_model_and_the_macros_are_what_export_reports(subject):
    exported, folder = subject.write("best.h", int8=True), subject.folder
    array = output_of("fwrite(best_model, 1, BEST_MODEL_BYTES, stdout);", folder)
    assert len(array) == exported.bytes == exported.micro.flash
    classify = Interpreter(model_content=array).get_signature_runner()
    found = np.concatenate([classify(frames=one[None])["probabilities"] for one in subject.frames])
    largest = np.abs(found - subject.expected).max()
    assert largest == pytest.approx(exported.agreement.largest_difference, abs=1e-5)
    numbers = "BEST_FRAME_LENGTH, BEST_CLASS_COUNT, BEST_OPERATOR_COUNT, (int)__alignof(best_model)"
    printed = output_of(f'printf("%d %d %d %d", {numbers});', folder)
    needed = exported.micro.operators
    assert list(map(int, printed.split())) == [21, len(CLASSES), len(needed), 16]
    methods = "".join(f'void Add{name}() {{ puts("{name}"); }}' for name in needed)
    added = output_of("BEST_ADD_OPERATORS(r);", folder, COMPILERS[1], f"struct R {{{methods}}} r;")
    assert tuple(added.decode().split()) == needed
    assert {"Conv2D", "DepthwiseConv2D", "FullyConnected", "SelectV2"} <= set(needed)
    if run := exported.micro.run:
        assert int(output_of('printf("%d", BEST_ARENA_BYTES);', folder)) == run.arena
    with pytest.raises(BadInput, match="must end in"):
        open_model(folder / "best.h")


def test_without_the_package_there_is_a_header_but_no_arena(subject, tmp_path, monkeypatch):
    monkeypatch.setattr(micro, "find_spec", lambda name: None)
    needs = subject.write(tmp_path / "bare.h").micro
    assert needs.operators and needs.run is None and needs.fault is None
    check = "#ifdef BARE_ARENA_BYTES\n#error\n#endif"
    assert output_of('printf("%.4s", bare_model + 4);', tmp_path, before=check) == b"TFL3"


@pytest.mark.parametrize("compiler", COMPILERS)
def test_class_names_stay_text(compiler, tmp_path):
    (tmp_path / "a.h").write_text(c_header("a", b"\0", ABOUT, NEEDS), "ascii")
    each = 'for (int n = 0; n < A_CLASS_COUNT; n++) printf("%s|", a_classes[n]);'
    assert output_of(each, tmp_path, compiler).decode().split("|") == [*AWKWARD, ""]


def test_any_file_name_gives_names_that_c_takes_and_headers_go_together(tmp_path):
    names = {"Best-int8": "best_int8", "4 FSK": "model_4_fsk", "модель": "model", "int": "int"}
    for at, stem in enumerate(names):
        (tmp_path / f"{at}.h").write_text(c_header(stem, bytes([at]), ABOUT, NEEDS))
    statements = "".join(f'printf("%d", {name}_model[0]);' for name in names.values())
    assert output_of(statements, tmp_path) == b"0123"
