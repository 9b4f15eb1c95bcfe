"""Writes named arrays in each format that holds them."""

import pickle

import h5py
import numpy as np
import scipy.io
from data_files import write_mat73


def write_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, value in arrays.items():
            file[name] = value.astype(object) if value.dtype.kind == "U" else value


def by_handle(save):
    def write(path, arrays):
        with path.open("wb") as file:
            save(file, arrays)

    return write


WRITERS = {
    "hdf5": write_hdf5,
    "npz": by_handle(lambda file, arrays: np.savez(file, **arrays)),
    "zipped": by_handle(lambda file, arrays: np.savez_compressed(file, **arrays)),
    "mat5": by_handle(scipy.io.savemat),
    "mat7": by_handle(lambda file, arrays: scipy.io.savemat(file, arrays, do_compression=True)),
    "mat73": write_mat73,
    "pickle": by_handle(lambda file, arrays: pickle.dump(arrays, file, 5)),
    "old pickle": by_handle(lambda file, arrays: pickle.dump(arrays, file, 2)),
    "dict in npy": by_handle(np.save),
}


def write_torchsig(path, signals, rate=1e6):
    """`signals` are (samples, [(class, SNR) for each component]), with TorchSig's inheritance."""
    with h5py.File(path, "w") as file:
        file["metadata/set/sample_rate"], file["metadata/set/snr_db_max"] = rate, 50
        for place, (samples, components) in enumerate(signals):
            key = str(1000 - 10 * place)
            file[f"index/{place}"], file[f"data/{key}"] = key, samples
            file[f"metadata/{key}/parent_metadata_id"] = "set"
            keys = [f"{key}{number}x" for number in range(len(components))]
            if keys:
                file[f"component_signals/{key}"] = keys
            for own, (name, snr) in zip(keys, components, strict=True):
                file[f"data/{own}"], file[f"metadata/{own}/snr_db"] = samples[:3], snr
                file[f"metadata/{own}/parent_metadata_id"] = name
                if name not in file["metadata"]:
                    file[f"metadata/{name}/class_name"] = name
