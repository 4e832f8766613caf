# shellcheck shell=bash
# This recipe needs no Kaldi: only the environment that kaldi-ns is installed in.
export LC_ALL=C OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
