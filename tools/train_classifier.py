"""Trains the environment classifier of `automatics`, and writes the weights that earbench ships. Needs torch.

Usage: python tools/train_classifier.py SPEECH NOISE MUSIC [--out FILE] [--hold-out]

Each is a folder of recordings. A talker, or a composer, is a file's name up to the first underscore.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from classifier_clips import clip
from classifier_sounds import RATE_HZ, Sources
from torch.nn import functional

from earbench.stimuli.material import find_recordings
from earbench.stimuli.processors.environment import CLASSES, NETWORKS, WEIGHTS
from earbench.stimuli.processors.weights_files import write_weights_file

Clips = dict[str, torch.Tensor]
BATCH, JITTER, GRACE_STEPS = 64, 0.25, 6


class Network(torch.nn.Module):
    def __init__(self, name: str, features: torch.Tensor) -> None:
        super().__init__()
        inputs, units, outputs = NETWORKS[name]
        self.register_buffer("mean", features.mean((0, 1)))
        self.register_buffer("spread", features.std((0, 1)))
        self.gru, self.out = torch.nn.GRU(inputs, units, batch_first=True), torch.nn.Linear(units, outputs)
        with torch.no_grad():  # Units begin with memories of up to some seconds.
            self.gru.bias_hh_l0[units : 2 * units] = torch.linspace(0, 3.5, units)

    def forward(
        self, features: torch.Tensor, state: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        scaled = (features - self.mean) / self.spread
        if self.training:  # An offset for each clip, so that it cannot know a source by its look.
            scaled = scaled + JITTER * torch.randn(len(scaled), 1, scaled.shape[2])
        states, state = self.gru(scaled, state)
        return self.out(states), state.detach()


def read(folder: Path, *, by_maker: bool = False) -> dict[str, np.ndarray]:
    parts = defaultdict(list)
    for recording in find_recordings(folder):
        samples = recording.load(RATE_HZ).pascals[0]
        parts[recording.name.split("_")[0] if by_maker else recording.name].append(
            (samples / samples.std()).astype(np.float32)
        )
    return {name: np.concatenate(own) for name, own in parts.items()}


def split(sources: Sources) -> tuple[Sources, Sources]:
    """Every fourth talker and noise is held out, and the music of every second composer."""
    composers = sorted({name.split("_")[0] for name in sources.music})[::2]
    held = {*list(sources.talkers)[::4], *list(sources.noises)[3::4]}
    held |= {name for name in sources.music if name.split("_")[0] in composers}
    kinds = vars(sources).values()
    kept, out = (
        Sources(*({n: s for n, s in kind.items() if (n in held) == side} for kind in kinds))
        for side in (False, True)
    )
    return kept, out


def clips_of(sources: Sources, count: int, seed: int) -> Clips:
    made = [clip(np.random.default_rng([seed, number]), sources) for number in range(count)]
    return {key: torch.tensor(np.stack([one[key] for one in made]), dtype=torch.float32) for key in made[0]}


def loss_of(name: str, outputs: torch.Tensor, clips: Clips) -> torch.Tensor:
    if name == "direction":
        known = clips["away"].isfinite()
        return functional.binary_cross_entropy_with_logits(outputs[known][:, 0], clips["away"][known])
    known, has_noise = clips["classes"][..., 0].isfinite(), clips["noise"].isfinite()
    wanted = clips["classes"][known]
    balance = (len(CLASSES) * wanted.mean(0) + 0.05) ** -0.5
    of_classes = functional.cross_entropy(outputs[known][:, :-1], wanted, balance, label_smoothing=0.02)
    return of_classes + 3 * functional.smooth_l1_loss(
        outputs[has_noise][:, -1], clips["noise"][has_noise], beta=0.05
    )


def fit(name: str, clips: Clips, epochs: int) -> Network:
    torch.manual_seed(0)
    network, count = Network(name, clips[name]), len(clips[name])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 0.015, epochs * -(-count // BATCH), pct_start=0.1
    )
    state = torch.zeros(1, BATCH, network.gru.hidden_size)
    for _ in range(epochs):
        for chosen in torch.randperm(count).split(BATCH):
            # Most batches begin within their clips, in the state that others have left. The network thus learns to
            # give up a verdict, however long it has held it.
            goes_on = bool(torch.rand(1) < 0.75)
            start = int(torch.randint(8, 40, ())) * goes_on
            batch = {key: values[chosen, start:] for key, values in clips.items()}
            for key in ("classes", "noise", "away"):
                batch[key][:, : GRACE_STEPS * goes_on] = torch.nan
            outputs, state[:, : len(chosen)] = network(batch[name], state[:, : len(chosen)] * goes_on)
            optimiser.zero_grad()
            loss_of(name, outputs, batch).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            schedule.step()
    return network.eval()


@torch.no_grad()
def summary(networks: dict[str, Network], clips: Clips) -> str:
    """The share of steps that are right, those just after a change included."""
    guessed, away = (
        networks["sound"](clips["sound"])[0][..., :-1].argmax(2),
        networks["direction"](clips["direction"])[0][..., 0] > 0,
    )
    shares = {name: guessed[clips["classes"][..., n] == 1] == n for n, name in enumerate(CLASSES)}
    shares |= {"talker away": away[clips["away"] == 1], "none away": ~away[clips["away"] == 0]}
    return ", ".join(f"{name} {right.float().mean():.2f}" for name, right in shares.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for folder in ("speech", "noise", "music"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    parser.add_argument("--clips", type=int, default=2000, help="of 12 s each")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--hold-out", action="store_true", help="keep some sources out, and score on them")
    given = parser.parse_args()
    torch.set_num_threads(1)
    sources = Sources(read(given.speech, by_maker=True), read(given.noise), read(given.music))
    sources, held_out = split(sources) if given.hold_out else (sources, None)
    clips = clips_of(sources, given.clips, seed=0)
    networks = {name: fit(name, clips, given.epochs) for name in NETWORKS}
    weights = {key: values.numpy() for key, values in torch.nn.ModuleDict(networks).state_dict().items()}
    write_weights_file(given.out, weights)
    print("Training:", summary(networks, clips))
    if held_out:
        print("Held out:", summary(networks, clips_of(held_out, given.clips // 5, seed=1)))


if __name__ == "__main__":
    main()
