import itertools
import math
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from scipy.special import logsumexp
from support import DEFAULT, features_of, noisy_audio, noisy_features, shell, voice

from kaldi_ns import Denoiser, Stretch
from kaldi_ns._numeric.arrays import float32
from kaldi_ns.features.layout import dct_matrix
from kaldi_ns.io.model_files import read_label_model
from kaldi_ns.labels import emissions, lattice, ngram
from kaldi_ns.labels.graph import build_graph, compile_graph, compile_trigrams, states_of
from kaldi_ns.labels.lattice import bigram_pass, open_pass, trigram_pass
from kaldi_ns.labels.lexicon import build_lexicon
from kaldi_ns.labels.model import LabelModel
from kaldi_ns.labels.scoring import ANY_EVENT, score
from kaldi_ns.labels.stretches import to_frames
from kaldi_ns.models.labels import LabelAcoustics, LabelHmm
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.simulate.sounds import bang
from kaldi_ns.vts.compose import Expansion, overlay


def mixture(rng, size=2):
    values = (
        rng.dirichlet(np.ones(size)),
        rng.normal(0, 1, (size, 23)),
        rng.uniform(0.3, 1, (size, 23)),
    )
    return Mixture(*map(float32, values))


def tiny_model(rng):
    """Speech with two states and a beep with one: four multi-labels, six states."""
    moves = float32(rng.dirichlet([1, 1], 2))
    speech = LabelHmm((mixture(rng), mixture(rng)), float32([0.3, 0.7]), moves, 6.0)
    hmms = {"speech": speech, "beep": LabelHmm.of_mixture(mixture(rng), 3.0)}
    lexicon = build_lexicon(list(hmms), [], 10)
    sentences = [rng.choice(list(lexicon), 4).tolist() for _ in range(6)]
    models = (ngram.estimate(sentences, list(lexicon), order) for order in (2, 3))
    return LabelModel(LabelAcoustics(DEFAULT, hmms, None), lexicon, *models)


def exhaustive(model, language, scores, lm_scale, penalty):
    """The best score of each word sequence, by scoring every sequence of states on the graph."""
    graph, best = build_graph(model), {}
    states = states_of(graph)
    for path in itertools.product(range(len(states)), repeat=len(scores)):
        total, words = scores[range(len(scores)), path].sum(), [ngram.START]
        for word, run in itertools.groupby((states[i] for i in path), lambda state: state.entry):
            nodes = [("before", word), *run, ("after", word)]
            total += sum(graph[a][b]["weight"] for a, b in itertools.pairwise(nodes)) - penalty
            words.append(word)
        for i, word in enumerate([*words[1:], ngram.END], 1):
            history = tuple(words[max(0, i + 1 - language.order) : i])
            total += lm_scale * math.log(10) * language.log10(history, word)
        best[tuple(words[1:])] = max(total, best.get(tuple(words[1:]), -np.inf))
    return sorted(best.items(), key=lambda item: -item[1])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("order", ["bigram", "trigram"])
def test_with_unlimited_beams_the_n_best_equal_exhaustive_search(seed, order):
    rng = np.random.default_rng(seed)
    model, scores = tiny_model(rng), float32(rng.normal(0, 2, (5, 6)))
    language, graph = getattr(model, order), compile_graph(build_graph(model), 1.3, 0.4)
    trigrams = compile_trigrams(language, list(model.lexicon), 1.3)
    paths = trigram_pass(graph, trigrams, bigram_pass(graph, scores, np.inf), np.inf, 5)
    assert len(paths) == 5
    for path, (words, total) in zip(
        paths, exhaustive(model, language, scores, 1.3, 0.4), strict=False
    ):
        assert (
            tuple(list(model.lexicon)[w] for w, _ in itertools.groupby(graph.word[path.states]))
            == words
        )
        assert path.score == pytest.approx(total, abs=1e-3)


def test_the_bigram_pass_equals_hmmlearns_viterbi(rng):
    class Given(BaseHMM):
        def _compute_log_likelihood(self, scores):
            return scores

        def _check(self):
            """The weights need not sum to one."""

    graph = compile_graph(build_graph(tiny_model(rng)), 1.0, 0.0)
    scores, word, reference = float32(rng.normal(0, 2, (300, 6))), graph.word, Given(6)
    moves = graph.leave[:, None] + graph.bigram[np.ix_(word, word)] + graph.enter
    for source, target in zip(*np.nonzero(word[:, None] == word), strict=True):
        moves[source, target] = graph.stay[source, target - graph.first[word[target]]]
    reference.transmat_ = np.exp(moves.astype(float))
    reference.startprob_ = np.exp(graph.bigram[-1, word] + graph.enter).astype(float)
    ending = scores.astype(float)
    ending[-1] += graph.leave + graph.bigram[word, -1]
    np.testing.assert_array_equal(
        bigram_pass(graph, scores, np.inf).margin.argmax(1), reference.predict(ending)
    )


def test_a_search_in_hops_reaches_each_state_as_one_search_would(rng):
    graph = compile_graph(build_graph(tiny_model(rng)), 1.0, 0.0)
    scores, before = float32(rng.normal(0, 2, (40, 6))), None
    for start in range(0, 36, 3):
        hop, whole = (
            open_pass(graph, scores[start : start + 5], np.inf, before),
            open_pass(graph, scores[: start + 5], np.inf, None),
        )
        np.testing.assert_allclose(hop.margin, whole.margin[start:], atol=1e-3)
        before = hop.past(2)


def test_emissions_are_the_composed_mixtures_scored_on_mfccs(rng):
    model, background = tiny_model(rng), mixture(rng, 1)
    states, hmms = states_of(build_graph(model)), model.acoustics.hmms
    frames, dct = float32(rng.normal(1, 1, (9, 23))), dct_matrix(23, 13)
    packed = emissions.OverlapModels(hmms, model.lexicon, states, np.ones(23, bool))
    scores = packed.log_likelihoods(frames, background, np.ones((9, 6), bool))
    for column, state in zip(scores.T, states, strict=True):
        composed = background
        for label, part in reversed(
            list(zip(model.lexicon[state.entry], state.parts, strict=True))
        ):
            composed = overlay(hmms[label].states[part], composed, Expansion(0.05, 0.2))
        variances = composed.variances @ dct**2 * emissions.CEPSTRAL_SPREAD
        joint = Mixture(composed.weights, composed.means @ dct, variances).log_joint(frames @ dct)
        np.testing.assert_allclose(column - 6.5 * np.log(2 * np.pi), logsumexp(joint, 1), atol=0.01)


def test_an_overlap_that_training_never_saw_stays_reachable(rng):
    model = tiny_model(rng)
    never = ngram.estimate([["background", "speech"]] * 50, list(model.lexicon), 2)
    graph = compile_graph(build_graph(replace(model, bigram=never)), 1.0, 0.0)
    scores = float32(np.tile(np.where(graph.word == 3, 0, -5), (10, 1)))
    assert list(model.lexicon)[3] == "speech+beep"
    assert (graph.word[bigram_pass(graph, scores, 16).margin.argmax(1)] == 3).all()


@pytest.fixture(scope="module")
def denoiser():
    return Denoiser()


def lanes(denoiser, features, *labels):
    return to_frames(denoiser.labels(features)[0], labels, len(features), 0.01).T > 0


def test_the_embedded_model_finds_a_beep_over_speech(denoiser):
    features = noisy_features(snr=20, beep=1.5)[0]
    speech, beep = lanes(denoiser, features, "speech", "beep")
    assert speech[75:430].mean() > 0.9
    assert not speech[:40].any()
    assert beep[150:200].mean() > 0.8
    assert beep.sum() < 80


def test_noise_and_unfamiliar_bangs_are_not_called_speech(denoiser, rng):
    shares = []
    for seed in range(12):
        noisy, clean = noisy_audio(seed, snr=20)
        noise, sound = noisy - clean, bang(rng)
        noise[30000 : 30000 + len(sound)] += sound * (voice().std() / sound.std())
        shares.append(lanes(denoiser, features_of(noise), "speech").mean())
    assert np.mean(shares) < 0.05


def test_the_speech_threshold_binds_the_voice_detector_but_not_the_denoiser():
    denoiser, features = Denoiser(speech_threshold=50), noisy_features()[0]
    assert not lanes(denoiser, features, "speech").any()
    assert "speech" in [stretch.label for stretch in denoiser.analyse(features).labels]


def test_scores_count_frames_and_events():
    truth = {"a": [Stretch(0, 1, "speech"), Stretch(2, 3, "dog"), Stretch(5, 6, "dog")]}
    guess = {"a": [Stretch(0.5, 1, "speech"), Stretch(2, 3, "dog")], "b": [Stretch(0, 2, "other")]}
    scores = score(truth, guess)
    assert (scores["speech"][0].precision, scores["speech"][0].recall) == (1, 0.5)
    assert [tally.f1 for tally in scores["dog"]] == [2 / 3, 2 / 3]
    assert (scores[ANY_EVENT][0].precision, scores[ANY_EVENT][1].precision) == (1 / 3, 1 / 2)


def test_kaldi_accepts_the_embedded_ngrams_and_the_graph(kaldi, run):
    model = read_label_model()
    for language in (model.bigram, model.trigram):
        Path("lm.arpa").write_text(ngram.format_arpa(language))
        assert "WARNING" not in shell("arpa2fst lm.arpa G.fst 2>&1")
    run("export-graph", "graph.txt", "words.txt").succeeded()
    shell("fstcompile graph.txt graph.fst")
    # OpenFst's shortest path is our own search's best path for one step with no evidence.
    graph = compile_graph(build_graph(model), 1.0, 0.0)
    best = (
        graph.bigram[-1, graph.word] + graph.enter + graph.leave + graph.bigram[graph.word, -1]
    ).max()
    Path("one.txt").write_text(
        "".join(f"0 1 {s + 1} {s + 1}\n" for s in range(len(graph.word))) + "1\n"
    )
    distance = shell(
        "fstcompile one.txt | fstarcsort --sort_type=olabel |"
        "fstcompose - graph.fst | fstshortestdistance --reverse"
    )
    assert float(distance.split()[1]) == pytest.approx(-best, abs=1e-3)
    assert "speech+beep" in Path("words.txt").read_text()


def test_a_step_follows_only_the_best_arcs_however_many_are_in_the_beam(rng):
    reached, future = rng.uniform(-10, 0, (50, 40)), rng.uniform(-5, 0, 80)
    states = np.arange(10, 60)
    threshold = numba.njit(lambda *arguments: lattice._threshold(*arguments))
    whole = reached + future[states, None]
    assert 100 <= np.sum(whole >= threshold(reached, future, states, 16.0, 100)) < 125
    assert threshold(reached, future, states, 3.0, 5000) == pytest.approx(whole.max() - 3, abs=0.01)


def test_a_search_with_nothing_to_choose_by_still_answers():
    """With no detector and no n-gram, the lattice holds nearly every state."""
    denoiser = Denoiser(detector_scale=0, acoustic_scale=0.3, lm_scale=0)
    assert len(denoiser.labels(noisy_features(beep=1)[0][:150], count=5)) > 1
