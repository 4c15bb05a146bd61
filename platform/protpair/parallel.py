"""Maps a plain function over Ray Data."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray
import ray.data

from protpair.errors import ProtpairError

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_cluster(
    work: Callable[[Item], Result], items: Sequence[Item], cpus: int = 1
) -> Iterator[Result]:
    """`work` on each item as a task of its own. Results come in order, as they are finished."""
    stored = ray.put((work, items))

    def run(row: dict[str, Any]) -> dict[str, bytes]:
        function, inputs = ray.get(stored)
        try:
            result: Result | ProtpairError = function(inputs[row["id"]])
        except ProtpairError as error:  # the user's to mend, so not a failure of the task
            result = error
        return {"result": pickle.dumps(result)}

    dataset = ray.data.range(len(items), override_num_blocks=len(items)).map(run, num_cpus=cpus)
    dataset.context.execution_options.preserve_order = True
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        for packed in batch["result"].to_pylist():
            result = pickle.loads(packed)
            if isinstance(result, ProtpairError):
                raise result
            yield result
