#!/usr/bin/env python3
"""Print the table on the development sets in docs/results.md. Usage: development.py DEV [TABLE]"""

import neural
from measure import header, main, row
from real import audio_errors, audio_in, denoised_audio


def restraint(sets):
    data, acted = sets / "read_rooms", sets / "acted_noisy"
    dry = audio_in(f"scp:{data}/clean_wav.scp")
    header("`denoise-wav`", "Whisper's nats a token", "Wrong tokens, %", "Chain, `acted_noisy`")
    for flag in ("--strength=0", "--restraint=0", "--restraint=0.65"):
        nats, wrong = neural.surprise(denoised_audio(data, flag), dry)
        row(f"`{flag}`", f"{nats:.2f}", wrong, audio_errors(acted, flag))


if __name__ == "__main__":
    main(__doc__, restraint)
