# shellcheck shell=bash
# How to run jobs: run.pl here, or slurm.pl or queue.pl on a cluster.
export cmd=run.pl
