"""One utterance on its way from log-Mel frames to gains: whole, in parts, or live."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats, generator
from kaldi_ns.features.silence import silent
from kaldi_ns.labels.naming import with_unnamed_as_other
from kaldi_ns.labels.stretches import SPEECH, with_talkers_as_speech
from kaldi_ns.models.gains import Prepared, Run, Verdict
from kaldi_ns.models.views import STRIDE, is_outline
from kaldi_ns.noise.guard import spare_fragment
from kaldi_ns.noise.pauses import level_pauses
from kaldi_ns.pipeline.gaps import Gaps
from kaldi_ns.pipeline.live_mixture import LiveMixture
from kaldi_ns.pipeline.mixture_pass import MixturePass
from kaldi_ns.pipeline.models import Models
from kaldi_ns.pipeline.settings import Settings
from kaldi_ns.pipeline.suppressor import Details, Known, Suppressor, widened

# The mixture's share where it would cut deeper during a taught sound. With more, it cuts speech.
_TAUGHT_SAY = 0.4


class Tools:
    """The models, each made ready for one feature setting on first use. Threads can share them."""

    def __init__(self, models: Models, settings: Settings, for_audio: bool) -> None:
        self.models, self.settings = models, settings
        self.live_steps = settings.live.steps(settings.features.frame_shift, for_audio)

    @functools.cached_property
    def suppressor(self) -> Suppressor:
        return Suppressor(self.models, self.settings)

    @functools.cached_property
    def network(self) -> Prepared | None:
        if (network := self.models.network) is None:
            return None
        features, options = self.settings.features, self.settings.suppression
        return Prepared(network, features, options.remove_talkers, options.restraint_for(features))

    @functools.cached_property
    def network_helps_search(self) -> bool:
        """A label model that lacks some of the network's labels is of another task."""
        network = self.models.network
        return bool(network and set(network.labels) <= set(self.models.labels.labels))


class Utterance:
    """Carries one utterance past digital silence, and through the network, the mixture or both.

    With a network, the mixture has a say only where labels tell of what the network cannot know:
    in labels that the user gives, and in sounds that a label model was taught.
    """

    def __init__(self, tools: Tools, key: str, live: bool = False) -> None:
        self._tools, self._key, settings = tools, key, tools.settings
        self._features, self._options = settings.features, settings.suppression
        self._hop, self._ahead = tools.live_steps
        schedule = (self._hop, self._ahead) if live else ()
        self._run = Run(tools.network, *schedule) if tools.network else None
        self._taught = tools.models.taught

    @functools.cached_property
    def mixture(self) -> MixturePass:
        rng = generator(self._options.seed, self._key)
        return MixturePass(self._tools.suppressor, rng)

    @functools.cached_property
    def _live_mixture(self) -> LiveMixture:
        rng = generator(self._options.seed, self._key)
        return LiveMixture(self._tools.suppressor, rng, STRIDE * self._hop, STRIDE * self._ahead)

    @functools.cached_property
    def labels(self) -> Sequence[str]:
        """What the columns of a verdict's chances stand for, unless labels were given."""
        if self._tools.network and not self._taught:
            return self._tools.network.labels
        return (
            self._tools.models.labels.labels
            if self._tools.settings.method.needs_labels
            else [SPEECH]
        )

    def whole(
        self, log_mel: Floats, lanes: Floats | None = None, detailed: bool = False
    ) -> tuple[Verdict, Details | None]:
        """Judge (T, D) frames, which may be one part of many. `lanes` are given labels, if any."""
        gaps = Gaps(log_mel, self._features)
        log_mel, lanes = gaps.closed(log_mel), None if lanes is None else gaps.closed(lanes)
        mixed = details = None
        verdict = self._run.whole(log_mel) if self._run else None
        if detailed or lanes is not None or self._taught or verdict is None:
            known = Known(lanes, self._heard(verdict))
            mixed, details = self.mixture.whole(log_mel, known, detailed)
        if verdict:
            verdict = self._told(verdict)
            spare_fragment(log_mel, verdict.gains)
            if mixed and (lanes is not None or self._taught):
                verdict = self._combined(verdict, mixed, lanes is not None)
        else:
            assert mixed is not None
            verdict = mixed
        if self._options.remove_talkers and self._options.corrects and is_outline(self._features):
            level_pauses(log_mel, verdict.gains, verdict.chances[:, 0])
        verdict = self._shaped(Verdict(*map(gaps.reopened, verdict)))
        return verdict, details and Details(*map(gaps.reopened, details))

    def search(self, log_mel: Floats, count: int) -> tuple[list[Bools], Floats]:
        """Up to `count` (T, labels) answers, the best first, and the labels' confidences."""
        gaps = Gaps(log_mel, self._features)
        log_mel = gaps.closed(log_mel)
        run = self._run if self._tools.network_helps_search else None
        heard = self._heard(run.whole(log_mel)) if run else None
        answers, confidence = self.mixture.search(log_mel, Known(heard=heard), count)
        return [gaps.reopened(answer) for answer in answers], gaps.reopened(confidence)

    @property
    def wanted(self) -> int:
        """The frames of live input that must come before any more can be answered for."""
        return (self._run or self._live_mixture).wanted

    def accept(self, log_mel: Floats) -> Verdict:
        """Take more frames of live input, and answer for the oldest that have no answer yet."""
        gaps, parts = silent(log_mel, self._features), []
        edges = (np.flatnonzero(gaps[1:] != gaps[:-1]) + 1).tolist()
        for start, stop in itertools.pairwise([0, *edges, len(gaps)]):
            if gaps[start]:  # What came before a silence need not wait for what follows it.
                parts += [*self._live(None), self._nothing(stop - start)]
            else:
                parts += self._live(log_mel[start:stop])
        return self._shaped(Verdict.joined(parts or [self._nothing(0)]))

    def finish(self) -> Verdict:
        return self._shaped(Verdict.joined([self._nothing(0), *self._live(None)]))

    def _live(self, log_mel: Floats | None) -> list[Verdict]:
        """Pass frames on or, given None, have all that are held answered for."""

        def step(stage: Run | LiveMixture) -> list[Verdict]:
            return stage.drain() if log_mel is None else stage.accept(log_mel)

        if self._run is None:
            return step(self._live_mixture)
        if not self._taught:
            return [self._told(verdict) for verdict in step(self._run)]
        # Both answer for the same frames at the same times.
        pairs = zip(step(self._run), step(self._live_mixture), strict=True)
        return [self._combined(ours, mixed, False) for ours, mixed in pairs]

    def _heard(self, verdict: Verdict | None) -> Floats | None:
        """The network's chances of the label model's labels, with NaN for those that it lacks."""
        if not (verdict and self._tools.network and self._tools.network_helps_search):
            return None
        lanes = dict(zip(self._tools.network.labels, verdict.chances.T, strict=True))
        unknown = np.full(len(verdict.chances), np.nan, np.float32)
        return np.column_stack([lanes.get(n, unknown) for n in self._tools.models.labels.labels])

    def _combined(self, ours: Verdict, mixed: Verdict, given: bool) -> Verdict:
        chances = mixed.chances
        if given:
            say = np.maximum(chances[:, 1:].max(1, initial=0), 1 - widened(chances)[:, 0])
        else:
            say = _TAUGHT_SAY * chances[:, self._taught].max(1)
        gains = ours.gains + say[:, None] * np.minimum(mixed.gains - ours.gains, 0)
        return Verdict(gains, chances)

    def _nothing(self, frames: int) -> Verdict:
        shapes = ((frames, self._features.bins), (frames, len(self.labels)))
        return Verdict(*(np.zeros(shape, np.float32) for shape in shapes))

    def _shaped(self, verdict: Verdict) -> Verdict:
        return Verdict(self._options.shaped(verdict.gains), verdict.chances)

    def _told(self, verdict: Verdict) -> Verdict:
        """The network's own verdict, in which a talker is speech unless it is to be removed."""
        if self._taught:
            return verdict
        chances = with_unnamed_as_other(verdict.chances, self.labels)
        if not self._options.remove_talkers:
            chances = with_talkers_as_speech(chances, self.labels)
        return Verdict(verdict.gains, chances)
