# shellcheck shell=bash
# Kaldi's programs may come from a build in $KALDI_ROOT, or be on PATH already.
for directory in "${KALDI_ROOT:-}"/src/*bin "${KALDI_ROOT:-}/tools/openfst/bin"; do
  PATH=$PATH:$directory
done
export PATH=$PWD/utils:$PATH LC_ALL=C OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
