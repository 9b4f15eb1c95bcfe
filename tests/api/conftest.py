import h5py
import pytest


@pytest.fixture(scope="session")
def arrays(tones):
    """The tones as people hold them: complex frames, and names for labels."""
    with h5py.File(tones) as file:
        return file["X"][:] @ [1, 1j], [("low", "mid", "top")[label] for label in file["Y"]]
