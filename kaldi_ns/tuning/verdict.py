"""Which setting to recommend, by a paired bootstrap over the utterances."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kaldi_ns.config.parser import Values, spell
from kaldi_ns.pipeline.settings import ModelOptions
from kaldi_ns.tuning.trials import DEFAULT, Trial

_DRAWS = 5000
_CHANCE = 0.05
_FEWEST = 6  # Utterances. Fewer can all fall one way by luck, which resampling cannot show.


class Comparison:
    """Trials of the same utterances, of which the first is the unprocessed data."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self._trials, rng = trials, np.random.default_rng(0)
        errors = np.array([trial.counts[:, :3].sum(1) for trial in trials])
        lengths = trials[0].counts[:, 3]
        self._rates = 100 * errors.sum(1) / lengths.sum()
        draws = (rng.integers(len(lengths), size=len(lengths)) for _ in range(_DRAWS))
        self._draws = np.array(
            [100 * errors[:, d].sum(1) / max(lengths[d].sum(), 1) for d in draws]
        )
        self._enough = len(lengths) >= _FEWEST

    @property
    def choice(self) -> int:
        """The best, if it beats the unprocessed data. The default stands unless beaten too."""
        default = [trial.setting for trial in self._trials].index(DEFAULT)
        helping = [i for i in range(1, len(self._trials)) if self._beats(i, 0)]
        best = min(helping, key=lambda i: self._rates[i], default=0)
        return default if default in helping and not self._beats(best, default) else best

    def table(self) -> str:
        width = max(len(trial.name) for trial in self._trials)
        lines = [f"{'setting':<{width}}  errors %  change  95 % interval      ins     del     sub"]
        for i, trial in enumerate(self._trials):
            low, high = np.percentile(self._draws[:, i] - self._draws[:, 0], [2.5, 97.5])
            change = (
                f"{self._rates[i] - self._rates[0]:+6.1f}  {low:+5.1f} to {high:+5.1f}" if i else ""
            )
            counts = "".join(f"{count:8}" for count in trial.counts[:, :3].sum(0))
            mark = "  <- chosen" if i == self.choice else ""
            lines.append(
                f"{trial.name:<{width}}  {self._rates[i]:8.1f}  {change:<22}{counts}{mark}"
            )
        return "\n".join(lines)

    def advice(self) -> str:
        if best := self.choice:
            rates = f"{self._rates[0]:.1f} to {self._rates[best]:.1f} %"
            return f"Denoising helps: errors fall from {rates} with {self._trials[best].name}."
        more = "" if self._enough else f" It takes at least {_FEWEST} utterances to tell."
        return (
            f"Do not denoise: no setting beats the unprocessed data beyond chance.{more} "
            "The config leaves data unchanged."
        )

    def config(self, values: Values) -> str:
        models = {
            n: Path(path).absolute() for n, path in ModelOptions.among(values).changed().items()
        }
        options = self._trials[self.choice].setting | models
        return f"# {self.advice()}\n" + "".join(f"{spell(*option)}\n" for option in options.items())

    def _beats(self, one: int, other: int) -> bool:
        """The best of several would often win by luck, so each has only its share of the risk."""
        losses = np.mean(self._draws[:, one] >= self._draws[:, other])
        return self._enough and bool(losses < _CHANCE / (len(self._trials) - 1))
