"""The command that trains the noise-reduction network."""

from pathlib import Path
from typing import Annotated

import typer

import earbench


def train(
    speech: Annotated[Path, typer.Option(help="A folder of clean speech, of several talkers.")],
    noise: Annotated[Path, typer.Option(help="A folder of noise recordings.")],
    out: Annotated[Path, typer.Option(help="A new .npz file for the weights.")],
    steps: Annotated[int, typer.Option(help="Each step learns from 16 clips of 3 s.")] = 8000,
    max_minutes: Annotated[float | None, typer.Option(help="Fit the training into this time.")] = None,
    seed: Annotated[int, typer.Option(help="Decides the first weights and the clips.")] = 0,
    start_from: Annotated[
        str | None, typer.Option(help="Weights to go on from: a file, or 'shipped'.")
    ] = None,
) -> None:
    """Train the network of dnn and dnn_binary on your own recordings."""
    earbench.train(**locals(), say=typer.echo)
    typer.echo(f"Wrote {out}. Give it to dnn or dnn_binary as the setting 'weights'.")
