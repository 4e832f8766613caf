"""The multi-pass search for which sounds overlap when (Jitsuhiro 2008, section 3.1)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldi_ns._numeric.arrays import Bools, Floats, Ints, float32
from kaldi_ns.config.options import Options, option
from kaldi_ns.errors import InputError
from kaldi_ns.features.mel import bin_map
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.labels.emissions import OverlapModels
from kaldi_ns.labels.graph import build_graph, compile_graph, compile_trigrams, states_of
from kaldi_ns.labels.lattice import Lattice, bigram_pass, trigram_pass
from kaldi_ns.labels.model import LabelModel
from kaldi_ns.labels.naming import confidences, log_odds_of, named_if_sure, with_any_voice
from kaldi_ns.labels.stretches import SPEECH, TALKER, with_talkers_as_speech
from kaldi_ns.models.labels import STEP, detector_input
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.models.network import Past
from kaldi_ns.vts.survey import Level, survey

_MOST_MISMATCH = 30.0  # A frame that fits no model well must not outvote its neighbours.
_CONFIDENCE_SCALE = 0.5  # Neighbouring steps repeat their evidence, so margins overstate it.
_NETWORK_SHARE = 0.5  # Of the log odds, where the gain network has a say.
# It was trained on scenes with more speech than the detector, and with no weight on events.
_SPEECH_BIAS, _EVENT_BIAS = -2.0, 1.5
_LEAST_PATHS = 12  # That are sought for several answers, since some will tell the same.


@dataclass(frozen=True)
class SearchOptions(Options):
    COMMON = ()

    beam: float = option(16.0, "Beam of the bigram pass", within=(0, float("inf")))
    lattice_beam: float = option(4.0, "Beam of the trigram pass", within=(0, float("inf")))
    detector_beam: float = option(
        3.0, "Score only the overlaps this near the detector's best", within=(0, float("inf"))
    )
    detector_scale: float = option(1.0, "Weight of the detector; 0 for GMMs alone", within=(0, 100))
    acoustic_scale: float = option(0.2, "Weight of the GMMs' log-likelihoods", within=(0, 100))
    lm_scale: float = option(0.3, "Weight of the n-grams", within=(0, 100))
    insertion_penalty: float = option(0.0, "Cost of each multi-label", within=(-100, 1000))
    speech_threshold: float = option(
        2.5,
        "decode-labels: log odds that speech must reach somewhere in a block",
        within=(-100, 100),
    )
    trigram: bool = option(True, "Rescore with the trigram")


class Hypothesis(NamedTuple):
    score: float
    present: Bools  # (T, labels)


class Recognition(NamedTuple):
    hypotheses: list[Hypothesis]  # The best first.
    weights: Floats  # (T, labels) share of the lattice that has each label, for the suppressors
    confidence: Floats  # (T, labels) how often such a label is right
    level: Level  # This block's evidence of the speech's level, in the model's Mel setting.


class LabelSearch:
    """A label model compiled for one Mel setting. Threads can share it."""

    def __init__(
        self,
        model: LabelModel,
        features: FeatureOptions,
        options: SearchOptions,
        remove_talkers: bool,
    ) -> None:
        self.labels, self.options = model.labels, options
        self._to_model = bin_map(features, model.acoustics.features)
        if self._to_model.covered.sum() < 4:
            raise InputError("The features' band hardly overlaps that of the label model")
        self._detector = model.acoustics.detector if options.detector_scale else None
        graph = build_graph(model)
        states = states_of(graph)
        self.graph = compile_graph(graph, options.lm_scale, options.insertion_penalty)
        rescorer = model.trigram if options.trigram else model.bigram
        self._trigrams = compile_trigrams(rescorer, list(model.lexicon), options.lm_scale)
        self._models = OverlapModels(
            model.acoustics.hmms, model.lexicon, states, self._to_model.covered
        )
        self._members = float32(  # (states, labels)
            [[label in model.lexicon[state.entry] for label in self.labels] for state in states]
        )
        self._remove_talkers = remove_talkers
        self._voices = [n == SPEECH or (n == TALKER and not remove_talkers) for n in self.labels]
        self._network_bias = float32([_SPEECH_BIAS] + [_EVENT_BIAS] * (len(self.labels) - 1))
        self.reported = (
            self._members if remove_talkers else with_talkers_as_speech(self._members, self.labels)
        )

    def recognise(
        self,
        log_mel: Floats,
        earlier: Level,
        heard: Floats | None = None,
        count: int = 1,
        strict: bool = False,
        own: slice = slice(None),
    ) -> Recognition:
        """Label (T, D) frames, given what `earlier` blocks showed of the speech's level.

        `heard` are the gain network's (T, labels) probabilities, with NaN for those that it lacks.
        Up to `count` answers differ within the frames `own`.
        If `strict`, a block with only faint signs of speech has none. That suits a voice detector,
        but not the denoiser, which would then remove speech that is deep in noise.
        """
        frames, background, level = self.surveyed(log_mel, earlier)
        log_odds, emissions = self.scored(frames, background, heard, strict)
        lattice = bigram_pass(self.graph, emissions, self.options.beam)
        confidence = weights = self.shares(lattice)
        if self._detector:
            confidence = confidences(log_odds, self.labels, self._remove_talkers)

        def per_frame[Rows: NDArray[Any]](steps: Rows) -> Rows:
            return steps.repeat(STEP, axis=0)[: len(frames)]  # type: ignore[return-value]

        answers = self._answers(lattice, confidence, count, np.arange(len(frames))[own] // STEP)
        hypotheses = [Hypothesis(score, per_frame(present)) for score, present in answers]
        return Recognition(hypotheses, per_frame(weights), per_frame(confidence), level)

    def surveyed(self, log_mel: Floats, earlier: Level) -> tuple[Floats, Mixture, Level]:
        """The frames and their background as the models take them, and their own level."""
        frames = self._to_model.convert(log_mel)
        found = survey(frames)
        level = found.level.joined(earlier).value
        return frames - np.float32(level), found.background(1, level), found.level

    def scored(
        self,
        frames: Floats,
        background: Mixture,
        heard: Floats | None = None,
        strict: bool = False,
        past: Past | None = None,
    ) -> tuple[Floats, Floats]:
        """(steps, labels) log odds of the networks, and (steps, states) scores of all models."""
        middles = np.minimum(np.arange(0, len(frames), STEP) + STEP // 2, len(frames) - 1)
        log_odds = np.zeros((len(middles), len(self.labels)), np.float32)
        if self._detector:
            detected = self._detector(detector_input(frames, background.means[0]), past)
            log_odds = self._log_odds(detected, None if heard is None else heard[middles], strict)
        return log_odds, self._emissions(frames[middles], background, log_odds)

    def shares(self, lattice: Lattice) -> Floats:
        """(steps, labels) share of a lattice that has each label."""
        odds = np.exp(np.maximum(np.float32(_CONFIDENCE_SCALE) * lattice.margin, -30))
        return float32(np.minimum(odds @ self.reported / odds.sum(1, keepdims=True), 1))

    def _answers(
        self, lattice: Lattice, confidence: Floats, count: int, own: Ints
    ) -> list[Hypothesis]:
        """The best answers, by steps. Paths that tell the same of the steps `own` count once."""
        options, distinct = self.options, dict[bytes, Hypothesis]()
        beam = options.lattice_beam if count == 1 else max(options.lattice_beam, options.beam)
        asked = 1 if count == 1 else max(count, _LEAST_PATHS)
        for score, states in trigram_pass(self.graph, self._trigrams, lattice, beam, asked):
            present = self.reported[states] > 0
            if self._detector:
                present = named_if_sure(present, confidence, self.labels)
            distinct.setdefault(present[own].tobytes(), Hypothesis(score, present))
        return list(distinct.values())[:count]

    def _log_odds(self, detected: Floats, heard: Floats | None, strict: bool) -> Floats:
        """(steps, labels) evidence of the detector, and of the gain network where it has any."""
        sources = [detected] if heard is None else [detected, log_odds_of(heard)]
        if strict:
            log_odds = self._pooled(*sources)
            if log_odds[:, self._voices].max() < self.options.speech_threshold:
                log_odds[:, self._voices] = -_MOST_MISMATCH
                return log_odds
        return self._pooled(*(with_any_voice(source, self._voices) for source in sources))

    def _pooled(self, detected: Floats, heard: Floats | None = None) -> Floats:
        if heard is None:
            return detected
        return float32(
            detected + np.nan_to_num(heard + self._network_bias - detected) * _NETWORK_SHARE
        )

    def _emissions(self, steps: Floats, background: Mixture, log_odds: Floats) -> Floats:
        """(steps, states) scores. The detector is a fast match: it says what is worth composing."""
        options, matches = self.options, log_odds @ self._members.T
        wanted = matches >= matches.max(1, keepdims=True) - options.detector_beam
        scores = self._models.log_likelihoods(steps, background, wanted)
        scores = np.maximum(scores - scores.max(1, keepdims=True), -_MOST_MISMATCH)
        scores = options.acoustic_scale * scores + options.detector_scale * matches
        return float32(np.where(wanted, scores, -np.inf))
