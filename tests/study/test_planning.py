import pytest

from earbench.analysis.plan import Equivalence, ScreeningRule
from earbench.errors import EarbenchError
from earbench.study.definition.planning import plan_of
from earbench.study.definition.study import Study

STUDY = """
[conditions.mild]
processor = "wiener"
[conditions.strong]
processor = "wiener"
[tests.quality]
type = "mushra"
[tests.srt]
type = "matrix"
conditions = ["off", "mild"]
[tests.liking]
type = "paired"
"""


def test_each_test_gets_its_part_of_the_plan(write_study):
    section = """
[analysis]
adjust = "Holm"
contrasts.any.weights = { off = -1, mild = "1/2", strong = 0.5 }
equivalence.srt = { baseline = "off", margin = 1 }
screening = { reference_below = 80, mid_anchor_above = false }
"""
    plan = plan_of(Study(write_study(STUDY + section)))
    assert plan.of("quality").contrasts[0].weights == {"off": -1, "mild": 0.5, "strong": 0.5}
    assert plan.of("quality").screening == ScreeningRule(80, None, 15)
    assert (plan.of("srt").contrasts, plan.of("srt").equivalence) == ((), Equivalence("off", 1))
    assert (plan.of("quality").equivalence, plan.of("liking").adjust) == (None, "holm")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('adjust = "holms"', "Did you mean 'holm'"),
        ("contrasts.x.weights = { off = -1, mild = 0.33, strong = 0.66 }", "add up to -0.01"),
        ("contrasts.x.weights = { off = -1, mlid = 1 }", "Did you mean 'mild'"),
        ("contrasts.x.weights = { off = -1, reference = 1 }", "not in the tests"),
        ('contrasts.x = { weights = { off = -1, strong = 1 }, scores = "srt" }', "no condition 'strong'"),
        ('equivalence.liking = { baseline = "off", margin = 1 }', "has no means"),
        ('equivalence.quality = { baseline = "reference", margin = 1 }', "not in the tests"),
        ('equivalence.srt = { baseline = "off", margin = 0 }', "margin"),
        ("screening.reference_below = true", "false to turn"),
    ],
)
def test_a_faulty_plan_is_refused(write_study, line, message):
    with pytest.raises(EarbenchError, match=message):
        plan_of(Study(write_study(f"{STUDY}[analysis]\n{line}\n")))
