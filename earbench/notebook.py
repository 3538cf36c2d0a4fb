"""How a notebook shows a result that is a few tables and sentences."""

from collections.abc import Sized
from html import escape

import pandas as pd


class ShownInNotebook:
    """A base for dataclasses whose fields are DataFrames, sentences, or sentences by name."""

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{_html(vars(self))}</div>'


def _html(part: object) -> str:
    if part is None or (isinstance(part, Sized) and not len(part)):
        return ""
    if isinstance(part, pd.DataFrame):
        return part.to_html(index=False, na_rep="", float_format="{:.4g}".format, border=0)
    if isinstance(part, dict):
        named = (f"<p><b>{escape(name)}</b></p>{_html(own)}" for name, own in part.items() if _html(own))
        return "".join(named)
    if isinstance(part, list):
        return "<ul>" + "".join(f"<li>{_html(text)}</li>" for text in part) + "</ul>"
    return escape(str(part))
