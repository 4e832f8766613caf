"""The three models that a pipeline uses."""

import functools
from dataclasses import dataclass, replace

from kaldi_ns.io import model_files
from kaldi_ns.labels.model import LabelModel
from kaldi_ns.labels.stretches import SPEECH
from kaldi_ns.models.correction import Correction
from kaldi_ns.models.labels import LabelHmm
from kaldi_ns.models.speech import SpeechModel
from kaldi_ns.pipeline.settings import Settings


@dataclass(frozen=True, eq=False)
class Models:
    speech: SpeechModel
    own_labels: LabelModel | None = None
    correction: Correction | None = None

    @classmethod
    def read(cls, settings: Settings) -> "Models":
        files, corrects = settings.models, settings.suppression.corrects
        return cls(
            model_files.read_speech_model(files.speech_model),
            model_files.read_label_model(files.label_model) if files.label_model else None,
            model_files.read_correction(files.correction_model) if corrects else None,
        )

    @functools.cached_property
    def labels(self) -> LabelModel:
        """Most runs need no labels, so the embedded model is read only on first use."""
        return self.own_labels or model_files.read_label_model()

    def for_speaker(self, speaker: str | None) -> "Models":
        """The models with a speaker's adapted Gaussians, in the label search too."""
        if speaker is None:
            return self
        speech, acoustics = self.speech.for_speaker(speaker), self.labels.acoustics
        general = acoustics.hmms[SPEECH]
        mixture = speech.reduced(len(general.pooled)).mapped(acoustics.features).mixture
        hmms = acoustics.hmms | {SPEECH: LabelHmm.of_mixture(mixture, general.steps)}
        labels = replace(self.labels, acoustics=replace(acoustics, hmms=hmms))
        return Models(speech, labels, self.correction)
