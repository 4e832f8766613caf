#!/usr/bin/env bash
# The test of harm: denoised audio for recognisers that we did not train, with RNNoise beside it.
# Needs "pip install -r conf/requirements.txt". Whisper comes from huggingface.co.
# Usage: ./run.sh [--stage N] [--librispeech DIR] [--esc50 DIR] [--ambience DIR] [--snrs 5,...]
#                 [--recognisers "pocketsphinx whisper-tiny ..."]

cd "$(dirname "$0")" || exit 1
. ./path.sh
. ../../common/recipe.sh
librispeech=$corpora/librispeech
recognisers="pocketsphinx whisper-tiny whisper-base"
snrs=5
read_options "$@"

python -c "import pocketsphinx, pyrnnoise, torch, transformers" 2> /dev/null ||
  die "install the recognisers and RNNoise: pip install -r conf/requirements.txt"

if begin 0 "the four readers that no embedded model has heard"; then
  require_corpus "$librispeech" --librispeech "https://www.openslr.org/31 (train-clean-5)"
  python local/prepare.py "$librispeech" data/clean 6272 7367 7859 8629
  prepare_noise test
  kaldi-ns add-noise --backgrounds data/noise/test/backgrounds --snrs "$snrs" data/clean data/noisy
fi

if begin 1 "denoising"; then
  rm -rf exp
  mkdir -p exp/audio/{none,auto,preset,rnnoise}
  for set in clean noisy; do
    cp "data/$set/wav.scp" "exp/audio/none/$set.scp"
    cp "data/$set/wav.scp" "exp/audio/preset/$set.scp" # Whisper's features are denoised instead.
    kaldi-ns denoise-wav "scp:data/$set/wav.scp" \
      "ark,scp:exp/audio/auto/$set.ark,exp/audio/auto/$set.scp"
    python ../../benchmark/peers.py rnnoise "scp:data/$set/wav.scp" \
      "ark,scp:exp/audio/rnnoise/$set.ark,exp/audio/rnnoise/$set.scp"
  done
fi

if begin 2 "recognition, which keeps what an earlier run finished"; then
  for recogniser in $recognisers; do
    for front_end in none auto preset rnnoise; do
      [[ $front_end != preset || $recogniser == whisper* ]] || continue
      mkdir -p "exp/hyp/$recogniser/$front_end"
      for set in clean noisy; do
        [ ! -f "exp/hyp/$recogniser/$front_end/$set" ] || continue
        python local/recognise.py "$recogniser" "scp:exp/audio/$front_end/$set.scp" \
          "$front_end" > exp/text
        mv exp/text "exp/hyp/$recogniser/$front_end/$set"
      done
    done
  done
fi

python "$common/results.py" exp/hyp data/clean data/noisy | tee RESULTS
