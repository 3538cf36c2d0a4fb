import numpy as np
import pandas as pd
import pytest
import soundfile

import earbench
from earbench.errors import EarbenchError
from earbench.stimuli.levels import active_level_db_spl
from earbench.stimuli.signal import Signal
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.protocol import differences, protocol_of

RATE_HZ = 16000


@pytest.fixture
def written(tmp_path):
    def write(parts, rest="", noise="speech_shaped"):
        soundfile.write(tmp_path / "tone.wav", 0.1 * np.sin(np.arange(10 * RATE_HZ) * np.pi / 8), RATE_HZ)
        (tmp_path / "study.toml").write_text(
            f'metrics = ["sii_snr"]\nmaterial = {{ items = 1, rate_hz = {RATE_HZ}, noise = "{noise}" }}\n'
            f"[scenes]\nsnr_db = 5\nlead_in_s = 1\nparts = [{parts}]\n"
            f'[conditions.off]\nprocessor = "unprocessed"\n{rest}'
        )
        return Study(tmp_path)

    return write


def during(sound, start_s, stop_s):
    return sound.excerpt(round(start_s * RATE_HZ), round(stop_s * RATE_HZ))


def test_each_part_has_its_own_levels(written):
    study = written(
        "{ seconds = 2 }, { seconds = 2, speech = false, noise_db_spl = 72 }, "
        '{ seconds = 6, noise = "quiet", speech_db_spl = 55 }, { seconds = 1, noise = "tone.wav" }'
    )
    [recipe] = study.scenes()
    scene = recipe.build()
    assert scene.scored == (RATE_HZ, 12 * RATE_HZ) and scene.speech.duration_s == 12.5
    noises_db = [
        during(scene.noise, *span).level_db_spl
        for span in [(0, 1), (1, 3), (3.1, 5), (5.1, 11), (11.1, 12.5)]
    ]
    assert noises_db == pytest.approx([60, 60, 72, -np.inf, 60], abs=0.5)
    speech_db = [
        active_level_db_spl(during(scene.speech, *span)) for span in [(0, 1), (1, 3), (3, 5), (5, 11)]
    ]
    assert speech_db == pytest.approx([-np.inf, 65, -np.inf, 55], abs=0.01)
    assert recipe.spoken[0] == recipe.speech and len(recipe.spoken) >= 4 and recipe.whole_recording is None
    assert scene.mixture().content_hash() == recipe.build().mixture().content_hash()


def test_a_noise_runs_on_unbroken_while_it_stays(written):
    scene = (
        written("{ seconds = 1.03 }, { seconds = 1, speech = false }", noise="tone.wav").scenes()[0].build()
    )
    tone = scene.noise.pascals[0]
    np.testing.assert_allclose(tone[16:], tone[:-16], atol=1e-3 * tone.max())


def test_talker_and_noise_move_between_loudspeakers(written):
    parts = '{ seconds = 1 }, { seconds = 1, talker_deg = 100, noise = "tone.wav", noise_deg = -45 }'
    study = written(parts, "[layout]\nring = 4")
    [recipe] = study.scenes()
    feeds = recipe.feeds()
    assert feeds.speech.channels == ("0deg", "90deg", "180deg", "270deg", "100deg", "315deg")

    def sounding(sound, *span):
        return list(np.flatnonzero(during(sound, *span).pascals.any(axis=1)))

    assert [sounding(feeds.speech, 1, 2), sounding(feeds.speech, 2, 3)] == [[0], [4]]
    assert [sounding(feeds.noise, 0, 2), sounding(feeds.noise, 2.1, 3)] == [[0, 1, 2, 3], [5]]
    left, right = (
        Signal(ear, RATE_HZ).level_db_spl for ear in during(recipe.build().reference, 2, 3).pascals
    )
    assert left > right + 1


def test_a_change_of_the_parts_is_a_change_of_the_protocol(written):
    def protocol(parts):
        study = written(parts, '[conditions.on]\nprocessor = "wiener"\n[tests.pairs]\ntype = "paired"')
        return protocol_of(study, listening_tests(study))

    before = protocol("{ seconds = 2 }")
    assert not list(differences(before, protocol('{ seconds = 2, label = "Café" }')))
    assert "scenes.parts" in next(differences(before, protocol("{ seconds = 2.1 }")))


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ("{ seconds = 2, talker_deg = 90 }", r"needs a \[layout\]"),
        ("{ seconds = 2, speech = false }", "own noise and SNR"),
        ("{ seconds = 2, noise_db_spl = 50 }", "own noise and SNR"),
        ("{ seconds = 200 }, { seconds = 200 }", "at most 300 s"),
        ('{ seconds = 2, noise = "quiet", noise_db_spl = 50 }', "no effect in quiet"),
        ('{ seconds = 2 }, { seconds = 2, noise = "babel" }', "babble"),
        ("{ second = 2 }", "seconds"),
    ],
)
def test_faulty_parts_are_refused(written, parts, words):
    with pytest.raises(EarbenchError, match=words):
        written(parts).scenes()


def test_the_template_reports_what_the_automatics_did(tmp_path):
    study = earbench.init(tmp_path, "automatics")
    text = study.read_text().replace("items = 3", "items = 1").replace(', "estoi"', "")
    text = text.replace("seconds = 6", "seconds = 3")
    study.write_text(text.replace('"dnn"', '"wiener"').replace("max_strength = 1.0", 'postfilter = "wiener"'))
    scores = earbench.evaluate(study, jobs=1)
    errors_db = scores[scores["metric"] == "sii_snr_error"].groupby("condition")["value"].max()
    assert errors_db["automatic"] < max(errors_db["always_on"], -20)
    page = earbench.report(study)
    steering = pd.read_csv(page.parent / "over_time/steering.csv")
    assert list(steering["class"]) == ["speech", "noise", *["speech_in_noise"] * 3]
    assert list(steering["beam"].round()) == [0, 1, 1, 0, 1]
    benefits = pd.read_csv(page.parent / "over_time/benefit_by_part.csv")
    benefit_db = benefits.set_index(["part", "condition"])["sii_snr_benefit"]
    assert benefit_db[3, "automatic"] > benefit_db[3, "always_on"] - 1 > benefit_db[3, "off"] + 2
    assert benefit_db[4, "automatic"] > benefit_db[4, "off"] - 1 > benefit_db[4, "always_on"] + 2
    scored_db = scores[scores["metric"] == "sii_snr_benefit"].groupby("condition")["value"].mean()
    assert scored_db.to_dict() == pytest.approx(benefit_db.groupby("condition").mean().to_dict())
    assert scored_db["automatic"] > scored_db["always_on"] + 2
    assert (page.parent / "over_time/over_time.svg").is_file()
    assert "3 s of speech from 180° in noise" in page.read_text(encoding="utf-8")
