"""Kaldi's `DiagGmm` files, binary and text."""

import re
import struct

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.errors import InputError
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.models.speech import MAX_GAUSSIANS

_BINARY_FIELD = re.compile(rb"<([A-Z_]+)> ([FD])([VM]) \x04(....)", re.DOTALL)
_TEXT_FIELD = re.compile(r"<([A-Z_]+)>\s*\[([^\[\]]*)\]")


def parse_diag_gmm(data: bytes) -> Mixture:
    binary = data.startswith(b"\0B")
    if not data[2 * binary :].lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<DiagGMM>"):
        raise InputError("it is not a Kaldi DiagGmm")
    try:
        fields = _binary_fields(data) if binary else _text_fields(data.decode())
        weights = fields["WEIGHTS"]
        scaled, precisions = (
            fields[name].reshape(len(weights), -1) for name in ("MEANS_INVVARS", "INV_VARS")
        )
    except KeyError, ValueError, struct.error:
        raise InputError("the DiagGmm is truncated or corrupt") from None
    if len(weights) > MAX_GAUSSIANS:
        raise InputError(f"its {len(weights)} Gaussians are over the limit of {MAX_GAUSSIANS}")
    sane = all(np.all(np.abs(values) < 1e10) for values in (weights, scaled, precisions))
    if not (sane and scaled.size and scaled.shape == precisions.shape and b"</DiagGMM>" in data):
        raise InputError("the DiagGmm is truncated or corrupt")
    if weights.min() < 0 or weights.sum() < 1e-6 or precisions.min() < 1e-10:
        raise InputError("the DiagGmm has a weight or a variance that is not positive")
    weights = np.maximum(weights, 1e-10)
    return Mixture(*map(float32, (weights / weights.sum(), scaled / precisions, 1 / precisions)))


def format_diag_gmm(mixture: Mixture, binary: bool) -> bytes:
    fields = {
        "GCONSTS": mixture.log_joint(np.zeros_like(mixture.means[:1]))[0],
        "WEIGHTS": mixture.weights,
        "MEANS_INVVARS": mixture.means / mixture.variances,
        "INV_VARS": 1 / mixture.variances,
    }
    parts = [b"\0B<DiagGMM> " if binary else b"<DiagGMM>\n"]
    for name, values in fields.items():
        parts.append(f"<{name}> ".encode())
        if binary:
            sizes = (struct.pack("<bi", 4, size) for size in values.shape)
            parts += [
                b"FV " if values.ndim == 1 else b"FM ",
                *sizes,
                values.astype("<f4").tobytes(),
            ]
        else:
            rows = (" ".join(f"{value:.9g}" for value in row) for row in np.atleast_2d(values))
            parts.append(("[ " + "\n  ".join(rows) + " ]\n").encode())
    return b"".join([*parts, b"</DiagGMM> " if binary else b"</DiagGMM>\n"])


def _text_fields(text: str) -> dict[str, Floats]:
    return {name: np.array(body.split(), float) for name, body in _TEXT_FIELD.findall(text)}


def _binary_fields(data: bytes) -> dict[str, Floats]:
    fields, position = {}, len(b"\0B<DiagGMM> ")
    while match := _BINARY_FIELD.match(data, position):
        count, position = int.from_bytes(match[4], "little"), match.end()
        if match[3] == b"M":
            count, position = count * struct.unpack_from("<xI", data, position)[0], position + 5
        values = np.frombuffer(
            data, "<f4" if match[2] == b"F" else "<f8", min(count, len(data)), position
        )
        with np.errstate(invalid="ignore"):
            fields[match[1].decode()] = values.astype(float)
        position += values.nbytes
    return fields
