"""The examples of the manual."""

import re
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
_STEP = re.compile(r"^```python\n((?s:.*?))^```|^    ((?:mammostyle|python) .+)", re.MULTILINE)


def examples(page):
    """The Python blocks of a page in docs/."""
    return [code for code, _ in steps(f"docs/{page}") if code]


def steps(page, until="\0"):
    """A page's Python blocks and commands in their order, as `(code, "")` or `("", command)`."""
    text = (REPOSITORY / page).read_text(encoding="utf-8").partition(until)[0]
    return _STEP.findall(text.replace("\\\n", ""))
