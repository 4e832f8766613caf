#!/usr/bin/env bash
# AN4 with Kaldi: every method, in front of recognisers trained on clean speech, on noisy speech,
# and (for the default) on denoised noisy speech.
# Needs Kaldi's programs, and a checkout of Kaldi in $KALDI_ROOT.
# Usage: ./run.sh [--stage N] [--an4 DIR] [--esc50 DIR] [--ambience DIR] [--nj N]
#                 [--methods "auto igmm ..."]

cd "$(dirname "$0")" || exit 1
. ./cmd.sh
. ./path.sh
. ../../common/recipe.sh
an4=$corpora/an4
nj=2
methods="auto igmm vts fgmm fgmm-bic mm-ns pf-mm-ns pf"
read_options "$@"

[ -d "${KALDI_ROOT:-}/egs/wsj/s5/steps" ] ||
  die "set KALDI_ROOT to a checkout of https://github.com/kaldi-asr/kaldi, for steps/ and utils/"
command -v compute-mfcc-feats > /dev/null ||
  die "build Kaldi in \$KALDI_ROOT, or put conda-forge's 'kaldi' package on PATH"
ln -sfn "$KALDI_ROOT/egs/wsj/s5/steps" steps
ln -sfn "$KALDI_ROOT/egs/wsj/s5/utils" utils
jobs=(--nj "$nj" --cmd "$cmd")
mfcc=(--feature-type=mfcc --config=conf/mfcc.conf)

if begin 0 "data, dictionary and language model"; then
  require_corpus "$an4/etc/an4.dic" --an4 "Carnegie Mellon University (an4_sphere.tar.gz)"
  rm -rf data exp
  python local/prepare.py "$an4"
  utils/prepare_lang.sh --position-dependent-phones false data/dict "<UNK>" data/tmp data/lang
  arpa2fst --disambig-symbol=#0 --read-symbol-table=data/lang/words.txt \
    data/dict/lm.arpa data/lang/G.fst
fi

if begin 1 "noisy copies, and MFCCs"; then
  rm -rf data/noisy data/train_noisy data/mixed
  prepare_noise test
  prepare_noise train
  kaldi-ns add-noise --backgrounds data/noise/test/backgrounds --snrs 20,15,10,5,0,-5 \
    data/clean data/noisy
  # Each training speaker is heard at one SNR, and a fifth of them nearly clean.
  snrs=(40 20 15 10 5)
  utils/split_data.sh data/train_clean ${#snrs[@]}
  for i in "${!snrs[@]}"; do
    kaldi-ns add-noise --backgrounds data/noise/train/backgrounds --snrs "${snrs[i]}" \
      "data/train_clean/split${#snrs[@]}/$((i + 1))" "data/mixed/$i"
  done
  utils/combine_data.sh data/train_noisy data/mixed/?
  kaldi-ns add-noise --backgrounds data/noise/train/backgrounds --snrs 20 \
    --events data/noise/train/events --max-padding 1.5 data/train_clean data/mixed/events
  for set in clean noisy train_clean train_noisy; do
    steps/make_mfcc.sh "${jobs[@]}" "data/$set"
    steps/compute_cmvn_stats.sh "data/$set"
  done
fi

if begin 2 "the first way in: denoised data directories"; then
  kaldi-ns denoise-data-dir "${jobs[@]}" data/train_noisy data/train_denoised
  for set in clean noisy; do
    utils/copy_data_dir.sh "data/$set" "data/none/$set"
    for method in $methods; do
      kaldi-ns denoise-data-dir "${jobs[@]}" --method "$method" "data/$set" "data/$method/$set"
      utils/validate_data_dir.sh "data/$method/$set"
    done
  done
fi

if begin 3 "the second way in: a pipe, with our own models adapted to each speaker"; then
  mkdir -p exp/own
  kaldi-ns train-speech-model "${mfcc[@]}" scp:data/train_clean/feats.scp exp/own/speech.npz
  kaldi-ns train-label-model "${mfcc[@]}" \
    "ark:compute-mfcc-feats --config=conf/mfcc.conf scp:data/mixed/events/wav.scp ark:- |" \
    data/mixed/events/labels.ctm exp/own/labels
  for set in clean noisy; do
    own=("${mfcc[@]}" --label-model=exp/own/labels "--utt2spk=ark:data/$set/utt2spk")
    out=data/own-adapted/$set
    kaldi-ns adapt-speech-model "${own[@]}" --speech-model=exp/own/speech.npz \
      "scp:data/$set/feats.scp" "exp/own/$set.npz"
    utils/copy_data_dir.sh "data/$set" "$out"
    compute-mfcc-feats --config=conf/mfcc.conf "scp:data/$set/wav.scp" ark:- |
      kaldi-ns denoise-feats "${own[@]}" "--speech-model=exp/own/$set.npz" --compress \
        --correction=false ark:- "ark,scp:$out/feats.ark,$out/feats.scp"
    steps/compute_cmvn_stats.sh "$out" # The copied statistics are those of the noisy features.
  done
fi

if begin 4 "three recognisers"; then
  rm -rf exp/hyp
  for recogniser in clean noisy denoised; do
    rm -rf "exp/$recogniser"
    local/train.sh "$nj" "$recogniser"
  done
fi

if begin 5 "decoding, which keeps what an earlier run finished"; then
  for recogniser in clean noisy denoised; do
    for front_end in none $methods own-adapted; do
      # A recogniser that was trained on the default's output is of no use behind another method.
      [[ $recogniser != denoised || $front_end == none || $front_end == auto ]] || continue
      for set in clean noisy; do
        hyp=exp/hyp/$recogniser/$front_end/$set
        decode=exp/$recogniser/tri3/decode_${front_end}_$set
        [ ! "$hyp" -nt "data/$front_end/$set/feats.scp" ] || continue
        mkdir -p "${hyp%/*}"
        steps/decode_fmllr.sh "${jobs[@]}" --config conf/decode.config --skip-scoring true \
          "exp/$recogniser/tri3/graph" "data/$front_end/$set" "$decode"
        # One language-model weight throughout: picking the best would tune on the test set.
        gunzip -c "$decode"/lat.*.gz | lattice-best-path --lm-scale=16 ark:- ark,t:- |
          utils/int2sym.pl -f 2- data/lang/words.txt > "$decode/text"
        cp "$decode/text" "$hyp"
      done
    done
  done
fi

if begin 6 "results"; then
  python "$common/results.py" exp/hyp data/clean data/noisy | tee RESULTS
fi

if begin 7 "the two papers' results beside ours, from the corpora in \$KALDI_NS_CORPORA"; then
  python ../../benchmark/make_sets.py data/benchmark
  python ../../benchmark/papers.py data/benchmark
fi
