"""Sound for the analog modulations.

A burst lasts a few milliseconds, less than one sound of speech, so each is a single steady
stretch: voiced (the harmonics of a pitch, shaped by formants) or noisy (a band of hiss). Music,
as a broadcaster compresses it, fills its band evenly.
"""

import numpy as np
import scipy
from numpy.typing import NDArray

RMS_LEVEL = 0.25  # of full scale, so that peaks almost never reach 1
VOICED_SHARE = 0.7
PITCH_HZ = (80, 300)
FORMANT_HZ = ((300, 900), (900, 2400), (2400, 3500))
FORMANT_GAINS = (1.0, 0.5, 0.2)
FORMANT_WIDTH_HZ = 120
HISS_CENTRE_HZ = (2000, 6000)
HISS_WIDTH_HZ = 1200
MUSIC_BAND_HZ = (2500, 8000)
STEP_HZ = 20
HIGHEST_HZ = 8000


def analytic_audio(
    rng: np.random.Generator, bursts: int, samples: int, sample_rate: float, music: float = 0.0
) -> NDArray[np.complex128]:
    """(bursts, samples): the sound in the real part, its Hilbert transform in the imaginary.

    Each stretch has RMS_LEVEL in the long run; a short burst of it can be louder or softer.
    `music` is the share of bursts that are not speech.
    """
    frequencies = np.arange(0, HIGHEST_HZ + 1, STEP_HZ)
    pitch = STEP_HZ * np.round(rng.uniform(*PITCH_HZ, (bursts, 1)) / STEP_HZ)
    formants = sum(
        gain * _resonance(frequencies, rng.uniform(*band, (bursts, 1)), FORMANT_WIDTH_HZ)
        for band, gain in zip(FORMANT_HZ, FORMANT_GAINS, strict=True)
    )
    voiced = formants * (frequencies % pitch == 0)
    noisy = _resonance(frequencies, rng.uniform(*HISS_CENTRE_HZ, (bursts, 1)), HISS_WIDTH_HZ)

    amplitudes = np.where(rng.random((bursts, 1)) < VOICED_SHARE, voiced, noisy)
    if music:
        band = frequencies <= rng.uniform(*MUSIC_BAND_HZ, (bursts, 1))
        amplitudes = np.where(rng.random((bursts, 1)) < music, band, amplitudes)
    amplitudes[:, 0] = 0
    amplitudes *= RMS_LEVEL * np.sqrt(2) / np.linalg.norm(amplitudes, axis=1, keepdims=True)
    spectrum = amplitudes * np.exp(2j * np.pi * rng.random(amplitudes.shape))
    # The chirp z-transform sums the tones at just the samples wanted, not over a whole period.
    step = np.exp(2j * np.pi * STEP_HZ / sample_rate)
    return np.asarray(scipy.signal.czt(spectrum, m=samples, w=step))


def _resonance(
    frequencies: NDArray[np.int64], centre: NDArray[np.float64], width: float
) -> NDArray[np.float64]:
    return 1 / (1 + ((frequencies - centre) / width) ** 2)
