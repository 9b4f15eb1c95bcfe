"""The class names of published data sets whose files hold only numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bonsma_hpc.data.names import bare
from bonsma_hpc.data.sources.arrays.labels import Names
from bonsma_hpc.data.sources.source import Source

RADIOML_2018_SHAPE = (2_555_904, 1024)
RADIOML_2018_SNRS = range(-20, 31, 2)
RADIOML_2018_CLASSES = (
    *("OOK", "4ASK", "8ASK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK"),
    *("16APSK", "32APSK", "64APSK", "128APSK", "16QAM", "32QAM", "64QAM", "128QAM", "256QAM"),
    *("AM-SSB-WC", "AM-SSB-SC", "AM-DSB-WC", "AM-DSB-SC", "FM", "GMSK", "OQPSK"),
)
# The list that ships with DeepSig's file.
_CLASSES_TXT = (
    "32PSK 16APSK 32QAM FM GMSK 32APSK OQPSK 8ASK BPSK 8PSK AM-SSB-SC 4ASK 16PSK 64APSK 128QAM "
    "128APSK AM-DSB-SC AM-SSB-WC 64QAM QPSK 256QAM AM-DSB-WC OOK 16QAM"
)
# A label's last digit is the family, and its tens are the place within it.
_HISARMOD_FAMILIES = (
    "BPSK QPSK 8PSK 16PSK 32PSK 64PSK",
    "4QAM 8QAM 16QAM 32QAM 64QAM 128QAM 256QAM",
    "2FSK 4FSK 8FSK 16FSK",
    "4PAM 8PAM 16PAM",
    "AM-DSB AM-DSB-SC AM-USB AM-LSB FM PM",
)
_HISARMOD = {
    10 * place + family: name
    for family, names in enumerate(_HISARMOD_FAMILIES)
    for place, name in enumerate(names.split())
}


def is_wrong_radioml_list(names: Names) -> bool:
    return list(map(bare, names)) == list(map(bare, _CLASSES_TXT.split()))


def is_radioml_2018(source: Source, numbers: NDArray[Any], columns: int | None) -> bool:
    """The whole file, or an extract that kept its 24 one-hot columns and its SNRs."""
    if source.frame_length != RADIOML_2018_SHAPE[1]:
        return False
    if (columns or len(np.unique(numbers))) != len(RADIOML_2018_CLASSES):
        return False
    has_its_snrs = source.snrs is not None and np.isin(source.snrs, RADIOML_2018_SNRS).all()
    return len(numbers) == RADIOML_2018_SHAPE[0] or bool(columns and has_its_snrs)


def hisarmod_classes(numbers: NDArray[Any]) -> Names:
    """Its names in the order of their numbers, if these are exactly its 26 numbers."""
    codes = sorted(_HISARMOD)
    return tuple(map(_HISARMOD.__getitem__, codes)) if np.unique(numbers).tolist() == codes else ()
