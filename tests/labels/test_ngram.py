import itertools

import pytest

from kaldi_ns import InputError
from kaldi_ns.labels import ngram
from kaldi_ns.labels.lexicon import build_lexicon, format_lexicon, parse_lexicon

# In the style of IRSTLM and the CMU toolkit: a preamble, padded counts, <unk> and spaces.
FOREIGN = """This model was made elsewhere.

\\data\\
ngram  1=       5
ngram  2=       2

\\1-grams:
-99 <s> -0.5
-0.6 </s>
-0.4 speech   -0.25
-0.5 background
-2 <unk>

\\2-grams:
-0.1 <s> background
-0.2 speech </s>
\\end\\
"""


@pytest.mark.parametrize("sentences", [5, 3000])
def test_every_history_has_a_distribution_also_after_pruning_and_a_round_trip(rng, sentences):
    words = [f"w{i}" for i in range(40)]
    text = [[words[i] for i in rng.zipf(1.3, 6) % 39] for _ in range(sentences)]
    model = ngram.parse_arpa(ngram.format_arpa(ngram.estimate(text, words, 3)))
    assert model.order == 3
    assert len(model.probabilities) < 2500
    for history in itertools.product(["<s>", *words[:6], "w39"], [*words[:6], "w39"]):
        chances = [10 ** model.log10(history, word) for word in (*words, ngram.END)]
        assert sum(chances) == pytest.approx(1, abs=2e-3)
        assert min(chances) > 0


@pytest.mark.parametrize("text", [FOREIGN, FOREIGN.replace("\n", "\r\n").replace(" ", "\t")])
def test_another_toolkits_arpa_file_is_read(text):
    model = ngram.parse_arpa(text)
    assert model.log10(("<s>",), "background") == -0.1
    assert model.log10(("speech",), "background") == -0.75
    assert model.log10(("background",), "dog") == -2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("\\end\\", "", "no '.end"), ("-0.6 </s>\n", "", "header counts"), ("-0.4", "0.4", "line 10")],
)
def test_a_damaged_arpa_file_is_refused(old, new, cause):
    with pytest.raises(InputError, match=cause):
        ngram.parse_arpa(FOREIGN.replace(old, new))


def test_the_lexicon_keeps_seen_overlaps_past_its_limit_and_survives_a_round_trip():
    labels = ["speech", "a", "b", "c"]
    lexicon = build_lexicon(labels, [("a", "b", "c")], 7)
    assert list(lexicon) == ["background", *labels, "speech+a", "a+b+c"]
    assert parse_lexicon("# note\r\n\r\n" + format_lexicon(lexicon), labels) == lexicon
    with pytest.raises(InputError, match="line 2: 'z' is not one of"):
        parse_lexicon("background\nz z", labels)
