"""Command lines as Kaldi reads them.

A command is a module. Its docstring is the usage text, `OPTIONS` lists its groups of options,
`ARGUMENTS` is the least and most positional arguments, and `run(values, *arguments)` does the work.
`IGNORED` names options that it takes only so that one config file can serve several commands.
With `SHELL_STYLE`, it also takes `--name value`, as Kaldi's shell steps do.
"""

import dataclasses
import re
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

from kaldi_ns.config.options import Options, flag, option
from kaldi_ns.config.parser import OptionParser, Values, field_name, spell
from kaldi_ns.errors import InputError

_SHELL_BOOLEANS = ("true", "false")


@dataclass(frozen=True)
class StandardOptions(Options):
    COMMON = ("config", "help_all", "verbose")

    config: str | None = option(None, "File of options, one on each line; may repeat")
    help: bool = option(False, "Print the common options")
    help_all: bool = option(False, "Print every option")
    print_args: bool = option(True, "Print the command line")
    verbose: int = option(0, "1 logs each utterance")


class CommandLine(NamedTuple):
    values: Values  # Those on the command line win over those in configs, which `config` lists.
    typed: set[str]  # The options that are on the command line itself.
    arguments: list[str]


def parse(command: ModuleType, arguments: list[str]) -> CommandLine:
    parser = OptionParser([*command.OPTIONS, StandardOptions])
    rest, given, configs = list(arguments), {}, []
    while rest and (rest[0].startswith("--") or rest[0] == "-h"):
        argument = "--help" if (word := rest.pop(0)) == "-h" else word
        if argument == "--":
            break
        spaced = getattr(command, "SHELL_STYLE", False) and "=" not in argument and rest
        if spaced and (parser.kind(field_name(argument)) is not bool or rest[0] in _SHELL_BOOLEANS):
            argument += f"={rest.pop(0)}"
        name, value = parser.parse(argument)
        if name != "config":
            given[name] = value
        elif value:
            configs.append(value)
    else:
        if late := next((word for word in rest if word.startswith("--")), None):
            raise InputError(f"Options such as {late} go before the other arguments")
    values = parser.read_configs(configs)
    if "config" in values:
        raise InputError("A config file cannot name another: repeat --config instead")
    return CommandLine(values | given | ({"config": configs} if configs else {}), set(given), rest)


def usage(command: ModuleType, everything: bool) -> str:
    ignored, lines = getattr(command, "IGNORED", ()), [command.__doc__ or ""]
    for group in (*command.OPTIONS, StandardOptions):
        names = group.names() if everything or group.COMMON is None else group.COMMON
        fields = (field for field in dataclasses.fields(group) if field.name not in ignored)
        if shown := [_line(field) for field in fields if field.name in names]:
            title = re.sub("(?<=.)([A-Z])", r" \1", group.__name__).capitalize()
            lines += [f"{title}:", *shown, ""]
    return "\n".join(lines)


def _line(field: dataclasses.Field[Any]) -> str:
    start = flag(field.name) if field.default is None else spell(field.name, field.default)
    choices = field.metadata["choices"]
    return f"  {start:<27} {field.metadata['help']}{': ' * bool(choices)}{', '.join(choices)}"
