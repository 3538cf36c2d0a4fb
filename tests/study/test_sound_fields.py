"""Studies whose noise is a recorded field, or whose room is measured."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import fftconvolve

import earbench
from earbench.errors import EarbenchError
from earbench.stimuli.spatial.directions import ring_deg, unit_vectors
from earbench.stimuli.spatial.filters import Filters
from earbench.stimuli.spatial.heads import Sphere, lead_samples
from earbench.stimuli.spatial.loudspeakers import running_noise
from earbench.stimuli.spatial.microphone_arrays import EM32, Ambisonics, ambix_gains
from earbench.stimuli.spatial.sofa_file import write_sofa
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.protocol import differences, protocol_of
from earbench.study.manikin.played_takes import takes_of
from earbench.study.reporting.methods import layout_paragraphs
from tests.stimuli.spatial.rooms import RATE_HZ, at_head, band_db, error_db, rig_responses, waves

NOISE = np.random.default_rng(4).normal(0, 0.03, (1, 3 * RATE_HZ))
STUDY = """
metrics = ["sii_snr"]
material = { items = 1, noise = "cafe", rate_hz = 16000 }
scenes = { snr_db = 5, lead_in_s = 0.5 }
conditions.omni.processor = "unprocessed"
[fields.cafe]
file = "cafe.wav"
format = "ambix"
[layout]
ring = 8
"""
RESPONSE = 0.04 * np.random.default_rng(6).standard_normal(4000) * np.exp(-np.arange(4000) / 600)
RESPONSE[:400], RESPONSE[300] = 0, 1


def ambix(direction, sound, order=2):
    return ambix_gains(order, unit_vectors([direction])) * sound


@pytest.fixture
def study(tmp_path):
    def write(name, channels, rate_hz=RATE_HZ):
        soundfile.write(tmp_path / name, np.transpose(channels), rate_hz, "FLOAT")

    def opened(*changes, more=""):
        text = STUDY + more
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "study.toml").write_text(text)
        return Study(tmp_path)

    write("cafe.wav", ambix(90.0, NOISE))
    write("hall.wav", RESPONSE)
    opened.write = write
    return opened


@pytest.mark.parametrize("layout", ["ring = 8", "sphere = 21", "ring = 6\nsphere = [[0, 90], [45, -40]]"])
def test_a_field_has_its_level_and_side_at_the_head_and_over_loudspeakers(study, layout):
    opened = study("ring = 8", layout)
    [recipe] = opened.scenes()
    scene, feeds, directions = recipe.build(), recipe.feeds(), opened.layout.loudspeakers_deg
    heard = scene.noise.excerpt(*scene.scored).pascals
    true = waves(at_head, [90.0], NOISE / NOISE.std() * 0.02)  # 60 dB SPL
    for ear in (4, 5):
        assert band_db(heard[ear, :32000], 150, 700) == pytest.approx(
            band_db(true[ear, :32000], 150, 700), abs=1
        )
    assert heard[4].std() > 2 * heard[5].std()
    through = Filters(Sphere().impulse_responses(directions, RATE_HZ), lead_samples(RATE_HZ))
    assert error_db(through.apply(feeds.noise.pascals), scene.noise.pascals, 0, 8000) < -80
    loop = running_noise(opened.layout, recipe.noise, 60, RATE_HZ, np.random.default_rng(1)).pascals
    assert band_db(loop[:, :32000].sum(0), 150, 700) == pytest.approx(
        band_db(NOISE[:, :32000] / 1.5, 150, 700), abs=0.7
    )


def test_a_long_file_at_another_rate_gives_a_stretch_of_itself(study):
    source = soxr.resample(np.random.default_rng(1).normal(0, 0.03, 25 * 8000), 8000, 44100)
    study.write("cafe.wav", ambix(0.0, source, 1), 44100)
    field = study().noises["cafe"]
    pressure = field.draw_field(16000, RATE_HZ, np.random.default_rng(1))[0]
    whole = soxr.resample(source, 44100, RATE_HZ)
    assert fftconvolve(whole / whole.std(), pressure[::-1]).max() / 16000 == pytest.approx(1, abs=0.07)
    assert pressure.std() == pytest.approx(1, abs=0.03)


def test_the_real_recordings_are_scored_and_the_report_gives_their_limit(study, shared, tmp_path):
    arrays = (shared / "reference/arrays").as_posix()
    birds = f'[fields.birds]\nfile = "{arrays}/birds_fuma1.flac"\nformat = "FuMa"\n[layout]'
    opened = study(
        *("cafe.wav", f"{arrays}/eigenmike_theatre_ambix3.wav", '"cafe",', '["cafe", "birds"],'),
        *("[layout]", birds, "ring = 8", "sphere = 29"),
    )
    assert earbench.evaluate(tmp_path, jobs=1)["value"].notna().all()
    _, theatre, birds = layout_paragraphs(opened)
    # The rule of thumb is 620 Hz for each order.
    assert "order 3 (AmbiX)" in theatre and "up to 1800 Hz" in theatre and "up to 660 Hz" in birds
    assert theatre in earbench.check(tmp_path)
    top = earbench.report(tmp_path).read_text(encoding="utf-8").partition("</header>")[0]
    assert "hold only up to 660 to 1800 Hz for sound from ear height" in top


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (('format = "ambix"\n', ""), "fields.cafe.format: this key is required"),
        (('"ambix"', '"n3d"'), 'fields.cafe: .* does not look like N3D: .* -4.8 dB .* format = "ambix"'),
        (('"ambix"', '"em32"'), "9 channels, but the array has 32"),
        (('"ambix"', '"capsules"'), "needs capsules"),
        (("cafe.wav", "long.wav"), "has 2 channels, but AmbiX has 4, 9"),
        (("cafe.wav", "hall.wav"), "must last from 0.5 s"),
        (("cafe.wav", "dead.wav", '"ambix"', '"em32"'), "channel 7 lies more than 10 dB"),
        (('"ambix"', '"ambix"\nresponses = "rig.sofa"'), "rig.sofa has 2 receivers, but cafe.wav has 9"),
        (
            ('"ambix"', '"ambix"\nresponses = "rig.sofa"', "ring = 8", "ring = 5"),
            "from 72°; the nearest is 90°",
        ),
        (('"cafe",', '"babble",'), "it is not played"),
        (('"ambix"', '"ambix"\nresponses = "none.sofa"'), "no file .*none.sofa.* `earbench sweep`"),
        (("ring = 8", 'ring = 8\nroom.responses = "none.wav"'), "no file .*none.wav.* `earbench sweep`"),
        (("ring = 8", 'ring = 8\nroom = "hall.wav"'), "layout.room: .* table, such as { responses = … }"),
        (("omni.processor =", "omni ="), "conditions.omni: .* table, such as { processor = … }"),
        (("conditions.omni.processor =", "conditions ="), "conditions: it should be a table"),
        (("omni.processor =", "omni.chain ="), "omni.chain: it should be a list"),
        (("ring = 8", "ring = 3"), "at least 4 loudspeakers"),
        (("ring = 8", "sphere = [[0, 120]]"), "layout.sphere: .* is no direction"),
        (("ring = 8", "sphere = [[0, 30], [360, 30]]"), "stands twice"),
        (
            ("ring = 8", 'ring = 8\nroom.responses = { 90 = "hall.wav" }'),
            "no response from 0°, only from 90°",
        ),
        (("ring = 8", 'ring = 8\nroom.responses = "long.wav"'), "has 2 channels.* layout.head"),
        (
            ("ring = 8", 'ring = 8\nroom = { responses = "cafe.wav", format = "ambix" }'),
            "does not begin with a peak",
        ),
    ],
)
def test_mistakes_are_refused_with_their_cause(study, tmp_path, changes, cause):
    write_sofa(tmp_path / "rig.sofa", ring_deg(8), np.ones((8, 2, 4)), RATE_HZ, "", "")
    study.write("long.wav", NOISE[[0, 0]])
    study.write("dead.wav", NOISE[:, :8000] * (np.arange(32) != 6)[:, None])
    with pytest.raises(EarbenchError, match=cause):
        study(*changes).scenes()[0].build()


@pytest.mark.parametrize("given", ["ambix", "n3d", "fuma"])
def test_a_room_in_another_format_than_it_is_said_to_be_is_refused(study, given):
    taps = np.zeros((2, 4000))
    taps[0, 100], taps[1, 900] = 1, 0.7
    study.write("hall.wav", Ambisonics(given, 4).responses(unit_vectors([0.0, 90.0]))(np.zeros(1))[0] @ taps)
    room, wrong = (
        'room = {{ responses = "hall.wav", format = "{}"{} }}',
        "fuma" if given == "ambix" else "ambix",
    )
    study(more=room.format(given, "")).scenes()[0].build()
    study(more=room.format(wrong, ", trust_format = true")).scenes()[0].build()
    with pytest.raises(EarbenchError, match=f'hall.wav does not look like .* would fit .*"{given}"'):
        study(more=room.format(wrong, "")).scenes()[0].build()


def test_a_room_whose_reflections_cancel_the_first_order_is_accepted(study):
    taps = np.zeros((3, 4000))
    taps[0, 100], taps[1:, 400] = 1, 0.9  # Midway between two walls, the whole has its first order 6 dB down.
    study.write("hall.wav", ambix_gains(1, unit_vectors([0.0, 90.0, -90.0])) @ taps)
    study(more='room = { responses = "hall.wav", format = "ambix" }').scenes()[0].build()


@pytest.mark.parametrize(("name", "array"), [("ambix", Ambisonics("ambix", 9)), ("em32", EM32)])
def test_a_poor_rig_is_accepted_and_a_loopback_is_not(study, tmp_path, name, array):
    study.write("cafe.wav", waves(array.responses, [90.0], NOISE[:, :8000]))
    ring, measured = ring_deg(8), ('"ambix"', f'"{name}"\nresponses = "rig.sofa"')
    write_sofa(tmp_path / "rig.sofa", ring, rig_responses(array.responses, ring), RATE_HZ, "", "")
    assert study(*measured).noises
    loopback = np.eye(8, array.channel_count)[..., None] * RESPONSE[:600]
    write_sofa(tmp_path / "rig.sofa", ring, loopback, RATE_HZ, "", "")
    with pytest.raises(EarbenchError, match=r"rig.sofa cannot be this array's responses: .* at 0°"):
        study(*measured).scenes()


def test_a_rig_measured_in_another_format_than_the_field_is_refused(study, tmp_path):
    responses = rig_responses(Ambisonics("fuma", 9).responses, ring_deg(8))
    write_sofa(tmp_path / "rig.sofa", ring_deg(8), responses, RATE_HZ, "", "")
    with pytest.raises(EarbenchError, match=r"rig.sofa does not look like AmbiX"):
        study('"ambix"', '"ambix"\nresponses = "rig.sofa"').scenes()


def test_check_says_what_becomes_of_the_channels_of_a_plain_noise(study, tmp_path):
    study('[fields.cafe]\nfile = "cafe.wav"\nformat = "ambix"\n', "", '"cafe",', '"cafe.wav",')
    [note] = [line for line in earbench.check(tmp_path) if line.startswith("Note")]
    assert "9 channels in cafe.wav, only the strongest" in note and "[fields]" in note


def test_noise_deg_needs_a_noise_that_is_no_field(study, tmp_path):
    study(more="noise_deg = 180")
    with pytest.raises(EarbenchError, match=r"layout.noise_deg: it has no effect"):
        earbench.check(tmp_path)
    study('"cafe",', '["cafe", "speech_shaped"],', more="noise_deg = 180")
    assert not [line for line in earbench.check(tmp_path) if line.startswith("Note")]


def test_an_edited_response_is_named_and_a_renamed_one_is_no_change(study):
    first = protocol_of(study(more='room.responses = "hall.wav"'), [])
    study.write("aula.wav", RESPONSE)
    assert not list(differences(first, protocol_of(study(more='room.responses = "aula.wav"'), [])))
    study.write("hall.wav", RESPONSE[:3000])
    edited = protocol_of(study(more='room.responses = "hall.wav"'), [])
    assert list(differences(first, edited)) == ["the file hall.wav changed", "layout changed"]


def test_a_raw_array_recording_and_a_folder_of_them_are_noises(study, tmp_path):
    (tmp_path / "places").mkdir()
    for name, azimuth_deg in (("left", 90.0), ("right", -90.0)):
        study.write(f"places/{name}.wav", waves(EM32.responses, [azimuth_deg], NOISE[:, :16000]))
    recipes = study("cafe.wav", "places", "ambix", "em32").scenes()
    assert [recipe.labels["noise"] for recipe in recipes] == ["cafe/left", "cafe/right"]
    assert [np.argmax(recipe.feeds().noise.pascals.std(axis=1)) for recipe in recipes] == [2, 6]


def test_all_that_changes_the_sound_needs_an_amendment_and_new_takes(study, tmp_path):
    ring = ring_deg(8)
    responses = ambix_gains(2, unit_vectors(ring)).T[..., None] * RESPONSE[:600]
    more = (
        'room.responses = "hall.wav"\n[conditions.aid]\ndevice = "x"\n[conditions.w]\nprocessor = "wiener"\n'
    )
    more += '[tests.pairs]\ntype = "paired"\nconditions = ["omni", "w"]'
    measured = ('"ambix"', '"ambix"\nresponses = "rig.sofa"')

    def facts(*changes):
        opened = study(*changes, more=more)
        return protocol_of(opened, listening_tests(opened)), takes_of(opened)[0].series.tag

    def differ(old, new):
        return any(differences(old[0], new[0])) and old[1] != new[1]

    write_sofa(tmp_path / "rig.sofa", ring, responses, RATE_HZ, "", "")
    first, with_rig = facts(), facts(*measured)
    assert facts() == first and differ(first, with_rig)
    for key in ("turn_deg = 10", "regularisation = 0.01"):
        assert differ(first, facts('"ambix"', f'"ambix"\n{key}'))
    assert differ(first, facts('"ambix"', '"n3d"\ntrust_format = true'))
    assert differ(first, facts("ring = 8", "ring = 8\nsphere = [[0, 90]]"))
    write_sofa(tmp_path / "rig.sofa", ring, responses[::-1], RATE_HZ, "", "")
    assert differ(with_rig, facts(*measured))
    study.write("hall.wav", RESPONSE[:3000])
    assert differ(first, shorter := facts())
    study.write("cafe.wav", ambix(80.0, NOISE))
    assert differ(shorter, facts())


@pytest.mark.parametrize("responses", ['"hall.wav"', '{ 0 = "hall.wav" }', '"hall.sofa"'])
def test_a_measured_room_is_its_response_at_the_centre_and_diffuse_at_the_head(study, tmp_path, responses):
    write_sofa(tmp_path / "hall.sofa", [0.0], RESPONSE[None, None], RATE_HZ, "", "")
    [recipe] = study(more=f"room.responses = {responses}").scenes()
    dry = replace(recipe, layout=replace(recipe.layout, reverberation=None)).feeds().speech.pascals[0]
    feeds, expected = recipe.feeds().speech.pascals, fftconvolve(dry, RESPONSE[300:])[: len(dry)]
    np.testing.assert_allclose(feeds.sum(axis=0), expected * dry.std() / expected.std(), atol=1e-5)
    assert np.ptp([band_db(row, 1500, 6000) for row in feeds[1:]]) < 6
    left, right = recipe.build().speech.pascals[4:]
    # The reverberation is 11 % of the energy, and six of its eight loudspeakers differ between the ears.
    assert error_db(left, right, 1500, 6000) == pytest.approx(10 * np.log10(2 * 0.11 * 6 / 8), abs=1.5)


def test_a_room_measured_with_an_array_keeps_its_reflections_directions(study):
    taps = np.zeros((2, 4000))
    taps[0, 100], taps[1, 500] = 1, 0.5
    study.write("hall.wav", ambix(0.0, taps[0], 3) + ambix(90.0, taps[1], 3))
    opened = study(more='talker_deg = 45\nroom = { responses = "hall.wav", format = "ambix" }')
    feeds = opened.scenes()[0].feeds().speech.pascals
    levels_db = [band_db(row, 300, 1000) for row in feeds]
    assert np.argsort(levels_db)[::-1][:2].tolist() == [1, 3]
    assert levels_db[1] - band_db(np.delete(feeds, 1, 0).sum(0), 300, 1000) == pytest.approx(6, abs=1.5)
    assert "The room’s reverberation was recorded with Ambisonics of order 3" in layout_paragraphs(opened)[-1]


def test_the_takes_for_a_sphere_name_each_direction(study, tmp_path):
    more = 'sphere = [[30, 45]]\n[conditions.aid]\ndevice = "x"\n[listening]\nrate_hz = 16000\n'
    opened = study("ring = 8", "ring = 3", more=more + "loudspeakers_deg = [[30, 45], 0, 120, -120]")
    assert next(takes_of(opened)[0].parts()).channels == ("30deg+45deg", "0deg", "120deg", "240deg")
    earbench.manikin(tmp_path, export_to=tmp_path / "out")
    assert "channel 1: [30°, 45°]" in (tmp_path / "out/instructions.txt").read_text(encoding="utf-8")
