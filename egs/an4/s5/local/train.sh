#!/usr/bin/env bash
# Train one recogniser, from monophones to LDA+MLLT+SAT. Usage: local/train.sh NJ NAME
# shellcheck source-path=SCRIPTDIR/..
set -euo pipefail
. ./cmd.sh
. ./path.sh
data=data/train_$2
exp=exp/$2
align=(--nj "$1" --cmd "$cmd")
short=(--cmd "$cmd" --num-iters 16 --realign-iters "5 10")

steps/train_mono.sh "${align[@]}" --num-iters 16 --max-iter-inc 12 --totgauss 500 \
  --realign-iters "1 2 3 4 5 6 8 10 13" "$data" data/lang "$exp/mono"
steps/align_si.sh "${align[@]}" "$data" data/lang "$exp/mono" "$exp/mono_ali"
steps/train_deltas.sh "${short[@]}" --max-iter-inc 12 \
  300 2000 "$data" data/lang "$exp/mono_ali" "$exp/tri1"
steps/align_si.sh "${align[@]}" "$data" data/lang "$exp/tri1" "$exp/tri1_ali"
steps/train_lda_mllt.sh "${short[@]}" --max-iter-inc 12 --mllt-iters "2 4 8" \
  300 2000 "$data" data/lang "$exp/tri1_ali" "$exp/tri2"
steps/align_si.sh "${align[@]}" "$data" data/lang "$exp/tri2" "$exp/tri2_ali"
steps/train_sat.sh "${short[@]}" --max-iter-inc 12 --fmllr-iters "2 4 8" \
  300 2000 "$data" data/lang "$exp/tri2_ali" "$exp/tri3"
utils/mkgraph.sh data/lang "$exp/tri3" "$exp/tri3/graph"
