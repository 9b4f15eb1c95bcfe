"""An export in a process of its own, since its converters take over TensorFlow and its devices."""

import os
import pickle
import sys

from bonsma_hpc.deploy.export import export_run
from bonsma_hpc.errors import CommandError

if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as channel:
        os.dup2(2, 1)
        try:
            pickle.dump(export_run(**pickle.load(sys.stdin.buffer)), channel)
        except CommandError as error:
            pickle.dump(error, channel)
