"""Everything that the label search needs."""

from dataclasses import dataclass

from kaldi_ns.labels.lexicon import Lexicon
from kaldi_ns.labels.ngram import NGram
from kaldi_ns.models.labels import LabelAcoustics


@dataclass(frozen=True, eq=False)
class LabelModel:
    acoustics: LabelAcoustics
    lexicon: Lexicon
    bigram: NGram
    trigram: NGram

    @property
    def labels(self) -> list[str]:
        """The base labels. The first is the target voice."""
        return list(self.acoustics.hmms)
