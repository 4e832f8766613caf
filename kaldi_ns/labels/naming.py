"""How far a label can be trusted, and `other` in the place of a name that cannot."""

import functools
from collections.abc import Sequence

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats, float32
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.labels.stretches import OTHER, SPEECH, TALKER, runs, with_talkers_as_speech

_NAME_DOUBT = 1.5  # Log odds. Sounds that no label describes are commoner in use than in training.
_SURE_NAME, _SOUND_ODDS = 0.8, 2.5
_SUREST = 1e-4


def log_odds_of(chances: Floats) -> Floats:
    chances = chances.clip(_SUREST, 1 - _SUREST)
    return float32(np.log(chances / (1 - chances)))


def with_any_voice(log_odds: Floats, voices: Sequence[bool]) -> Floats:
    """(steps, labels) log odds, where those of speech are of any label among `voices`.

    A quiet voice may be speech or a talker, so neither label alone is likely.
    """
    log_odds = log_odds.copy()
    log_odds[:, 0] = log_odds_of(np.nansum(_chances(log_odds[:, voices]), 1))
    return log_odds


def confidences(log_odds: Floats, labels: Sequence[str], remove_talkers: bool) -> Floats:
    """(steps, labels) probabilities. That of `other` is of any sound, whatever its name."""
    named = _named(*labels)
    chances = _chances(log_odds - _NAME_DOUBT * named)
    if OTHER in labels:
        any_sound = _chances(log_odds[:, named])
        column = chances[:, labels.index(OTHER)]
        column += (1 - column) * (1 - np.prod(1 - any_sound, 1))
    return chances if remove_talkers else with_talkers_as_speech(chances, labels)


def named_if_sure(present: Bools, confidence: Floats, labels: Sequence[str]) -> Bools:
    """(steps, labels) decisions, where a stretch whose name is likelier wrong becomes `other`."""
    if OTHER not in labels:
        return present
    present = present.copy()
    for lane in np.flatnonzero(_named(*labels) & present.any(0)):
        for start, stop in runs(present[:, lane]):
            if confidence[start:stop, lane].mean() < 0.5:
                present[start:stop, lane], present[start:stop, labels.index(OTHER)] = False, True
    return present


def with_unnamed_as_other(chances: Floats, labels: Sequence[str]) -> Floats:
    """The gain network's (rows, labels) probabilities, with any sound as `other` unless it is sure.

    Sounds are rare in its training, so it understates them.
    """
    if OTHER not in labels:
        return chances
    return _unnamed_as_other(chances, _named(*labels), labels.index(OTHER))


@kernel
def _unnamed_as_other(chances: Floats, named: Bools, other: int) -> Floats:
    told = chances.copy()
    for t in range(len(told)):
        any_sound, is_sure = chances[t, other], False
        for i in range(len(named)):
            if named[i]:
                any_sound, is_sure = (
                    any_sound + chances[t, i],
                    is_sure or chances[t, i] > _SURE_NAME,
                )
                told[t, i] *= chances[t, i] > _SURE_NAME
        if not is_sure:
            any_sound = min(any_sound, 1)
            told[t, other] = any_sound * _SOUND_ODDS / (1 + (_SOUND_ODDS - 1) * any_sound)
    return told


def _chances(log_odds: Floats) -> Floats:
    return float32(1 / (1 + np.exp(np.minimum(-log_odds, 30))))


@functools.lru_cache(maxsize=16)
def _named(*labels: str) -> Bools:
    return np.array([label not in (SPEECH, TALKER, OTHER) for label in labels])
