"""The short table that ends a run."""

from rich.box import SIMPLE_HEAD
from rich.table import Table

from mammostyle.evaluation.scorecard import Scorecard


def summary_table(scorecard: Scorecard) -> Table:
    settings = scorecard.settings
    table = Table(
        "score",
        *scorecard.arms,
        title="PHANTOM RESULTS" if settings["phantom"] else None,
        caption=f"{settings['source']['patches']} patches of "
        f"{settings['source']['people']} {settings['split']} people",
        box=SIMPLE_HEAD,
    )
    for name in scorecard.arms["translated"]:
        values = [arm[name].value for arm in scorecard.arms.values()]
        table.add_row(name, *("-" if value is None else f"{value:.4g}" for value in values))
    return table
