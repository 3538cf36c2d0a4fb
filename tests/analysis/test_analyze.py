from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench.analysis.analyze import analyze
from earbench.errors import EarbenchError
from earbench.tables import read_table

pytestmark = pytest.mark.filterwarnings("error")


def table_of(tmp_path, rows, header="listener,condition,score", name="table.csv"):
    (tmp_path / name).write_text("\n".join([header, *rows.split()]))
    return tmp_path / name


def rows_for(conditions, n=4):
    return " ".join(
        f"L{i},{name},{10 * j + (i * (j + 1)) % 3}" for i in range(n) for j, name in enumerate(conditions)
    )


def test_names_stay_text_everywhere(tmp_path):
    names = ["off", "NA", "None", "01", "<i>&", "=1+1", "$x^$", "_音"]
    page = analyze(table_of(tmp_path, rows_for(names)), tmp_path / "out").report.read_text()
    assert "<i>&" not in page and "&lt;i&gt;&amp;" in page
    assert set(read_table(tmp_path / "out/means.csv")["level"]) == set(names)
    assert "'=1+1" in (tmp_path / "out/means.csv").read_text()
    assert set(names) <= set(ElementTree.parse(tmp_path / "out/figure_1.svg").getroot().itertext())


def test_the_finding_gives_the_direction_and_size(tmp_path):
    table = table_of(tmp_path, "A,x,1 A,y,4 B,x,2 B,y,5.2 C,x,3 C,y,5.8", "Subject,aid,srt_db")
    (finding,) = analyze(table).sections[0].findings
    assert finding.text.endswith(
        "aid: on average, SRT was 3.00 dB lower (better) with x than with y (2.00 against 5.00 dB)."
    )


def test_metrics_are_not_averaged_together(tmp_path):
    rows = "a,x,m,1 a,y,m,2 b,x,m,1 b,y,m,4 a,x,n,10 a,y,n,20 b,x,n,10 b,y,n,40"
    analyze(table_of(tmp_path, rows, "item,condition,metric,value"), tmp_path)
    assert [pd.read_csv(tmp_path / name / "contrasts.csv")["estimate"][0] for name in "mn"] == [-2, -20]


@pytest.mark.parametrize(
    ("rows", "explanation"),
    [
        ("A,x,1 A,y,2", "only one listener"),
        ("A,x,1 B,x,2", "only one level of condition"),
        ("A,x,5 A,y,5 B,x,5 B,y,5", "no variation"),
        ("A,x,1 A,y,NA B,x, B,y,2", "no listener with complete data"),
    ],
)
def test_data_that_allow_no_test_are_explained(tmp_path, rows, explanation):
    assert explanation in analyze(table_of(tmp_path, rows), tmp_path / "out").report.read_text()
    assert pd.read_csv(tmp_path / "out/anova.csv")["p"].isna().all()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("A,x,1 A,y,2", {"within": "conditon"}, "Did you mean 'condition'"),
        ("A,x,1 A,y,2", {"adjust": "holms"}, "Did you mean 'holm'"),
        ("A,x,1 A,y,2", {"margin": 1}, "`baseline`"),
        ("A,x,1 A,y,2", {"baseline": "xx", "margin": 1}, "Did you mean 'x'"),
        ("A,x,1 A,y,2", {"contrasts": "x=1,y=-2"}, "add up to -1"),
        ("A,x,1 A,y,2", {"mushra": True}, "`hidden_reference`"),
        ("A,x,1 A,y,200", {"hidden_reference": "y"}, "line 3: a rating lies outside"),
        ("A,x,1 A,y,2", {"mushra": True, "paired": True}, "Keep one"),
        ("A,x,1 A,y,2", {"between": "condition"}, "not a between factor"),
        ("A,x,1 B,y,2", {"within": "condition"}, "`between`"),
        ("A,x,1 A,y,2 B,x,1 B,y.,2 C,x,1 C,y,3", {}, "line 5: only one listener has condition 'y.'"),
        ("A,x,1 A,y,2 B,x,1 B,y.,2 C,x,1 C,y,3", {"hidden_reference": "x"}, "line 5: only one"),
        ("A,x,1 B,y,2", {}, "not clear what to compare"),
        ("A,x,1 ,y,2", {"within": "condition"}, "line 3: 'listener' is empty"),
        ("A,x,1 A,y,2 B,X,1 B,y,3", {"within": "condition"}, "letter case"),
    ],
)
def test_unclear_designs_are_refused(tmp_path, rows, options, message):
    with pytest.raises(EarbenchError, match=message):
        analyze(table_of(tmp_path, rows), tmp_path / "out", **options)


def test_the_input_is_never_overwritten(tmp_path):
    table = table_of(tmp_path, rows_for("xy"), name="means.csv")
    before = table.read_text()
    with pytest.raises(EarbenchError, match="overwrite"):
        analyze(table, tmp_path)
    assert table.read_text() == before


def test_equivalence_and_contrasts_equal_paired_t_tests(tmp_path):
    off, on = np.array([3, 5, 4, 7, 6]), np.array([1.2, 3.9, 1.5, 5.6, 4.1])
    table = table_of(
        tmp_path, " ".join(f"L{n},{a},{b}" for n, (a, b) in enumerate(zip(off, on, strict=True))), "id,off,on"
    )
    analysis = analyze(table, baseline="off", margin=1, lower_is_better=True, contrasts="on=1, off=-1")
    not_worse = stats.ttest_1samp(on - off, 1, alternative="less").pvalue
    assert analysis.table("equivalence")["p_not_worse"][0] == pytest.approx(not_worse)
    assert analysis.table("planned_contrasts")["t"][0] == pytest.approx(stats.ttest_rel(on, off).statistic)


def test_in_a_formula_numbers_are_covariates_and_codes_are_names(tmp_path):
    random = np.random.default_rng(1)
    rows = [
        f"{n},0{aid},{snr},{n + random.normal()}" for n in range(4) for aid in (1, 2, 3) for snr in (-5, 0, 5)
    ]
    table = table_of(tmp_path, " ".join(rows), "Listener,aid,SNR,score")
    assert list(analyze(table, formula="score ~ aid + snr + (1|listener)").table("anova")["df1"]) == [2, 1]


def test_a_difference_that_cannot_be_estimated_is_called_that(tmp_path):
    rng = np.random.default_rng(0)
    cells = ["x,p", "x,q", "y,p", "y,q", "z,p"]
    rows = " ".join(f"L{i},{cell},{rng.normal():.2f}" for i in range(5) for cell in cells)
    path = table_of(tmp_path, rows, "listener,aid,nr,score")
    analysis = analyze(path, formula="score ~ aid * nr + (1|listener)", baseline="x", margin=1)
    assert analysis.table("equivalence")["verdict"][1] == "not estimable"
    assert "too many values are missing" in analysis.sections[0].findings[1].text
    assert {"pes", "ges", "eps_gg", "eps_hf", "p_gg", "p_hf"} <= set(analysis.table("anova"))
