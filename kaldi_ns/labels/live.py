"""The label search with a fixed lag: each hop goes on from the paths that the last one left."""

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.labels.lattice import open_pass
from kaldi_ns.labels.search import LabelSearch
from kaldi_ns.models.labels import STEP
from kaldi_ns.models.network import Past
from kaldi_ns.vts.survey import Level


class LiveSearch:
    """The bigram pass on one stream. The trigram pass needs a whole lattice, and is left out."""

    def __init__(self, search: LabelSearch, soft: bool) -> None:
        """`soft` labels are shares of the lattice; others are those of its best path."""
        self._search, self._soft, self._past = search, soft, Past()
        self._before: Floats | None = None  # The paths up to the last step that is settled.
        self._begun = 0  # Frames of the next step that have had their answer.

    def follow(self, recent: Floats, due: int, own: int, earlier: Level) -> tuple[Floats, Level]:
        """(due, labels) weights of the last frames of `recent`, and the level of them all.

        The first `own` of the frames that are due will not be asked about again.
        """
        search, begun = self._search, self._begun
        frames, background, level = search.surveyed(recent, earlier)
        settled, self._begun = divmod(begun + own, STEP)
        self._past.own = settled * STEP
        _, emissions = search.scored(frames[-begun - due :], background, past=self._past)
        lattice = open_pass(search.graph, emissions, search.options.beam, self._before)
        if settled:
            self._before = lattice.past(settled - 1)
        steps = search.shares(lattice) if self._soft else search.reported[lattice.margin.argmax(1)]
        return np.repeat(steps, STEP, axis=0)[begun : begun + due], level
