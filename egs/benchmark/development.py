#!/usr/bin/env python3
"""Print the table on the development sets in docs/results.md. Usage: development.py DEV [TABLE]"""

import neural
from measure import header, main, row
from real import audio_errors, audio_in, denoised_audio


def restraint(sets):
    names = "read_rooms", "read_noisy"
    header("`denoise-wav`", *(f"Whisper, `{name}`" for name in names), "Chain, `acted_noisy`")
    for flag in ("--strength=0", "--restraint=0", "--restraint=0.65"):
        scores = (
            neural.surprise(denoised_audio(data, flag), audio_in(f"scp:{data}/clean_wav.scp"))
            for data in (sets / name for name in names)
        )
        cells = (f"{nats:.2f} / {wrong:.1f}" for nats, wrong in scores)
        row(f"`{flag}`", *cells, audio_errors(sets / "acted_noisy", flag))


if __name__ == "__main__":
    main(__doc__, restraint)
