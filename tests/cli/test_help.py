import dataclasses
import importlib
import re

import numpy as np
import pytest
from support import heard_from, noisy_audio, noisy_features, read_table, write_table, write_wav

from kaldi_ns import Denoiser
from kaldi_ns.cli.main import COMMANDS
from kaldi_ns.config.parser import OptionParser
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.settings import DENOISING, Settings


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_a_screen_and_help_all_has_the_rest(run, command):
    result, everything = run(command, "--help").succeeded(), run(command, "--help-all").err
    assert f"Usage: kaldi-ns {command}" in result.err
    assert len(result.err.splitlines()) <= 60
    assert not result.out
    module = importlib.import_module(f"kaldi_ns.cli.{command.replace('-', '_')}")
    listed = {name.replace("-", "_") for name in re.findall(r"^  --([\w-]+)", everything, re.M)}
    assert OptionParser(module.OPTIONS).fields.keys() - listed <= getattr(module, "IGNORED", set())
    assert run(command, *"abcde").status == 1


def test_each_default_that_is_shown_is_the_one_in_force(run):
    parser, settings = OptionParser(Settings.groups()), Pipeline(Settings.of({})).settings
    groups = (getattr(settings, field.name) for field in dataclasses.fields(settings)[1:])
    in_force = {name: value for group in groups for name, value in vars(group).items()}
    shown = re.findall(r"^  (--[\w-]+)(=\S+)", run("denoise-feats", "--help-all").err, re.M)
    known = [parser.parse("".join(o)) for o in shown if o[0][2:].replace("-", "_") in in_force]
    assert len(known) > 50
    assert known == [(name, in_force[name]) for name, _ in known]


def another_value(field):
    if field.metadata["choices"]:
        return field.metadata["choices"][-1]
    if field.type is bool:
        return not field.default
    low, high = field.metadata["within"]
    special = {"max_attenuation": 3, "mix_back": 0.5, "particles": 40, "fine_gaussians": 8}
    special |= {"insertion_penalty": 50, "concentration": 100, "keep_above": 1, "noise_beam": 1}
    special["restraint"] = 1
    lowest = low if low != field.default else min(high, low + 5)
    return special.get(field.name, int(lowest) if field.type is int else lowest)


@pytest.mark.parametrize("method", ["auto", "igmm", "fgmm"])
def test_every_option_changes_the_output_or_is_named_in_a_warning(run, method):
    quiet = noisy_features(snr=35)[0][:200] - 2  # It gives --keep-above something to keep.
    distant = heard_from(True, 23)  # And --restraint something to spare.
    write_table("ark:in.ark", {"utt": np.r_[noisy_features(beep=1)[0][:200], quiet, distant]})

    def denoised(*flags):
        result = run("denoise-feats", f"--method={method}", *flags, "ark:in.ark", "ark:out")
        return read_table("ark:out")["utt"], "".join(result.succeeded().lines("WARNING"))

    usual, wrong = denoised()[0], []
    for name, field in OptionParser(DENOISING).fields.items():
        if name not in ("method", "seed") and not name.endswith("_model"):
            flag = f"--{name.replace('_', '-')}"
            output, warning = denoised(f"{flag}={another_value(field)}")
            if np.array_equal(output, usual) != (f"Ignoring {flag} " in warning):
                wrong.append(name)
    assert not wrong


def test_an_extractors_option_is_welcome_in_a_config_and_named_on_the_command_line(run, table):
    with open("conf", "w") as config:  # noqa: PTH123
        print("--allow-downsample=true", file=config)
    assert not run("denoise-feats", "--config=conf", "scp:in.scp", "ark:out").lines("WARNING")
    result = run("denoise-feats", "--allow-downsample", "--num-ceps=9", "scp:in.scp", "ark:out")
    assert [line.split()[4] for line in result.lines("WARNING")] == [
        "--allow-downsample",
        "--num-ceps",
    ]


def test_python_names_an_option_of_another_method(caplog):
    Denoiser(method="igmm", particles=50)
    assert "Ignoring --particles under --method=igmm" in caplog.text


@pytest.mark.parametrize("command", ["demo out two.wav", "decode-labels two.wav out"])
def test_a_warning_recommends_only_what_its_command_takes(run, command):
    write_wav("two.wav", [noisy_audio()[0]] * 2)
    name, *arguments = command.split()
    assert "--channel" in run(name, *arguments).succeeded().lines("WARNING")[0]
    assert not run(name, "--channel=1", *arguments).succeeded().lines("WARNING")
