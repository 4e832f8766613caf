"""A copy that silently lacks some utterances would flatter its user's error rate."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kaldi_ns.config.options import Options, option
from kaldi_ns.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LossOptions(Options):
    max_lost: float = option(
        0.0, "Share of utterances that may be unreadable, and left out", within=(0, 1)
    )

    def check(
        self, keys: Collection[str], kept: Collection[str], reasons: Mapping[str, str]
    ) -> dict[str, str]:
        """Each lost utterance with its reason, unless they are too many."""
        lost = {
            key: reasons.get(key, "it has no features or audio")
            for key in sorted(keys)
            if key not in kept
        }
        for key, reason in lost.items():
            log.warning(f"Lost {key}: {reason}")
        if len(lost) > self.max_lost * len(keys) or not kept:
            key, reason = next(iter(lost.items()))
            raise InputError(
                f"Lost {len(lost)} of {len(keys)} utterances, such as {key}: {reason}. "
                "To go on without them, raise --max-lost"
            )
        return lost
