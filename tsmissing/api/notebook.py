"""How results show in a notebook. Every name and notice is escaped, and so stays text."""

from collections.abc import Iterable
from html import escape

import pandas as pd

MOST_ROWS = 12


def card(
    title: str, notices: Iterable[str], lines: Iterable[str] = (), table: pd.DataFrame | None = None
) -> str:
    """A line that reads "Label: text" becomes a row of a two-column table."""
    left = 'style="text-align:left;vertical-align:top"'
    rows = "".join(
        f"<tr><th {left}>{escape(label.strip())}</th><td {left}>{escape(text)}</td></tr>"
        for label, _, text in (line.partition(": ") for line in lines)
    )
    items = "".join(f"<li>{escape(notice)}</li>" for notice in notices)
    parts = [
        f"<p><b>{escape(title)}</b></p>",
        rows and f"<table>{rows}</table>",
        "" if table is None else table.to_html(max_rows=MOST_ROWS, border=0, escape=True),
        items and f"<p><b>Notices</b></p><ul>{items}</ul>",
    ]
    # The classes keep MathJax from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
