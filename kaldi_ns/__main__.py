"""`python -m kaldi_ns` is the `kaldi-ns` command."""

import sys

from kaldi_ns.cli.main import main

sys.exit(main())
