"""Finding the options that made a data directory's features."""

from pathlib import Path
from typing import NamedTuple

from kaldi_ns.config.parser import OptionParser, Values
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.errors import InputError
from kaldi_ns.features.checks import check_width
from kaldi_ns.features.options import ExtractorOptions, FeatureOptions, SpeakerOptions

KINDS = ("mfcc", "fbank")


class FeatureConfig(NamedTuple):
    path: Path
    values: Values


def find_config(
    source: DataDir, given: dict[str, str | None], stated: Values, columns: int | None
) -> FeatureConfig | None:
    """The config that was `given` for one kind, or else the one in `conf/` that fits the data.

    Options that the user `stated` win over it.
    """
    paths = {kind: Path(path) for kind, path in given.items() if path}
    if len(paths) > 1:
        raise InputError("Give --mfcc-config or --fbank-config, not both")
    kinds = [stated["feature_type"]] if "feature_type" in stated else KINDS
    paths = paths or {k: path for k in kinds if (path := source.path / f"conf/{k}.conf").is_file()}
    parser = OptionParser([FeatureOptions, SpeakerOptions, ExtractorOptions])
    configs, complaints = [], []
    for kind, path in paths.items():
        # A config means Kaldi's defaults for all that it leaves out.
        values = {"num_mel_bins": 23, **parser.read_configs([path]), "feature_type": kind}
        options = FeatureOptions.among(values | stated)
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
