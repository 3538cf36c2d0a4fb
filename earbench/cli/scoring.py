"""The commands that score audio files without a study."""

from pathlib import Path
from typing import Annotated, Any

import typer

from earbench.cli.batch_summary import finish_scoring
from earbench.cli.process import settings_of
from earbench.errors import EarbenchError

Audiograms = Annotated[
    list[str] | None,
    typer.Option(
        "--audiogram", metavar="N3|FILE", help="The hearing to score for. It can be given several times."
    ),
]
FullScale = Annotated[float | None, typer.Option(help="The level of a signal whose RMS is 1, in the files.")]
Manifest = Annotated[
    Path | None,
    typer.Option(metavar="TABLE", help="Rows of item, condition, reference, processed and listener."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers then do the work.")
]


def score(
    *,
    reference: Annotated[
        Path | None, typer.Option(help="The clean speech, if a metric needs it: a file or a folder.")
    ] = None,
    processed: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH...",
            help="One or more files or folders. Each is a condition, named after its folder.",
        ),
    ] = None,
    manifest: Manifest = None,
    metrics: Annotated[
        list[str],
        typer.Option(
            metavar="A,B",
            help="With commas between them: snr, si_sdr, stoi, estoi, pesq_wb, pesq_wb_c2, pesq_nb, haspi, hasqi, "
            "haaqi, mbstoi, dnsmos, wer, nrmse, nsim, or FILE.py:FUNCTION.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write, or to resume.")],
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="METRIC.KEY=VALUE", help="A metric's setting. It can be given several times."
        ),
    ] = None,
    # An option takes one value, so the paths after the first of --processed arrive here.
    more_processed: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="PATH")] = None,
    audiogram: Audiograms = None,
    listener: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Whose audiogram, if a file holds several. By default all."),
    ] = None,
    fibres: Annotated[
        list[str] | None,
        typer.Option(metavar="H,M,L", help="Nerve fibres for nrmse and nsim. It can be given several times."),
    ] = None,
    full_scale_db_spl: FullScale = None,
    align: Annotated[bool, typer.Option(help="Find, remove and report each file's delay.")] = True,
    jobs: Annotated[int | None, typer.Option(help="Worker processes. By default one for each core.")] = None,
    scheduler: Scheduler = None,
) -> None:
    """Score processed audio files against their references."""
    from earbench.evaluation.scoring.score import score

    table = score(
        reference=reference,
        processed=[*(processed or []), *(more_processed or [])],
        manifest=manifest,
        metrics=_with_settings(",".join(metrics), settings_of(settings or [], typed=True)),
        out=out,
        audiogram=audiogram,
        listener=listener,
        fibres=fibres or None,
        full_scale_db_spl=full_scale_db_spl,
        align=align,
        jobs=jobs,
        scheduler=scheduler,
    )
    finish_scoring(table, out)


def _with_settings(text: str, settings: dict[str, Any]) -> list[dict[str, Any]]:
    """A function goes by its own name. The only metric needs no name before its keys."""
    from earbench.evaluation.metrics.registry import entry_with, metric_names

    own: dict[str, dict[str, Any]] = {name: {} for name in metric_names(text)}
    for setting, value in settings.items():
        called, _, key = setting.rpartition(".")
        owners = [name for name in own if called in ("", name, name.rpartition(":")[2])]
        if len(owners) != 1:
            raise EarbenchError(
                f"--set {setting} must belong to exactly one of the --metrics. Write --set METRIC.{key}=VALUE."
            )
        own[owners[0]][key] = value
    return [entry_with(name, given) for name, given in own.items()]


def invert(
    plus: Annotated[Path, typer.Option(help="The output for speech plus noise.")],
    minus: Annotated[Path, typer.Option(help="The output for speech minus noise.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    hilbert: Annotated[
        Path | None,
        typer.Option(help="For an error estimate: the output for the first take's Hilbert transform."),
    ] = None,
    inverted: Annotated[
        Path | None, typer.Option(help="For an error estimate: the output for minus speech minus noise.")
    ] = None,
    settle_s: Annotated[
        float, typer.Option(help="Seconds to leave out at the start, while a device settles.")
    ] = 0,
    align: Annotated[bool, typer.Option(help="Find and remove the offset between the takes.")] = True,
    audiogram: Annotated[
        str | None, typer.Option(metavar="N3|FILE", help="Also give the aided SII, for this hearing.")
    ] = None,
    listener: Annotated[
        str | None, typer.Option(metavar="ID", help="Whose audiogram, if a file holds several.")
    ] = None,
    full_scale_db_spl: FullScale = None,
    sii_procedure: Annotated[
        str, typer.Option(help="The SII's bands: third_octave, critical, equal or octave.")
    ] = "third_octave",
    at_eardrum: Annotated[
        bool, typer.Option(help="The takes are from an ear or ear simulator, not the free field.")
    ] = False,
) -> None:
    """Give SII-weighted SNR and aided SII from phase-inversion takes."""
    from earbench.evaluation.inversion.invert import invert

    table = invert(
        plus=plus,
        minus=minus,
        out=out,
        hilbert=hilbert,
        inverted=inverted,
        settle_s=settle_s,
        align=align,
        audiogram=audiogram,
        listener=listener,
        full_scale_db_spl=full_scale_db_spl,
        sii_procedure=sii_procedure,
        at_eardrum=at_eardrum,
    )
    for row in table.itertuples():
        sii = f", SII {row.sii:.3f}" if "sii" in table else ""
        typer.echo(
            f"{row.channel}: SII-weighted SNR {row.sii_snr_db:.2f} dB, broadband {row.snr_db:.2f} dB{sii}"
        )
    typer.echo(f"Wrote {out}.")
