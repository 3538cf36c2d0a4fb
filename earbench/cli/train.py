"""The commands that train a network."""

from pathlib import Path
from typing import Annotated

import typer

import earbench
from earbench.cli.process import FibresOption, ListenerOption

Speech = Annotated[Path, typer.Option(help="A folder of clean speech, of several talkers.")]
Out = Annotated[Path, typer.Option(help="A new .npz file for the weights.")]
MaxMinutes = Annotated[float | None, typer.Option(help="Fit the training into this time.")]
Seed = Annotated[int, typer.Option(help="Decides the first weights and the clips.")]


def train(
    out: Out,
    speech: Annotated[Path | None, typer.Option(help="A folder of clean speech, of several talkers.")] = None,
    noise: Annotated[Path | None, typer.Option(help="A folder of noise recordings.")] = None,
    study: Annotated[
        Path | None,
        typer.Option(help="Instead of both: a study's speech and noises, as its aids pick them up."),
    ] = None,
    steps: Annotated[int, typer.Option(help="Each step learns from 16 clips of 3 s.")] = 8000,
    max_minutes: MaxMinutes = None,
    seed: Seed = 0,
    start_from: Annotated[
        str | None, typer.Option(help="Weights to go on from: a file, or 'shipped'.")
    ] = None,
) -> None:
    """Train the network of dnn and dnn_binary on your own recordings."""
    earbench.train(**locals(), say=typer.echo)
    typer.echo(f"Wrote {out}. Give it to dnn or dnn_binary as the setting 'weights'.")


def train_aid(
    speech: Speech,
    audiogram: Annotated[
        str, typer.Option(metavar="N3|FILE", help="The hearing to train for, such as Slope35.")
    ],
    out: Out,
    fibres: FibresOption = None,
    listener: ListenerOption = None,
    side: Annotated[str | None, typer.Option(metavar="left|right", help="Which ear, if they differ.")] = None,
    loss: Annotated[
        str, typer.Option(help="Terms with their weights, of: population, channels, spectrum.")
    ] = "population,channels=0.5",
    limit_db_spl: Annotated[
        float, typer.Option(help="A penalty keeps the mean output for speech at 70 dB SPL under this.")
    ] = 85,
    steps: Annotated[int, typer.Option(help="Each step learns from 8 clips of 0.64 s.")] = 1000,
    max_minutes: MaxMinutes = None,
    seed: Seed = 0,
    start_from: Annotated[Path | None, typer.Option(help="A file of weights to go on from.")] = None,
) -> None:
    """Train the hearing aid nerve_aid through the model of the nerve."""
    earbench.train_aid(**locals(), say=typer.echo)
    typer.echo(f"Wrote {out}. Give it to nerve_aid as the setting 'weights'.")
