"""Draw one utterance: before, after, the estimated noise, and a lane for each label.

Usage: kaldi-ns plot [options] <feats-rspecifier> <key> <picture>
 e.g.: kaldi-ns plot scp:feats.scp utt1 utt1.png
"""

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.parsing import Values
from kaldi_ns.cli.utterances import denoiser_from, protect_inputs, read_features, read_speakers
from kaldi_ns.errors import InputError
from kaldi_ns.features.layout import layout_of
from kaldi_ns.io.files import PathLike
from kaldi_ns.io.picture import draw
from kaldi_ns.pipeline.denoiser import Denoiser, Result
from kaldi_ns.pipeline.settings import Settings

OPTIONS = Settings.groups()
ARGUMENTS = 3, 3


def run(values: Values, rspecifier: str, key: str, path: str) -> int:
    protect_inputs(values, [rspecifier], [path])
    denoiser = denoiser_from(values)
    speaker = read_speakers(denoiser).get(key)
    for name, features in read_features(rspecifier, denoiser):
        if name == key:
            picture(denoiser, features, key, speaker, path)
            return 0
    raise InputError(f"{rspecifier} has no utterance '{key}'")


def picture(
    denoiser: Denoiser, features: Floats, key: str, speaker: str | None, path: PathLike
) -> Result:
    """Denoise an utterance and draw it."""
    result, options = denoiser.analyse(features, key, speaker=speaker), denoiser.read(features)[1]
    panels = {"Before": features, "After": result.features, "Estimated noise": result.noise}
    panels = {name: layout_of(options).log_mel(matrix) for name, matrix in panels.items()}
    labels = result.labels or denoiser.labels(features, speaker=speaker)[0]
    draw(path, key, panels, labels, denoiser.label_names, options)
    return result
