import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from cluster_harness import BONSMA, STUB, TINY_SETTINGS, Slurm, wait_until
from cluster_image import PATH, ROOT_ENVIRONMENT, cpu_image, run

TESTBED = Path(__file__).with_name("slurm-testbed")
TESTBED_ENVIRONMENT = ROOT_ENVIRONMENT | {
    name: value for name, value in os.environ.items() if name.startswith("TESTBED_")
}


@pytest.fixture(scope="session")
def scratch():
    """Unlike pytest's own folders, this has a short path and is open to an ordinary user."""
    if os.geteuid() != 0 or not shutil.which("apptainer", path=PATH):
        pytest.fail("The cluster tests need root, and tests/slurm/install.sh.", pytrace=False)
    with tempfile.TemporaryDirectory(prefix="bonsma-", dir="/var/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name).resolve()


@pytest.fixture(scope="session")
def testbed(scratch):
    """Yields the environment in which to use the cluster that slurm-testbed describes."""
    folder = scratch / "slurm"
    exports = run(TESTBED, "up", folder, env=TESTBED_ENVIRONMENT)
    try:
        listing = run("bash", "-c", f"{exports}\nenv -0", env=ROOT_ENVIRONMENT)
        yield dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
    finally:
        run(TESTBED, "down", folder, env=TESTBED_ENVIRONMENT)


@pytest.fixture
def slurm(testbed, scratch):
    """Jobs run without a container unless a test asks for `in_image`."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    slurm = Slurm(folder, testbed | {"BONSMA_PYTHON": sys.executable})
    yield slurm
    # Cancelling a job can race with its submitting a successor.
    wait_until(lambda: not [slurm("scancel", job) for job in slurm.queue()], "the queue is empty")
    for log in sorted(folder.glob("slurm-*.out")):
        print(f"--- {log.name}\n{log.read_text()}")


@pytest.fixture
def power(testbed, scratch):
    """Call it with "crash" or "boot", and a node."""
    return lambda what, node: run(TESTBED, what, scratch / "slurm", node, env=TESTBED_ENVIRONMENT)


@pytest.fixture
def stub(slurm):
    """A few lines of shell in Python's place."""
    slurm.environment["BONSMA_PYTHON"] = str(slurm.install("stub", STUB, slurm.folder))


@pytest.fixture(scope="session")
def image(scratch):
    return cpu_image()


@pytest.fixture
def in_image(slurm, image):
    del slurm.environment["BONSMA_PYTHON"]
    # Without Apptainer's default mounts, the job sees only what the script binds.
    slurm.environment |= {"BONSMA_IMAGE": str(image), "APPTAINER_NO_MOUNT": "tmp,home,cwd"}


@pytest.fixture(scope="session")
def data(scratch):
    run(*BONSMA, "data", "generate", scratch / "data.h5", "--per-cell", 10)
    (scratch / "data.h5").chmod(0o644)
    return scratch / "data.h5"


@pytest.fixture(scope="session")
def settings(scratch):
    (scratch / "tiny.toml").write_text(TINY_SETTINGS)
    return scratch / "tiny.toml"


@pytest.fixture(scope="session")
def tiny(data, settings):
    """The options of a search that takes seconds."""
    return "--data", data, "--config", settings, "--device", "cpu"


@pytest.fixture(scope="session")
def uninterrupted(scratch, tiny):
    run(*BONSMA, "search", scratch / "uninterrupted", *tiny)
    return scratch / "uninterrupted"


@pytest.fixture(scope="session")
def uninterrupted_in_image(scratch, tiny, image):
    """The image's pinned packages need not compute what those installed here do."""
    folder = scratch / "uninterrupted-in-image"
    run("apptainer", "run", image, "search", folder, *tiny, env=ROOT_ENVIRONMENT)
    return folder
