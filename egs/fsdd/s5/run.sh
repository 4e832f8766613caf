#!/usr/bin/env bash
# Noisy connected digits at 8 kHz, in the manner of Aurora-2, with no Kaldi at all.
# Usage: ./run.sh [--stage N] [--fsdd DIR] [--esc50 DIR] [--ambience DIR]
#                 [--methods "auto igmm ..."] [--snrs 20,15,...] [--train-takes N] [--test-takes N]

cd "$(dirname "$0")" || exit 1
. ./path.sh
. ../../common/recipe.sh
fsdd=$corpora/fsdd
methods="igmm auto"
snrs=20,15,10,5,0,-5
train_takes=30
test_takes=20
read_options "$@"

if begin 0 "strings of digits"; then
  require_corpus "$fsdd/recordings" --fsdd https://github.com/Jakobovski/free-spoken-digit-dataset
  python local/prepare.py "$fsdd/recordings" data/train 0 "$train_takes"
  python local/prepare.py "$fsdd/recordings" data/clean "$train_takes" "$test_takes"
fi

if begin 1 "noisy copies"; then
  prepare_noise test
  kaldi-ns add-noise --backgrounds data/noise/test/backgrounds --snrs "$snrs" data/clean data/noisy
fi

# features METHOD SET
features() {
  local how=--method=$1
  [ "$1" != none ] || how=--denoise=false
  mkdir -p "exp/feats/$1"
  kaldi-ns compute-feats "$how" --feature-type=mfcc --config=conf/mfcc.conf \
    "scp:data/$2/wav.scp" "ark:exp/feats/$1/$2.ark"
}

if begin 2 "whole-word models of clean speech"; then
  features none train
  python local/recogniser.py train data/train exp/feats/none/train.ark exp/models
fi

if begin 3 "denoising and decoding"; then
  rm -rf exp/hyp
  for method in none $methods; do
    mkdir -p "exp/hyp/hmmlearn/$method"
    for set in clean noisy; do
      # The recogniser normalises each utterance itself, and so after the denoising.
      features "$method" "$set"
      python local/recogniser.py decode "data/$set" "exp/feats/$method/$set.ark" exp/models \
        > "exp/hyp/hmmlearn/$method/$set"
    done
  done
fi

python "$common/results.py" exp/hyp data/clean data/noisy | tee RESULTS
