"""The table of commands: what may be asked of a model."""

from typing import NamedTuple


class Command(NamedTuple):
    job: str  # the module of `jobs` whose `make` does it
    purpose: str = ""  # users can give it only if it has one
    views: tuple[str, ...] = ("",)  # the default first; "" if there is no choice
    figures: tuple[str, ...] = ()  # the views that are drawn
    models: int = 1
    has_data: bool = False  # in views that are not drawn, too


_DIFF_FIGURES = "side-by-side", "merged"
TABLE = {
    "dot": Command("figures", "draw a model", figures=("",)),
    "text": Command("listings", "list a model", ("graph", "io", "matrix", "onnx")),
    "tree": Command(
        "forests", "list or draw a model's decision trees", ("text", "figure"), ("figure",)
    ),
    "diff": Command(
        "comparisons",
        "compare two models",
        (*_DIFF_FIGURES, "text", "summary"),
        _DIFF_FIGURES,
        2,
        True,
    ),
    "summary": Command("cards", "count a model's parameters and work", has_data=True),
    "table": Command("rows", has_data=True),  # a job for each of its models
    "links": Command("links"),  # the nodes that each link to a figure means
    "review": Command("comparisons", figures=_DIFF_FIGURES, models=2),  # a diff, told for a report
}
COMMANDS = tuple(name for name, command in TABLE.items() if command.purpose)


def draws(command: str, view: str) -> bool:
    return view in TABLE[command].figures
