"""Builds the CPU image from the real Apptainerfile, as an ordinary user, and caches it."""

import fcntl
import hashlib
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path("/var/tmp/bonsma-test-cache")
USER = "bonsma-test"
# install.sh puts Apptainer there, beside many programs that should not shadow the system's.
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/apptainer/bin"
# Root in a container often lacks capabilities that Apptainer would otherwise ask for.
ROOT_ENVIRONMENT = {"PATH": PATH, "HOME": str(Path.home()), "APPTAINER_USERNS": "1"}

_SOURCES = ("Apptainerfile", "containers", "pyproject.toml", "bonsma_hpc")
_IMAGES_KEPT = 2


def run(*command, **options) -> str:
    """Return a command's output, or fail with all that it said."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{words} ended with {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def user_environment() -> dict[str, str]:
    return {"PATH": PATH, "HOME": pwd.getpwnam(USER).pw_dir}


def run_as_user(*command, env: dict[str, str] | None = None, cwd: Path) -> str:
    env = user_environment() | (env or {})
    return run(*command, user=USER, group=USER, extra_groups=[], env=env, cwd=cwd)


def copy_for_user(folder: Path, *names: str) -> None:
    """The checkout itself may lie where only root can read."""
    for name in names:
        if (CHECKOUT / name).is_dir():
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(CHECKOUT / name, folder / name, ignore=ignored)
        else:
            shutil.copy(CHECKOUT / name, folder)
    run("chown", "-R", f"{USER}:", folder)


def cpu_image() -> Path:
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as name:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder = Path(name)
        copy_for_user(folder, *_SOURCES)
        image = CACHE / f"cpu-{_fingerprint(folder)}.sif"
        if not image.exists():
            _build(folder).replace(image)
        image.touch()
        for old in sorted(CACHE.glob("cpu-*.sif"), key=os.path.getmtime)[:-_IMAGES_KEPT]:
            old.unlink()
    return image


def _fingerprint(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        digest.update(f"{path.relative_to(folder)}\0".encode() + path.read_bytes() + b"\0")
    return digest.hexdigest()[:16]


def _build(folder: Path) -> Path:
    copy_for_user(folder, "README.md", "LICENSE")
    # pip in the image must reach its index in the way that pip on this host does.
    network = {
        f"APPTAINERENV_{name}": value
        for name, value in os.environ.items()
        if name == "PIP_INDEX_URL" or name.lower().endswith("_proxy")
    } | {"APPTAINERENV_PIP_CERT": "/mnt/ca-certificates.crt"}
    run_as_user(
        folder / "containers" / "build.sh",
        "--cpu",
        "--build-arg=BOOTSTRAP=localimage",
        f"--build-arg=BASE={_base_image()}",
        "--bind=/etc/ssl/certs:/mnt:ro",
        "--mksquashfs-args=-comp lz4",
        env=network,
        cwd=CACHE,
    )
    return folder / "bonsma.sif"


def _base_image() -> Path:
    """Debian 12 with Python 3.11, like the default base, but with no need of a registry."""
    base = CACHE / "bookworm.sif"
    if base.exists():
        return base
    listing = run("apt-get", "indextargets", "--no-release-info", "--format=$(RELEASE) $(REPO_URI)")
    mirror = dict(line.split() for line in listing.splitlines())["bookworm"]
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        definition, partial = Path(name, "base.def"), Path(name, "base.sif")
        definition.write_text(
            f"Bootstrap: debootstrap\nOSVersion: bookworm\nMirrorURL: {mirror}\n"
            "Include: python3,python3-venv,ca-certificates\n"
        )
        # A user without a subuid range can unpack only files that are all root's.
        squashing = "--mksquashfs-args=-all-root -comp lz4"
        run("apptainer", "build", squashing, partial, definition, env=ROOT_ENVIRONMENT)
        partial.replace(base)
    return base
