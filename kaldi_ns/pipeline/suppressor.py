"""One block of log-Mel frames, through the label search, a noise estimate and the engine."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32, row_maxima
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.features.mel import bin_map
from kaldi_ns.labels.search import LabelSearch, Recognition
from kaldi_ns.models.gains import Verdict
from kaldi_ns.models.labels import for_overlap
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.models.network import Past
from kaldi_ns.noise.carry import Carry
from kaldi_ns.noise.fitting import Block
from kaldi_ns.noise.guard import ROOM_FOR_A_VOICE, least_gains
from kaldi_ns.noise.methods import background_sizes, estimate_noise
from kaldi_ns.noise.sources import Sources
from kaldi_ns.pipeline.models import Models
from kaldi_ns.pipeline.settings import NATS_PER_DB, Settings
from kaldi_ns.vts.engine import Channel, Engine, Inference
from kaldi_ns.vts.estimates import noise_estimate, speech_estimate, speech_variance
from kaldi_ns.vts.survey import Level, Survey, survey

_MEMORY = 1000  # Frames over which what earlier blocks showed fades by a factor of e.
_DEPTH = 3.0  # Input further than this under the model's silence passes through untouched.
_SPEECH_REACH = 15  # Frames around labelled speech that may still hold its weak sounds.
_EVENT_REACH = 2  # Frames whose windows overlap a labelled event.


class Known(NamedTuple):
    """What else is known of some frames. Both are (T, labels), in the label model's order."""

    labels: Floats | None = None  # Given confidences, which take the search's place.
    heard: Floats | None = None  # The gain network's probabilities, which help it.

    def within(self, rows: slice) -> Known:
        return Known(*(None if lanes is None else lanes[rows] for lanes in self))


class Memory(NamedTuple):
    """What one block hands to the next."""

    level: Level
    search_level: Level
    channel: Channel

    def after(self, found: Memory, advance: int, surveyed: int, fitted: int) -> Memory:
        """Fade this, and add a block's own evidence. Blocks overlap, so only a share counts."""
        keep, share = math.exp(-advance / _MEMORY), advance / surveyed
        level, search_level = (
            Level(new.value, share * new.frames + 1e-9).joined(Level(old.value, keep * old.frames))
            for old, new in zip(self[:2], found[:2], strict=True)
        )
        pull, curvature = (
            keep * old + advance / fitted * (new - old)
            for old, new in zip(self.channel[1:], found.channel[1:], strict=True)
        )
        return Memory(level, search_level, Channel(found.channel.offset, pull, curvature))


class Hop(NamedTuple):
    """A stream's last `due` frames, which alone are fitted. The first `own` will not be again."""

    due: int
    own: int
    before: Floats | None  # (K,) posterior of the speech Gaussians in the frame before them
    carry: Carry


@dataclass(frozen=True, eq=False)
class Analysis:
    """The model's account of a block. All but `log_mel` is relative to `level`.

    In a stream, `log_mel` and `labels` also have the frames before those that were fitted.
    """

    log_mel: Floats  # (T, D)
    level: float
    frames: Floats  # (T, D)
    speech: Floats  # (T, D)
    labels: Floats | None  # (T, labels) confidences
    recognition: Recognition | None
    inference: Inference
    found: Memory

    @property
    def noise(self) -> Floats:
        """(T, D) mean of the noise model in each frame."""
        return float32(self.inference.posteriors.noise @ self.inference.composite.noise_mean)


class Details(NamedTuple):
    """What is found on the way to the speech. With no labels, the last two have no columns."""

    noise: Floats  # (T, D) log gains that would leave the noise alone
    variance: Floats  # (T, D) of the speech estimate
    present: Floats  # (T, labels) 1 where the best answer has the label
    confidence: Floats  # (T, labels)


class Suppressor:
    """The models, made ready for one feature setting. Threads can share it."""

    def __init__(self, models: Models, settings: Settings) -> None:
        self.models, self.settings = models, settings
        self._method = settings.method
        self._engine = Engine(models.speech.mapped(settings.features), settings.engine)
        self._lowest = self._engine.silence - np.float32(_DEPTH)
        self._event_model = functools.cache(self._event_mixture)
        self.no_memory = Memory(Level(), Level(), self._engine.no_channel)

    @functools.cached_property
    def search(self) -> LabelSearch:
        return LabelSearch(
            self.models.labels,
            self.settings.features,
            self.settings.search,
            self.settings.suppression.remove_talkers,
        )

    def analyse(
        self,
        log_mel: Floats,
        known: Known,
        memory: Memory,
        rng: np.random.Generator,
        hop: Hop | None = None,
    ) -> Analysis:
        """Fit the models to (T, D) frames."""
        recognition, labels, soft = None, known.labels, self.settings.noise.soft_labels
        if labels is None and self._method.needs_labels:
            recognition = self.search.recognise(log_mel, memory.search_level, known.heard)
            labels = recognition.weights if soft else float32(recognition.hypotheses[0].present)
        spread = None
        if labels is not None:
            labels = labels if soft else float32(labels > 0)
            spread = widened(labels) if soft else labels
        found = survey(log_mel, spread, self.settings.noise.leading_frames)
        level = found.level.joined(memory.level).value

        engine, due = self._engine, slice(-hop.due if hop else 0, None)
        frames = np.maximum(log_mel[due] - np.float32(level), self._lowest)
        spread = None if spread is None else spread[due]
        block = Block(frames, None if spread is None else spread[:, 0], memory.channel)
        if hop:
            hop.carry.advance(hop.own, level)
            block = block._replace(before=hop.before, carry=hop.carry)
        sources = self._sources(found, level, len(frames), spread)
        noise, channel = estimate_noise(
            self._method, engine, block, sources, self.settings.noise, rng
        )
        inference = engine.final(frames, noise, channel, block.speech, block.before)
        speech = speech_estimate(frames, *inference, float(engine.options.speech_residual))
        if block.speech is not None and self._method.floors:
            speech += (1 - block.speech[:, None]) * (self._floor(channel) - speech)
        search_level = Level() if recognition is None else recognition.level
        evidence = Memory(found.level, search_level, channel)
        return Analysis(log_mel, level, frames, speech, labels, recognition, inference, evidence)

    def verdict(self, analysis: Analysis, past: Past | None = None) -> Verdict:
        """The gains for the frames that were fitted, and their labels or their voicing.

        Only a stream has a `past`, which is that of the correction. Its labels are never given.
        """
        frames, features, due = analysis.frames, self.settings.features, -len(analysis.frames)
        labels = None if analysis.labels is None else analysis.labels[due:]
        gains = analysis.speech - frames
        if (correction := self.models.correction) and labels is not None:
            gains += correction(frames, analysis.speech, analysis.noise, labels, features, past)
        np.maximum(gains, self._lowest - frames, out=gains)
        if math.isfinite(margin := self.settings.noise.keep_above * NATS_PER_DB):
            least = least_gains(analysis.log_mel, margin, ROOM_FOR_A_VOICE)[due:]
            lift = np.maximum(least - gains, 0)
            if analysis.labels is not None:
                # A label may say what such a sound is or, if it is given, that it is no speech.
                spread = widened(analysis.labels)[due:]
                lift *= 1 - row_maxima(spread[:, 1:])[:, None]
                lift *= 1 if analysis.recognition or past else spread[:, :1]
            gains += lift
        if not self.settings.suppression.allow_gain:
            np.minimum(gains, 0, out=gains)
        if labels is None:
            voiced = analysis.inference.posteriors.speech @ self._engine.fine.model.voiced
            labels = voiced.clip(0, 1)[:, None]
        return Verdict(gains, labels)

    def details(self, analysis: Analysis) -> Details:
        frames, inference, options = analysis.frames, analysis.inference, self._engine.options
        noise = noise_estimate(frames, *inference, float(options.noise_residual)).mean
        noise += np.float32(analysis.level) - analysis.log_mel
        variance = speech_variance(frames, *inference, float(options.speech_residual))
        if found := analysis.recognition:
            return Details(noise, variance, float32(found.hypotheses[0].present), found.confidence)
        confidence = frames[:, :0] if analysis.labels is None else analysis.labels
        return Details(noise, variance, float32(confidence > 0), confidence)

    def _sources(
        self, found: Survey, level: float, frames: int, labels: Floats | None
    ) -> list[Sources]:
        sizes = background_sizes(self.settings.suppression.method, self.settings.noise)
        backgrounds = [found.background(size, level) for size in sizes]
        if labels is None:
            return [Sources.unlabelled(background, frames) for background in backgrounds]
        events, expansion = labels[:, 1:], self.settings.engine.expansion
        return [Sources.labelled(b, events, self._event_model, expansion) for b in backgrounds]

    def _event_mixture(self, event: int, overlap: int) -> Mixture:
        acoustics = self.models.labels.acoustics
        mixture = for_overlap(list(acoustics.hmms.values())[1 + event].pooled, overlap)
        return mixture.mapped(bin_map(acoustics.features, self.settings.features))

    def _floor(self, channel: Channel) -> Floats:
        """What a frame without the target voice becomes (Jitsuhiro 2008, eq. 4)."""
        silence = self._engine.silence + channel.offset
        flat = self.settings.suppression.floor == "flat"
        return np.full_like(silence, silence.mean()) if flat else silence


@kernel
def widened(labels: Floats) -> Floats:
    """Spread each label's confidence to the frames within its reach."""
    frames, result = len(labels), labels.copy()
    for i in range(labels.shape[1]):
        reach = _EVENT_REACH if i else _SPEECH_REACH
        for t in range(frames):
            value = labels[t, i]
            if value > labels[max(t - 1, 0), i]:
                for near in range(max(t - reach, 0), t):
                    result[near, i] = max(result[near, i], value)
            if value > labels[min(t + 1, frames - 1), i]:
                for near in range(t + 1, min(t + 1 + reach, frames)):
                    result[near, i] = max(result[near, i], value)
    return result
