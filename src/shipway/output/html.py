"""The parts that Shipway's HTML pages share. A page is one file, with no script."""

import html
from collections.abc import Iterable, Sequence

from shipway.system.text import printable

_STYLE = """
:root { color-scheme: light dark; --passed: #2e9e5b; --cached: #4c93c9; --failed: #d9453d; --blocked: #8a8a8a;
  --not-run: #c98f14; --line: #8884 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { margin-top: 2rem } table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .2rem .6rem; border-top: 1px solid var(--line); vertical-align: top }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.name { white-space: nowrap } .lane { width: 50% }
.note { opacity: .75; white-space: pre-wrap; overflow-wrap: anywhere }
.bar { height: 1rem; margin-top: .15rem; min-width: 2px; border-radius: 2px; background: currentColor; opacity: .45 }
.critical .bar, .size .bar { opacity: 1 } .critical .name { font-weight: 700 } .size { color: var(--cached) }
.passed { color: var(--passed) } .cached { color: var(--cached) } .failed { color: var(--failed) }
.blocked { color: var(--blocked) } .not-run { color: var(--not-run) } a { color: inherit }
.scroll { overflow-x: auto } li { overflow-wrap: anywhere } code { font-size: 85% }
"""


def page(title: str, verdict: str, status: str, facts: Iterable[str | None], blocks: Iterable[str]) -> str:
    """`status` is that of a step, and gives the verdict its colour."""
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
            f"<title>{text(title)}: {verdict}</title><style>{_STYLE}</style>",
            f'<h1>{text(title)}: <span class="{status}">{verdict}</span></h1>',
            f'<p class="note">{text(" · ".join(filter(None, facts)))}</p>',
            *blocks,
            "</html>\n",
        ]
    )


def text(words: str) -> str:
    return html.escape(printable(words))


def table(heads: Sequence[str], rows: Iterable[str], title: str = "") -> str:
    """Nothing, if there are no rows."""
    numeric = ("Time", "Passed", "Failed", "Skipped", "Size")
    head = "".join(f'<th class="{"number" if each in numeric else ""}">{text(each)}' for each in heads)
    body = "\n".join(rows)
    return f'{title and f"<h2>{title}</h2>"}<div class="scroll"><table><tr>{head}\n{body}</table></div>' if body else ""
