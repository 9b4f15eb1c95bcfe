"""Installs the block for this user. Run it with the Python that GNU Radio uses."""

import importlib.util
import shutil
import site
import sys
import sysconfig
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main() -> None:
    try:
        from gnuradio.grc.core.Config import Config
    except ImportError:
        sys.exit(
            f"{sys.executable} has no GNU Radio Companion. Run this with the Python on the first "
            "line of `grcc`, which is usually /usr/bin/python3."
        )
    is_system = site.ENABLE_USER_SITE and not Path(sys.prefix, "conda-meta").is_dir()
    packages = site.getusersitepackages() if is_system else sysconfig.get_path("purelib")
    package = Path(packages, "bonsma_gnuradio")
    if package.exists():
        shutil.rmtree(package)
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(HERE / "bonsma_gnuradio", package, ignore=caches)
    shutil.copytree(HERE.parent / "bonsma_hpc/receiver", package / "receiver", ignore=caches)
    blocks = Path(Config.hier_block_lib_dir).expanduser()
    blocks.mkdir(parents=True, exist_ok=True)
    description = shutil.copy(HERE / "bonsma_classifier.block.yml", blocks)
    print(f"Installed {package}\nInstalled {description}")
    if importlib.util.find_spec("onnxruntime") is None:
        print(
            "It needs onnxruntime. Install that, and leave GNU Radio's NumPy as it is:\n"
            f"  {sys.executable} -m pip install --no-deps --target '{packages}' onnxruntime"
        )


if __name__ == "__main__":
    main()
