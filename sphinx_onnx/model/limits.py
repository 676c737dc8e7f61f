"""What is refused. Each limit is well above real models."""

from sphinx_onnx.diagnostics import Error, Subtype

MAX_NODES = 500_000  # with subgraphs, and function bodies once for each call
MAX_STRUCTURE_BYTES = 512 * 2**20  # a file without its weights
MAX_TEXT_BYTES = 256 * 2**20
MAX_DECOMPRESSED_BYTES = 2 * 2**30
MAX_NESTING = 30  # subgraphs and function calls
MAX_LOOP_STEPS = 50_000  # nodes worked out to count a model's rounds; past it they are unknown
MAX_BOXES = 1_500  # in one figure
MAX_VIEWS = 1_000  # of closed boxes' insides, for one figure's viewer
MAX_VIEW_BYTES = 4 * 2**20
MAX_DETAIL_BYTES = 4 * 2**20  # of the facts about its nodes
MAX_PROFILE_BYTES = 2**30
MAX_TABLE_BYTES = 32 * 2**20
MAX_SELECTOR_ROWS = 1_000  # a longer table is matched by whole names only
MAX_TREE_LINES = 1_000_000
JOB_SECONDS = 300.0  # for one figure, listing or table, layout aside


def refusal(what: str, limit: int, unit: str) -> Error:
    amount = f"{limit // 2**20:,} MiB" if unit == "bytes" else f"{limit:,} {unit}"
    return Error(Subtype.LIMIT, f"{what} is past the limit of {amount}; show a smaller model")
