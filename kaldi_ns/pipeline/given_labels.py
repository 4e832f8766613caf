"""The one check of labels that users give, from a file or from Python."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.labels.stretches import OTHER, SPEECH, Stretch, check_stretch, spelled_as, to_frames

_OVERSHOOT = 0.5  # Seconds after an utterance's end at which a label may still start.
_ANYWHERE = Stretch(0, 1e7, SPEECH)


def checked_labels(
    labels: Mapping[str, Iterable[Stretch]], names: Sequence[str]
) -> dict[str, list[Stretch]]:
    """Each utterance's stretches, spelled as the model's `names` are."""
    spell = spelled_as(names)
    checked = {
        key: [check_stretch(s)._replace(label=spell(s.label)) for s in stretches]
        for key, stretches in labels.items()
    }
    used = {stretch.label for stretch in itertools.chain(*checked.values())}
    unknown = min(used - set(names), default=None)
    if unknown is not None and SPEECH not in used:
        raise InputError(f"The labels have no '{SPEECH}', so '{unknown}' would be removed as noise")
    if unknown is not None and OTHER not in names:
        raise InputError(f"The label model has neither '{unknown}' nor '{OTHER}'")
    if SPEECH not in used:  # Labels of the noises alone do not say that nobody speaks.
        return {key: [_ANYWHERE, *stretches] for key, stretches in checked.items()}
    return checked


def lanes_of(labels: Sequence[Stretch], names: Sequence[str], frames: int, shift: float) -> Floats:
    """(frames, names) confidences of one utterance's checked labels. `shift` is in seconds."""
    # Times in other units, or from the start of a recording, would leave no speech at all.
    last, seconds = max((stretch.start for stretch in labels), default=0), frames * shift
    if last > seconds + _OVERSHOOT:
        raise UtteranceError(f"a label starts at {last:g} s, but it lasts {seconds:g} s")
    return to_frames(labels, names, frames, shift)
