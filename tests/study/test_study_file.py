import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.study.definition.study import Study

ON = '[conditions.on]\nprocessor = "wiener"\n'


@pytest.mark.parametrize(
    ("top", "rest", "message"),
    [
        ("sede = 2", "", r"line 1, sede: unknown key 'sede'\. Did you mean 'seed'"),
        (
            "",
            '[conditions.on]\nprocesor = "wiener"',
            r"line 10, conditions\.on\.procesor: .*Did you mean 'processor'",
        ),
        (
            "",
            '[tests.q]\ntype = "mushra"\nloudnes = 1',
            r"line 11, tests\.q\.loudnes: .*Did you mean 'loudness'",
        ),
        ("", ON + "settings = { chanels = 3 }", r"conditions\.on: .*Did you mean 'channels'"),
        ("", ON + "delay_ms = 3", "no effect on a processor"),
        ("", ON + 'folder = "x"', "exactly one of"),
        ("", '[conditions.on]\ncommand = "sox a b"', "as a list"),
        ("", '[conditions.on]\ncommand = ["sox", "{input}"]', "output"),
        ("", '[conditions.on]\nfunction = "gone.py:f"', "no file for"),
        ("", '[conditions.Reference]\nprocessor = "wiener"', "is taken"),
        ("", '[tests."../q"]\ntype = "mushra"', "only letters"),
        ("", '[tests.q]\ntype = "mushra"\nconditions = ["of"]', "Did you mean 'off'"),
        ("", '[tests.q]\ntype = "mushra"\nitems = 3', "only 2 items"),
        (
            "",
            ON + 'levels = { nr = "on" }\n[factors]\nnr = ["off", "on"]',
            'no condition has levels = { nr = "off" }',
        ),
        ("", ON + 'levels = { nr = "onn" }\n[factors]\nnr = ["off", "on"]', "Did you mean 'on'"),
        ("", '[tests.q]\ntype = "srt"', r"line 10, tests\.q\.type: There is no test type 'srt'.*mushra"),
        ("", '[tests.q]\ntype = "pages"\nask = "efort"', "Did you mean 'effort'"),
        (
            "",
            '[listening]\nceiling_db_spl = 60\n[tests.q]\ntype = "mushra"',
            "passes listening.ceiling_db_spl",
        ),
        ('metrics = ["stio"]', "", "line 1, metrics: .*Did you mean 'stoi'"),
        ("title = “Mine”", "", "line 1.*\n.*straight quotes"),
    ],
)
def test_a_fault_is_refused_with_its_place_and_remedy(write_study, top, rest, message):
    with pytest.raises(EarbenchError, match=message):
        earbench.check(write_study(rest, top))


def test_a_file_saved_by_notepad_reads_the_same(write_study):
    path = write_study(top='title = "Hörtest"')
    clean = Study(path).file
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert Study(path).file == clean


def test_a_fixed_noise_level_moves_the_speech(write_study):
    path = write_study()
    path.write_text(path.read_text().replace("[scenes]", '[scenes]\nlevel_of = "noise"\nsnr_db = [-5, 0]'))
    scenes = [recipe.build() for recipe in Study(path).scenes()[:2]]
    assert [scene.noise.excerpt(*scene.scored).level_db_spl for scene in scenes] == pytest.approx([65, 65])
    assert scenes[1].speech.level_db_spl - scenes[0].speech.level_db_spl == pytest.approx(5)


def test_two_study_files_in_one_folder_keep_their_data_apart(write_study):
    path = write_study()
    other = path.with_name("follow-up.toml")
    other.write_bytes(path.read_bytes())
    assert Study(path).data != Study(other).data


def test_init_never_overwrites(write_study, earbench_command):
    path = write_study()
    done = earbench_command("init", path.parent)
    assert done.returncode == 2 and "exists already" in done.stderr and "Traceback" not in done.stderr
    assert "conditions.off" in path.read_text()


def test_check_refuses_a_question_that_the_font_cannot_show(tmp_path):
    (tmp_path / "study.toml").write_text(
        '[material]\nitems = 1\n[conditions.off]\nprocessor = "unprocessed"\n'
        '[questions.ease]\ntext = "聞き"\noptions = ["1", "2"]\n[tests.end]\ntype = "pages"\nask = "ease"\n',
        encoding="utf-8",
    )
    with pytest.raises(EarbenchError, match="cannot show '聞'"):
        earbench.check(tmp_path)
