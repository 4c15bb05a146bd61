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
    work: Callable[[Item], Result], items: Sequence[Item], cpus: int = 1, gpus: int = 0
) -> Iterator[Result]:
    """`work` on each item as a task of its own. Results come in order, as they are finished.

    With `gpus`, up to that many actors with a GPU each do the work: a task's process would end with
    it, and take along the model that it loaded.
    """
    stored = ray.put((work, items))

    def run(row: dict[str, Any]) -> dict[str, bytes]:
        function, inputs = ray.get(stored)
        try:
            result: Result | ProtpairError = function(inputs[row["id"]])
        except ProtpairError as error:  # the user's to mend, so not a failure of the task
            result = error
        return {"result": pickle.dumps(result)}

    class Actor:
        __call__ = staticmethod(run)

    dataset = ray.data.range(len(items), override_num_blocks=len(items))
    if gpus:
        pool = ray.data.ActorPoolStrategy(min_size=1, max_size=min(gpus, len(items)))
        dataset = dataset.map(Actor, compute=pool, num_gpus=1)
    else:
        dataset = dataset.map(run, num_cpus=cpus)
    dataset.context.execution_options.preserve_order = True
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        for packed in batch["result"].to_pylist():
            result = pickle.loads(packed)
            if isinstance(result, ProtpairError):
                raise result
            yield result
