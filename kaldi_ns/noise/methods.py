"""Each method's way from a block of frames to a noise model."""

from typing import NamedTuple

import numpy as np

from kaldi_ns.noise.finite import FiniteMixture, bic
from kaldi_ns.noise.fitting import Block, Fit, fit_noise
from kaldi_ns.noise.igmm import InfiniteMixture
from kaldi_ns.noise.options import NoiseOptions
from kaldi_ns.noise.sources import Sources
from kaldi_ns.noise.tracking import track_noise
from kaldi_ns.vts.engine import Engine
from kaldi_ns.vts.estimates import Estimate

_ENOUGH_FOR_BIC = 100  # Estimated frames.


class Method(NamedTuple):
    takes_labels: bool = False  # It can use labels that it is given.
    needs_labels: bool = False  # It searches for labels if it is given none.
    infinite: bool = False
    finite: bool = False
    particles: int = 0
    floors: bool = False  # Frames without the target voice are replaced, not estimated.

    def samples(self, options: NoiseOptions) -> bool:
        """Whether it runs the infinite mixture, as particle filters do to adapt their models."""
        return self.infinite or bool(self.particles and options.adapt_models)


METHODS = {
    "auto": Method(takes_labels=True, needs_labels=True, infinite=True),
    "igmm": Method(takes_labels=True, infinite=True),
    "vts": Method(finite=True),  # Also Jitsuhiro's SM-NS.
    "fgmm": Method(finite=True),
    "fgmm-bic": Method(finite=True),
    "mm-ns": Method(takes_labels=True, needs_labels=True, floors=True),
    "pf-mm-ns": Method(takes_labels=True, needs_labels=True, particles=110, floors=True),
    "pf": Method(particles=300),
}


def background_sizes(method: str, options: NoiseOptions) -> range:
    """The numbers of background Gaussians that a method tries."""
    if method == "fgmm-bic":
        return range(1, options.bic_components + 1)
    size = {"vts": 1, "fgmm": options.fgmm_components}.get(method, options.background_components)
    return range(size, size + 1)


def estimate_noise(
    method: Method,
    engine: Engine,
    block: Block,
    candidates: list[Sources],
    options: NoiseOptions,
    rng: np.random.Generator,
) -> Fit:
    """Fit the noise. Given several starting points, a finite mixture keeps the best by BIC."""
    if method.finite:
        return _fit_finite(engine, block, candidates, options.iterations)
    (sources,), sampler, carry = candidates, None, block.carry
    if method.samples(options):
        earlier = carry.learned(sources) if carry else None
        sampler = InfiniteMixture(sources, options, engine.options.frame_stride, rng, earlier)
    fit = fit_noise(engine, block, sources, sampler, options.iterations)
    if carry and sampler:
        carry.keep(sources, sampler.learned, every=False)
    if method.particles:
        pairs = options.particles or method.particles
        return Fit(track_noise(engine, block, fit, options, pairs, rng), fit.channel)
    return fit


def _fit_finite(engine: Engine, block: Block, candidates: list[Sources], iterations: int) -> Fit:
    """A stream keeps to one of the candidates until it has enough frames to choose again."""
    carry = block.carry
    sources = candidates[carry.size if carry else 0]
    learner = FiniteMixture(sources, carry.learned(sources) if carry else None)
    fit = fit_noise(engine, block, sources, learner, iterations)
    if carry:
        carry.keep(sources, learner.learned, every=True)
    if len(candidates) == 1:
        return fit
    if carry:
        carry.estimates.append(learner.estimate)
        if sum(len(estimate.mean) for estimate in carry.estimates) >= _ENOUGH_FOR_BIC:
            estimate = Estimate(*map(np.concatenate, zip(*carry.estimates, strict=True)))
            carry.size, carry.estimates = _best(candidates, estimate), []
    elif best := _best(candidates, learner.estimate):
        return fit_noise(
            engine, block, candidates[best], FiniteMixture(candidates[best]), iterations
        )
    return fit


def _best(candidates: list[Sources], estimate: Estimate) -> int:
    return int(np.argmin([bic(estimate, len(sources.weights)) for sources in candidates]))
