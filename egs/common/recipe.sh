# shellcheck shell=bash
# What every run.sh shares. Source it after setting the defaults of the recipe's options.

set -euo pipefail
common=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
corpora=${KALDI_NS_CORPORA:-$common/../../../shared/corpora}
stage=0
esc50=$corpora/esc10
ambience=$corpora/ambience

die() {
  echo "$0: $*" >&2
  exit 1
}

# Set each variable that a "--name value" names.
read_options() {
  while [ $# -gt 0 ]; do
    local name=${1#--}
    name=${name//-/_}
    if [[ $1 != --* || ! $name =~ ^[a-z0-9_]+$ || -z ${!name+set} || $# -lt 2 ]]; then
      sed -n '2,/^$/s/^# \{0,1\}//p' run.sh >&2
      exit 1
    fi
    printf -v "$name" %s "$2"
    shift 2
  done
  command -v kaldi-ns > /dev/null || die "kaldi-ns is not on PATH: activate its environment"
}

# require_corpus PATH OPTION WHERE
require_corpus() {
  [ -e "$1" ] || die "there is no $1. Get the corpus from $3, and give its folder with $2"
}

# Whether to run a stage. It also says so, so that a stopped run shows where to resume.
begin() {
  [ "$stage" -le "$1" ] && echo "$0: stage $1: $2" >&2
}

# prepare_noise test|train: folders for add-noise, under data/noise.
prepare_noise() {
  require_corpus "$esc50/meta/esc50.csv" --esc50 https://github.com/karolpiczak/ESC-50
  require_corpus "$ambience" --ambience "https://github.com/rafaelmardojai/blanket (its sounds)"
  python "$common/noise.py" "$1" "$esc50" "$ambience" "data/noise/$1"
}
