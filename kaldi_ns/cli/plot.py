"""Draw one utterance: before, after, the estimated noise, and a lane for each label.

Usage: kaldi-ns plot [options] <feats-rspecifier> <key> <picture>
 e.g.: kaldi-ns plot scp:feats.scp utt1 utt1.png
"""

from kaldi_ns.cli.inputs import (
    DENOISING,
    EXTRACTION,
    SPENT,
    over_features,
    pipeline_of,
    protect_inputs,
)
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError
from kaldi_ns.io.files import PathLike
from kaldi_ns.io.picture import draw
from kaldi_ns.pipeline.core import Pipeline, Result
from kaldi_ns.pipeline.reader import Frames

OPTIONS = [*DENOISING, *EXTRACTION]
IGNORED = SPENT
ARGUMENTS = 3, 3


def run(values: Values, rspecifier: str, key: str, path: str) -> int:
    protect_inputs(values, [rspecifier], [path])
    pipeline = pipeline_of(values, searches=True)
    for name, (frames, speaker) in over_features(rspecifier, pipeline, lambda _, *rest: rest):
        if name == key:
            picture(pipeline, frames, key, speaker, path)
            return 0
    raise InputError(f"{rspecifier} has no utterance '{key}'")


def picture(
    pipeline: Pipeline, frames: Frames, key: str, speaker: str | None, path: PathLike
) -> Result:
    """Denoise an utterance and draw it."""
    result = pipeline.analyse(frames, key, speaker)
    panels = {"Before": frames.features, "After": result.features, "Estimated noise": result.noise}
    panels = {name: Frames.of(matrix, frames.options).log_mel for name, matrix in panels.items()}
    labels = result.labels or pipeline.labels(frames, speaker)[0]
    draw(path, key, panels, labels, pipeline.models.labels.labels, frames.options)
    return result
