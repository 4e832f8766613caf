#!/usr/bin/env bash
# Send a recording to Kaldi's online server, as it is and through denoise-pcm.
# Usage: kaldi_server.sh MODEL_DIR GRAPH_DIR AUDIO
# Needs Kaldi's programs, ffmpeg, iproute2 and OpenBSD's nc.
set -euo pipefail
[ $# -ge 3 ] || { sed -n '2,4s/^# //p' "$0" >&2 && exit 1; }
# The server listens on every interface, so it gets a network of its own that has only loopback.
[ -n "${OWN_NETWORK:-}" ] || OWN_NETWORK=1 exec unshare --map-root-user --net "$0" "$@"
ip link set lo up
model=$(realpath "$1") graph=$2 audio=$3 port=5050

scratch=$(mktemp -d)
touch "$scratch/log"
cat > "$scratch/ivector.conf" << END
--splice-config=$model/ivector/splice.conf
--cmvn-config=$model/ivector/online_cmvn.conf
--lda-matrix=$model/ivector/final.mat
--global-cmvn-stats=$model/ivector/global_cmvn.stats
--diag-ubm=$model/ivector/final.dubm
--ivector-extractor=$model/ivector/final.ie
--max-count=100
END
online2-tcp-nnet3-decode-faster --port-num="$port" --samp-freq=16000 \
  --mfcc-config="$model/conf/mfcc.conf" --ivector-extraction-config="$scratch/ivector.conf" \
  --frame-subsampling-factor=3 --acoustic-scale=1 --beam=10 --lattice-beam=2 --max-active=3000 \
  --endpoint.silence-phones=1:2:3:4:5 \
  "$model/am/final.mdl" "$graph/HCLG.fst" "$graph/words.txt" 2> "$scratch/log" &
server=$!
trap 'kill "$server" 2> /dev/null; rm -r "$scratch"' EXIT
until grep -q 'Waiting for client' "$scratch/log"; do
  kill -0 "$server" 2> /dev/null || { cat "$scratch/log" >&2 && exit 1; }
  sleep 0.2
done

# -re plays the recording at its own pace, as a microphone would.
play() { ffmpeg -v error -re -i "$audio" -f s16le -ac 1 -ar 16000 -; }
# The server ends a guess with a carriage return, and its last word on an utterance with a newline.
recognise() { nc -N 127.0.0.1 "$port" | sed 's/.*\r//'; }

echo "As it is:"
play | recognise
echo "Denoised:"
play | kaldi-ns denoise-pcm --print-args=false --sample-frequency=16000 | recognise
