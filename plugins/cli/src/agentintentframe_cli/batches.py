"""What `aif batch` is made of, for a plugin that does the jobs elsewhere.

`--queue` calls `agentintentframe_workers.queue_engine(batch, concurrency)` for an `Engine`.
Reading, retrying, the output, the progress and the summary stay here.
"""

from ._batches.batch import Batch, Engine
from ._batches.items import BadRow, Item, read_items
from ._batches.output import Output
from ._batches.rows import row_of
from ._batches.tally import Tally
from ._batches.template import ItemJob, Template

__all__ = [
    "BadRow",
    "Batch",
    "Engine",
    "Item",
    "ItemJob",
    "Output",
    "Tally",
    "Template",
    "read_items",
    "row_of",
]
