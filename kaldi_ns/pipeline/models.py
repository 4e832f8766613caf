"""The three models that a pipeline uses."""

import functools
import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from kaldi_ns import __version__
from kaldi_ns.io import model_files
from kaldi_ns.labels.model import LabelModel
from kaldi_ns.labels.stretches import SPEECH
from kaldi_ns.models.correction import Correction
from kaldi_ns.models.gains import GainNetwork
from kaldi_ns.models.labels import LabelHmm
from kaldi_ns.models.speech import SpeechModel
from kaldi_ns.pipeline.settings import ModelOptions, Settings


@dataclass(frozen=True, eq=False)
class Models:
    speech: SpeechModel
    own_labels: LabelModel | None = None
    network: GainNetwork | None = None
    correction: Correction | None = None  # In the network's place.

    @classmethod
    def read(cls, settings: Settings) -> Models:
        files, corrects = settings.models, settings.suppression.corrects
        learned = model_files.read_correction(files.network_file) if corrects else None
        return cls(
            model_files.read_speech_model(files.speech_model),
            model_files.read_label_model(files.label_model) if files.label_model else None,
            learned if isinstance(learned, GainNetwork) else None,
            learned if isinstance(learned, Correction) else None,
        )

    @functools.cached_property
    def labels(self) -> LabelModel:
        """Most runs need no labels, so the embedded model is read only on first use."""
        return self.own_labels or model_files.read_label_model()

    @functools.cached_property
    def taught(self) -> list[int]:
        """The numbers of the label model's sounds that the network has never heard."""
        if self.network is None or self.own_labels is None:
            return []
        return [i for i, name in enumerate(self.labels.labels) if name not in self.network.labels]

    def for_speaker(self, speaker: str | None) -> Models:
        """The models with a speaker's adapted Gaussians, in the label search too."""
        if speaker is None:
            return self
        speech, acoustics = self.speech.for_speaker(speaker), self.labels.acoustics
        general = acoustics.hmms[SPEECH]
        mixture = speech.reduced(len(general.pooled)).mapped(acoustics.features).mixture
        hmms = acoustics.hmms | {SPEECH: LabelHmm.of_mixture(mixture, general.steps)}
        labels = replace(self.labels, acoustics=replace(acoustics, hmms=hmms))
        return replace(self, speech=speech, own_labels=labels)


def model_paths(options: ModelOptions) -> list[Path]:
    """Every file of the three models."""
    paths = {
        "speech": options.speech_model,
        "label": options.label_model,
        "correction": options.network_file,
    }
    return [file for kind, path in paths.items() for file in model_files.files_of(path, kind)]


def fingerprint(options: ModelOptions) -> str:
    """A short digest of the models, and of the release that runs them."""
    contents = b"".join(path.read_bytes() for path in model_paths(options))
    return hashlib.sha256(__version__.encode() + contents).hexdigest()[:12]
