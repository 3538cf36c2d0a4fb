import pandas as pd
from bs4 import BeautifulSoup

from earbench.study.listeners.status import Status
from earbench.study.power.estimation import Power


def test_status_and_power_show_their_tables_and_sentences_as_text():
    table = pd.DataFrame({"listener": ["<i>L1"], "power": [0.81234]})
    for result in (
        Status(table, ["<i>Careful"], table[:0]),
        Power(table, table[:0], {"srt": ["<i>Careful"]}, []),
    ):
        page = BeautifulSoup(result._repr_html_(), "html.parser")
        assert [cell.text for cell in page.select("td")] == ["<i>L1", "0.8123"]
        assert page.li.text == "<i>Careful" and not page.i
