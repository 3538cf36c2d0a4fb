"""Writers of recorders' formats, from their specifications. Samples are (samples, channels)."""

import struct

import numpy as np


def write_xdf(path, streams):
    """Each stream is a name, a type, a rate, its channels' names, stamps, and samples or texts."""

    def chunk(tag, content):
        return struct.pack("<BIH", 4, len(content) + 2, tag) + content

    parts = [b"XDF:", chunk(1, b"<info><version>1.0</version></info>")]
    for number, (name, kind, rate_hz, channels, stamps_s, samples) in enumerate(streams, 1):
        is_text, stream = isinstance(samples[0], str), struct.pack("<I", number)
        labels = "".join(f"<channel><label>{each}</label></channel>" for each in channels)
        header = (
            f"<info><name>{name}</name><type>{kind}</type><channel_count>{len(channels)}</channel_count>"
            f"<nominal_srate>{rate_hz}</nominal_srate><channel_format>{'string' if is_text else 'float32'}"
            f"</channel_format><desc><channels>{labels}</channels></desc></info>"
        )
        rows = (
            struct.pack("<Bd", 8, stamp_s)
            + (struct.pack("<BI", 4, len(row)) + row.encode() if is_text else row.astype("<f4").tobytes())
            for stamp_s, row in zip(stamps_s, samples, strict=True)
        )
        parts += [chunk(2, stream + header.encode()), chunk(4, stream + struct.pack("<dd", stamps_s[0], 0))]
        parts.append(chunk(3, stream + struct.pack("<BI", 4, len(stamps_s)) + b"".join(rows)))
    path.write_bytes(b"".join(parts))


def write_brainvision(path, channels, samples_uv, rate_hz, marked, restarts=()):
    common = f"[Common Infos]\nCodepage=UTF-8\nDataFile={path.stem}.eeg\n"
    names = "".join(f"Ch{n}={name},,1,µV\n" for n, name in enumerate(channels, 1))
    path.write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n{common}MarkerFile={path.stem}.vmrk\nDataFormat=BINARY\n"
        f"DataOrientation=MULTIPLEXED\nNumberOfChannels={len(channels)}\nSamplingInterval={1e6 / rate_hz}\n"
        f"[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n[Channel Infos]\n{names}",
        encoding="utf-8",
    )
    marks = sorted(
        [*((at, "New Segment,") for at in (0, *restarts)), *((at, "Stimulus,S  1") for at in marked)]
    )
    rows = "".join(f"Mk{n}={what},{at + 1},1,0\n" for n, (at, what) in enumerate(marks, 1))
    path.with_suffix(".vmrk").write_text(
        f"Brain Vision Data Exchange Marker File, Version 1.0\n{common}[Marker Infos]\n{rows}"
    )
    samples_uv.astype("<f4").tofile(path.with_suffix(".eeg"))


def write_edf(path, channels, samples_uv, rate_hz):
    """In steps of 0.01 µV."""
    count, seconds = len(channels), len(samples_uv) // rate_hz
    fields = [
        (0, 8),
        ("X", 80),
        ("X", 80),
        ("01.01.00", 8),
        ("00.00.00", 8),
        (256 * (count + 1), 8),
        ("", 44),
    ]
    fields += [(seconds, 8), (1, 8), (count, 4), *((name, 16) for name in channels)]
    for each in [
        ("", 80),
        ("uV", 8),
        (-320, 8),
        (320, 8),
        (-32000, 8),
        (32000, 8),
        ("", 80),
        (rate_hz, 8),
        ("", 32),
    ]:
        fields += [each] * count
    records = np.round(100 * samples_uv[: seconds * rate_hz]).reshape(seconds, rate_hz, count).swapaxes(1, 2)
    path.write_bytes(
        "".join(str(value).ljust(width) for value, width in fields).encode() + records.astype("<i2").tobytes()
    )


def write_asc(path, time_s, areas, marked_s):
    lines = [
        (ms, f"{ms}\t  512.0\t  384.0\t {area:.1f}\t...")
        for ms, area in zip(np.round(1000 * time_s).astype(int), areas, strict=True)
    ]
    lines += [
        (ms, f"INPUT\t{ms}\t{code}")
        for at_s in marked_s
        for ms, code in ((round(1000 * at_s), 1), (round(1000 * at_s) + 10, 0))
    ]
    head = f"** CONVERTED FROM TEST.EDF\nSTART\t{lines[0][0]} \tLEFT\tSAMPLES\tEVENTS\nPUPIL\tAREA\n"
    path.write_text(head + "".join(f"{line}\n" for _, line in sorted(lines)))
