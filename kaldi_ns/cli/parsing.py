"""Command lines as Kaldi reads them.

A command is a module. Its docstring is the usage text, `OPTIONS` lists its groups of options,
`ARGUMENTS` is the least and most positional arguments, and `run(values, *arguments)` does the work.
With `SHELL_STYLE`, it also takes `--name value`, as Kaldi's shell steps do.
"""

import dataclasses
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from kaldi_ns.config.options import Options, flag, option
from kaldi_ns.errors import InputError
from kaldi_ns.io.config import OptionParser, field_name, spell

_SHELL_BOOLEANS = ("true", "false")

Values = dict[str, Any]  # The options that were given, by field name.


@dataclass(frozen=True)
class StandardOptions(Options):
    config: str | None = option(None, "File of options, one on each line; may be repeated")
    help: bool = option(False, "Print this text")
    print_args: bool = option(True, "Print the command line")
    verbose: int = option(0, "1 logs each utterance")


def parse(command: ModuleType, arguments: list[str]) -> tuple[Values, list[str]]:
    """The options, of which the command line's win over those in configs, and what follows them."""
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
    return values | given, rest


def usage(command: ModuleType) -> str:
    lines = [command.__doc__ or ""]
    for group in (*command.OPTIONS, StandardOptions):
        lines.append(f"{group.__name__.removesuffix('Options')} options:")
        for field in dataclasses.fields(group):
            start = flag(field.name) if field.default is None else spell(field.name, field.default)
            choices = field.metadata["choices"]
            listing = f": {', '.join(choices)}" if choices else ""
            lines.append(f"  {start:<29} {field.metadata['help']}{listing}")
        lines.append("")
    return "\n".join(lines)
