import runpy
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(("name", "untried"), [("tensorflow", "2.23.0"), ("tf2onnx", "2.0.0")])
def test_what_export_rests_on_is_bounded_just_above_the_images_pin(name, untried):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    needs = map(Requirement, project["dependencies"] + project["optional-dependencies"]["export"])
    (allowed,) = (need.specifier for need in needs if need.name == name)
    lines = (CHECKOUT / "containers" / "requirements.txt").read_text().split()
    (pin,) = (line.removeprefix(f"{name}==") for line in lines if line.startswith(f"{name}=="))
    assert pin in allowed
    assert untried not in allowed


def test_the_build_notices_a_card_that_needs_its_driver_to_compile():
    check = runpy.run_path(str(CHECKOUT / "containers" / "check_cuda.py"))
    library = check["PACKAGES"] / "tensorflow" / "libtensorflow_cc.so.2"
    if not (library.exists() and (bundles := list(check["kernels_in"](library)))):
        pytest.skip("this TensorFlow was built without CUDA")
    needed = check["ptx_needed"]
    assert needed(bundles, 70) == needed(bundles, 86) == ()
    assert needed(bundles, 90) <= check["NEWEST_PTX"] < needed([*bundles, ({89}, {90: (8, 7)})], 90)
    assert needed(bundles, 35) is None
