import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy.special import softmax

from bonsma_hpc.receiver.calibrating import fit_calibration
from bonsma_hpc.receiver.features import as_signal, features
from bonsma_hpc.receiver.rule import Calibration, Rule, Screen

CLASSES = ("BPSK", "QPSK", "FM")


def frames(count, length=64, seed=0):
    return np.random.default_rng(seed).standard_normal((count, length, 2), np.float32)


def constant_screen(scores, one=(2, -3), many=(0, -1)):
    return Screen([[0.0]] * 34, [[0.0, 0.0], list(scores)], one, many, [])


def answer(rule, given, probabilities):
    return rule.answer(rule.evidence(given, np.array(probabilities, np.float32)).sum(axis=0))


@pytest.mark.parametrize("length", [2, 7, 128, 1000])
@pytest.mark.parametrize("gain", [1e-30, 1j, -3e4 + 1e4j, 1e30])
def test_features_ignore_level_and_phase(length, gain):
    given = frames(20, length)
    turned = (given.view(np.complex64) * np.complex64(gain)).view(np.float32)
    expected = features(as_signal(given))
    np.testing.assert_allclose(features(as_signal(turned)), expected, atol=2e-3)


def test_features_of_white_noise_are_those_of_theory():
    *rest, amplitude, kurtosis = features(as_signal(frames(50, 8192))).mean(axis=0)
    assert (amplitude, kurtosis) == pytest.approx((np.sqrt(np.pi) / 2, 2), abs=0.01)
    assert rest[:16] == pytest.approx([np.log(1.03)] * 16, abs=0.03)


def test_a_burst_pools_its_frames_and_zeros_have_no_say():
    rule, given = Rule(CLASSES, Calibration(gain=1, correlation=0)), frames(4)
    given[3] = 0
    chances = [[0.6, 0.4, 0], [0.6, 0.4, 0], [0.1, 0.9, 0], [0, 0, 1]]
    # Independent frames multiply their odds.
    assert answer(rule, given, chances) == ("QPSK", pytest.approx(0.144 / 0.18, abs=1e-4), None)
    assert answer(rule, given[3:], chances[3:]) == ("unknown", 0, "silence")


def test_frames_that_err_together_add_no_confidence():
    found = answer(Rule(CLASSES), frames(50), [[0.7, 0.2, 0.1]] * 50)
    assert found.probability == pytest.approx(0.7, abs=1e-4)


@pytest.mark.parametrize(
    ("scores", "of_one", "of_many"),
    [
        ((3, 0), None, None),
        ((1, 0), "noise", None),
        ((-1, -5), "noise", "noise"),
        ((3, -2), None, "unfamiliar"),
    ],
)
def test_the_bars_move_with_the_length_of_the_burst(scores, of_one, of_many):
    rule = Rule(CLASSES, screen=constant_screen(scores))
    reasons = [answer(rule, frames(n), [[1, 0, 0]] * n).reason for n in (1, 100)]
    assert reasons == [of_one, of_many]


def test_a_rule_is_read_from_metadata_of_any_version():
    rule = Rule(CLASSES, Calibration(0.5, 0.3), constant_screen((1, 0)))
    stored = Rule.of(json.loads(json.dumps(asdict(rule))))
    for count in (1, 9):
        given = frames(count), [[0.7, 0.2, 0.1]] * count
        assert answer(stored, *given) == answer(rule, *given)
    assert Rule.of({"format_version": 1, "classes": list(CLASSES)}) == Rule(CLASSES)


@pytest.mark.parametrize("shared", [0.4, 1.0])
@pytest.mark.parametrize("boldness", [0.5, 3])
def test_calibration_finds_the_gain_and_the_correlation_of_theory(boldness, shared):
    """Logits that are the class plus unit Gaussian errors are their own log-likelihoods."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(3), 8 * 1000)
    of_burst = rng.normal(size=(len(labels) // 8, 3)).repeat(8, axis=0)
    errors = np.sqrt(shared) * of_burst + np.sqrt(1 - shared) * rng.normal(size=of_burst.shape)
    outputs = softmax(boldness * (np.eye(3)[labels] + errors), axis=1)
    found = fit_calibration(outputs, labels, None)
    assert found.gain == pytest.approx(1 / boldness, rel=0.1)
    assert found.correlation == pytest.approx(shared, abs=0.08)


def test_a_few_right_answers_promise_no_certainty():
    labels = np.arange(12) % 3
    outputs = softmax(8.0 * np.eye(3)[labels], axis=1)
    rule = Rule(CLASSES, fit_calibration(outputs, labels, None))
    assert 0.85 < answer(rule, frames(1), outputs[:1]).probability < 0.95
