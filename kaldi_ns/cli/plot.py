"""Draw one utterance: before, after, the estimated noise, and a lane for each label.

Usage: kaldi-ns plot [options] <feats-rspecifier | audio | folder | wav.scp> [<key>] <picture>
 e.g.: kaldi-ns plot scp:feats.scp utt1 utt1.png
       kaldi-ns plot meeting.flac meeting.png

With no key, it draws the first utterance.
"""

from kaldi_ns.cli.inputs import (
    EXTRACTION,
    over_features_or_audio,
    pipeline_of,
    protect_inputs,
)
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError
from kaldi_ns.io.files import PathLike
from kaldi_ns.io.picture import draw
from kaldi_ns.pipeline.core import Pipeline, Request, Result
from kaldi_ns.pipeline.reader import Frames
from kaldi_ns.pipeline.settings import DENOISING

OPTIONS = [*DENOISING, *EXTRACTION]
IGNORED = {"write_utt2dur", "debug_mel", "max_feature_vectors"}
ARGUMENTS = 2, 3


def run(values: Values, source: str, *rest: str) -> int:
    *keys, path = rest
    protect_inputs(values, [source], [path])
    pipeline = pipeline_of(values, searches=True)
    for key, request in over_features_or_audio(source, pipeline, lambda request: request):
        if keys in ([], [key]):
            picture(pipeline, request, path)
            return 0
    raise InputError(f"{source} has no utterance '{keys[0]}'")


def picture(pipeline: Pipeline, request: Request, path: PathLike) -> Result:
    """Denoise an utterance and draw it."""
    result, frames = pipeline.analyse(request), request.frames
    panels = {"Before": frames.features, "After": result.features, "Estimated noise": result.noise}
    panels = {name: Frames.of(matrix, frames.options).log_mel for name, matrix in panels.items()}
    labels = result.labels or pipeline.labels(request)[0]
    draw(path, request.key, panels, labels, pipeline.models.labels.labels, frames.options)
    return result
