"""Finding the options that made a data directory's features."""

from pathlib import Path
from typing import Any, NamedTuple

from kaldi_ns.datadir.source import DataDir
from kaldi_ns.errors import InputError
from kaldi_ns.features.checks import check_width
from kaldi_ns.features.options import ExtractorOptions, FeatureOptions
from kaldi_ns.io.config import OptionParser

KINDS = ("mfcc", "fbank")


class FeatureConfig(NamedTuple):
    path: Path
    values: dict[str, Any]


def find_config(
    source: DataDir, given: dict[str, str | None], columns: int | None
) -> FeatureConfig | None:
    """The config that was `given` for one kind, or else the one in `conf/` that fits the data."""
    paths = {kind: Path(path) for kind, path in given.items() if path}
    if len(paths) > 1:
        raise InputError("Give --mfcc-config or --fbank-config, not both")
    paths = paths or {k: path for k in KINDS if (path := source.path / f"conf/{k}.conf").is_file()}
    parser = OptionParser([FeatureOptions, ExtractorOptions])
    configs, complaints = [], []
    for kind, path in paths.items():
        # A config means Kaldi's defaults for all that it leaves out.
        values = {"num_mel_bins": 23, **parser.read_configs([path]), "feature_type": kind}
        options = FeatureOptions.among(values)
        try:
            check_width(options, columns or options.columns)
            configs.append(FeatureConfig(path, values))
        except InputError:
            complaints.append(f"{path} gives {options.columns} columns, but the data has {columns}")
    advice = "Say which file made the features, with --mfcc-config or --fbank-config"
    if len(configs) > 1:
        raise InputError(f"{source.path / 'conf'} has both mfcc.conf and fbank.conf. {advice}")
    if complaints and not configs:
        raise InputError(f"{'; '.join(complaints)}. {advice}")
    return configs[0] if configs else None
