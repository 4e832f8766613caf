import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from support import (
    DEFAULT,
    KALDI_NS,
    error_removed,
    features_of,
    noisy_audio,
    noisy_features,
    read_table,
    shell,
    voice,
    write_table,
    write_wav,
)

from kaldi_ns import Denoiser, InputError
from kaldi_ns._numeric.arrays import float32
from kaldi_ns.io.model_files import read_label_model, read_speech_model
from kaldi_ns.labels.stretches import to_frames
from kaldi_ns.simulate import sounds
from kaldi_ns.training import gains, optimiser
from kaldi_ns.training.batches import Examples
from kaldi_ns.training.gain_module import untrained
from kaldi_ns.training.speech import SpeechTrainingOptions, grow_mixture, train_speech_model
from kaldi_ns.vts.survey import survey


def siren(rng, seconds=0.8):
    time = np.arange(int(16000 * seconds)) / 16000
    hertz = rng.uniform(500, 600) * (1 + 0.3 * np.sin(2 * np.pi * 6 * time))
    return 3000 * np.sign(np.sin(2 * np.pi * np.cumsum(hertz) / 16000))


def with_siren(rng, seed):
    noisy, start = noisy_audio(seed, snr=20)[0], rng.uniform(0, 4.3)
    noisy[int(16000 * start) :][:12800] += siren(rng)
    return features_of(noisy), start


def assert_finds_the_siren(rng, **options):
    features, start = with_siren(rng, 99)
    found = Denoiser(label_model="model", **options).labels(features)[0]
    speech, lane = to_frames(found, ["speech", "siren"], len(features), 0.01).T > 0
    truth = np.abs(np.arange(len(features)) / 100 - start - 0.4) < 0.4
    assert 2 * np.sum(lane & truth) / (lane.sum() + truth.sum()) > 0.75
    assert speech[80:430].mean() > 0.75


def test_growing_a_mixture_recovers_its_components(rng):
    centres = np.array([[-4, 0], [0, 3], [5, -1]])
    mixture = grow_mixture(
        float32(centres[np.arange(6000) % 3] + rng.normal(0, 0.5, (6000, 2))), 3, rng
    )
    np.testing.assert_allclose(mixture.means[np.argsort(mixture.means[:, 0])], centres, atol=0.1)
    np.testing.assert_allclose(mixture.variances, 0.25, atol=0.05)


def test_speech_training_needs_no_more_memory_for_more_speech():
    clean, peaks = features_of(voice()), []
    for copies in (200, 2000):
        tracemalloc.start()
        train_speech_model((clean for _ in range(copies)), DEFAULT, SpeechTrainingOptions(2, 1))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0] < 2000 * clean.nbytes


def test_a_trained_speech_model_is_described_and_denoises(run):
    noisy, clean = noisy_features()
    write_table("ark:clean", {"a": clean, "b": clean + 3})
    run("train-speech-model", "ark:clean", "model").failed_with("too few for 128 Gaussians")
    assert (
        "Pass 6 of 6" in run("train-speech-model", "--num-gaussians=24", "ark:clean", "model").err
    )
    assert "gaussians: 24\n" in run("model-info", "model").succeeded().out
    assert error_removed(Denoiser(method="igmm", speech_model="model")(noisy), noisy, clean) > 0.4
    run("decode-labels", "--label-model=model", "ark:clean", "-").failed_with("not a label model")


@pytest.mark.parametrize(
    "command", ["train-speech-model --num-gaussians=24", "adapt-speech-model --utt2spk=utt2spk"]
)
def test_speech_models_are_scored_on_held_out_speech(run, pairs, command):
    Path("utt2spk").write_text("".join(f"{key} her\n" for key in pairs))
    before, after = held_out_scores(run(*command.split(), "ark:clean", "model").succeeded())
    assert after > before


def test_adaptation_fits_the_speaker_and_is_used_through_utt2spk(run, table):
    Path("utt2spk").write_text("".join(f"{key} her\n" for key in table))
    write_table("ark:clean", {"utt0": features_of(voice())})
    run("adapt-speech-model", "--utt2spk=ark:utt2spk", "ark:clean", "model").succeeded()
    model, clean = read_speech_model("model"), features_of(voice())
    frames = clean - survey(clean).level.value
    general, adapted = (
        model.for_speaker(s).mixture.posterior(frames)[1].mean() for s in (None, "her")
    )
    assert adapted > general
    run("denoise-feats", "--speech-model=model", "scp:in.scp", "ark:a").failed_with("--utt2spk")
    flags = "--speech-model=model", "--utt2spk=ark:utt2spk", "scp:in.scp"
    run("denoise-feats", "--method=igmm", *flags, "ark:a").succeeded()
    assert (
        np.abs(read_table("ark:a")["utt0"] - Denoiser(method="igmm")(table["utt0"], "utt0")).mean()
        > 0.01
    )
    assert "speech" in run("decode-labels", *flags, "-").succeeded().out


@pytest.fixture
def pairs():
    """Speech in a whistling noise, which the embedded network leaves too much of."""
    whistle = 1500 * np.sin(np.arange(len(voice())) * 0.5)
    pairs = {
        f"u{i:02}": (features_of(noisy_audio(i, 10)[0] + whistle), features_of(voice()))
        for i in range(12)
    }
    for side, name in enumerate(("noisy", "clean")):
        write_table(f"ark:{name}", {key: pair[side] for key, pair in pairs.items()})
    return pairs


def held_out_scores(result):
    return [
        *map(float, re.search(r"Held-out .*: (\S+) before, and (\S+) after", result.err).groups())
    ]


def test_training_the_network_on_improves_it_and_says_so(run, pairs):
    result = run("train-correction", "--epochs=12", "ark:noisy", "ark:clean", "model").succeeded()
    before, after = held_out_scores(result)
    assert after < before
    assert not result.lines("WARNING")
    noisy, clean = pairs["u04"]  # The one that is held out.
    ours, theirs = (
        error_removed(d(noisy), noisy, clean)
        for d in (Denoiser(), Denoiser(correction_model="model"))
    )
    assert theirs > ours + 0.01
    write_table("ark:clean", {"other": clean})
    run("train-correction", "ark:noisy", "ark:clean", "model").failed_with("differ in keys")


def test_training_ends_by_saying_when_the_new_network_is_worse(pairs):
    flags = "--from-scratch --width=8 --epochs=1"
    log = shell(f"{KALDI_NS} train-correction {flags} ark:noisy ark:clean model 2>&1")
    assert re.fullmatch("WARNING.*worse.*", log.splitlines()[-1])


def test_a_processor_without_bfloat16_is_not_made_to_emulate_it(monkeypatch):
    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.update((func, a.dtype) for a in args if isinstance(a, torch.Tensor))
            return func(*args, **(kwargs or {}))

    monkeypatch.setattr(optimiser, "_has_bfloat16", lambda _: False)
    seen, layer = set(), torch.nn.Linear(4, 4)
    with Watch():
        optimiser.Optimiser(layer, [layer.weight]).step(layer(torch.ones(4)).sum(), 0.5)
    assert (torch.addmm, torch.float32) in seen
    assert torch.bfloat16 not in {dtype for _, dtype in seen}


def test_stopped_training_resumes_to_the_same_weights(pairs, monkeypatch):
    monkeypatch.setattr(gains, "_ROUND", 2)
    noisy, clean = next(iter(pairs.values()))
    examples = [Examples(DEFAULT, False, [np.c_[noisy, clean, np.ones(len(noisy))]])]
    start, course = untrained(8, ["speech"], 0), gains.Course(examples, examples, 4, 1e-2)

    def stop(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gains.train_gains(start, course, Path("stopped"), stop)
    rounds = []
    resumed = gains.train_gains(start, course, Path("stopped"), rounds.append)
    assert len(rounds) == 1
    for name, weights in gains.train_gains(start, course, Path("unbroken")).weights.items():
        np.testing.assert_array_equal(resumed.weights[name], weights)
    with pytest.raises(InputError, match="other training"):
        gains.train_gains(start, course._replace(steps=9), Path("stopped"))


@pytest.mark.parametrize("flags", [[], ["--num-states=2", "--detector-epochs=0"]])
def test_a_label_model_is_learned_from_overlapping_sounds(run, rng, flags):
    scenes = {f"u{i}": with_siren(rng, i) for i in range(40)}
    write_table("ark:in.ark", {key: features for key, (features, _) in scenes.items()})
    lines = (
        f"{key} 1 0.62 3.9 speech\n{key} 1 {start:.2f} 0.8 siren\n"
        for key, (_, start) in scenes.items()
    )
    Path("ctm").write_text("".join(lines))
    result = run("train-label-model", "--num-gaussians=4", *flags, "ark:in.ark", "ctm", "model")
    before, after = held_out_scores(result.succeeded())
    assert before <= 0.5 < 0.75 < after
    assert Path("model/lexicon.txt").read_text().endswith("speech+siren speech siren\n")
    assert_finds_the_siren(rng)


@pytest.mark.parametrize("extend", [True, False])
def test_a_label_is_learned_from_clips(run, rng, extend):
    Path("clips/siren").mkdir(parents=True)
    for i in range(3):
        write_wav(f"clips/siren/{i}.wav", siren(rng, 2))
    if not extend:
        run("train-label-model", "clips", "model").failed_with("named 'speech'")
        Path("clips/speech").mkdir()
        write_wav("clips/speech/a.flac", voice())
    run("train-label-model", f"--extend={extend}", "--num-scenes=150", "clips", "model").succeeded()
    old = read_label_model().labels if extend else ["speech"]
    assert read_label_model("model").labels == [*old, "siren"]
    assert_finds_the_siren(rng)
    (features, start), taught = with_siren(rng, 98), Denoiser(label_model="model")
    change, during = (
        taught(features) - Denoiser()(features),
        slice(int(100 * start), int(100 * start) + 80),
    )
    assert change[during].mean() < -0.05 <= np.median(change) <= change.max() <= 0
    stream = taught.stream()
    assert len(stream.accept(features)) + len(stream.finish()) == len(features)
    assert "siren" in {change.label for change in stream.changes()}


def test_synthetic_sounds_are_finite_and_audible(rng):
    lasting = [make(rng, 16000) for make in (sounds.wash, sounds.hum)] + [sounds.howl(rng)]
    for sound in (*lasting, *(sounds.decoy(rng) for _ in range(40))):
        assert 0 < sounds.reverberant(rng, sounds.varied(rng, sound, 0.2, 3), 5).std() < np.inf
