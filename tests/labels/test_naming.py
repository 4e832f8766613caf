import numpy as np

from kaldi_ns.labels.naming import (
    confidences,
    log_odds_of,
    named_if_sure,
    with_any_voice,
    with_unnamed_as_other,
)

LABELS = ["speech", "dog", "other", "rooster", "talker"]


def test_a_doubtful_name_becomes_other_and_a_sure_one_stays():
    present = np.zeros((9, 5), bool)
    present[:, 0] = present[:3, 1] = present[5:, 1] = True
    confidence = np.full((9, 5), 0.1)
    confidence[5:, 1] = 0.4, 0.9, 0.9, 0.4
    told = named_if_sure(present, confidence, LABELS)
    assert [np.flatnonzero(lane).tolist() for lane in told.T[1:3]] == [[5, 6, 7, 8], [0, 1, 2]]
    assert told[:, 0].all()


def test_a_model_without_other_keeps_its_names():
    present = np.ones((3, 2), bool)
    assert named_if_sure(present, np.zeros((3, 2)), ["speech", "dog"]).all()


def test_other_has_the_confidence_of_any_sound_and_a_talker_counts_as_speech():
    log_odds = np.array([[-30.0, 0, -30, 0, 30]])
    speech, _, other, _, talker = confidences(log_odds, LABELS, remove_talkers=False)[0]
    np.testing.assert_allclose([speech, other, talker], [1, 0.75, 0], atol=1e-6)
    assert confidences(log_odds, LABELS, remove_talkers=True)[0, 0] < 1e-6


def test_a_stream_says_other_where_it_cannot_choose_a_name():
    chances = np.array([[0.9, 0.4, 0.1, 0.3, 0.9], [0.9, 0.9, 0.1, 0.1, 0.9]])
    doubtful, sure = with_unnamed_as_other(chances, LABELS)
    assert (doubtful > 0.5).tolist() == [True, False, True, False, True]
    assert (sure > 0.5).tolist() == [True, True, False, False, True]


def test_a_voice_that_may_be_speech_or_a_talker_is_likely_a_voice():
    chances = np.float32([[0.4, 0.9, 0.4], [0.2, 0.9, np.nan]])
    summed = with_any_voice(log_odds_of(chances), [True, False, True])
    np.testing.assert_allclose(
        1 / (1 + np.exp(-summed[:, :2])), [[0.8, 0.9], [0.2, 0.9]], rtol=1e-5
    )
