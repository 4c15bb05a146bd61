"""How the first rank reaches whoever started the training: two files in the run's folder."""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

from protpair.evaluation.binary import Metrics
from protpair.storage import write_json

POLL_SECONDS = 0.05


@dataclass
class Ending:
    failure: str = ""
    was_stopped: bool = False


class Channel:
    def __init__(self, folder: Path) -> None:
        self.progress, self.answer = folder / "progress.jsonl", folder / "answer.json"

    def tell(self, record: Metrics) -> None:
        with self.progress.open("a") as progress:
            print(json.dumps(record), file=progress)

    def ask(self, record: Metrics) -> bool:
        """Tells, and waits to hear whether to stop."""
        question = uuid.uuid4().hex
        self.tell(record | {"question": question})
        while question not in (answer := json.loads(self.answer.read_text())):
            time.sleep(POLL_SECONDS)
        return answer[question]

    @contextmanager
    def following(self, on_epoch: Callable[[Metrics], bool | None]) -> Iterator[Ending]:
        """Passes on each epoch's record while the block runs."""
        write_json(self.answer, {})
        self.progress.write_text("")
        done, ending = Event(), Ending()

        def receive(record: Metrics) -> None:
            question = record.pop("question", None)
            ending.failure = record.get("failure", ending.failure)
            try:
                ending.was_stopped = not ending.failure and bool(on_epoch(record))
            except Exception as error:  # lest a worker wait for ever
                ending.failure = str(error)
            if question:
                write_json(self.answer, {question: ending.was_stopped or bool(ending.failure)})

        def follow() -> None:
            passed, is_last = 0, False
            while not is_last:
                is_last = done.wait(POLL_SECONDS)
                for line in self.progress.read_text().split("\n")[passed:-1]:
                    receive(json.loads(line))
                    passed += 1

        thread = Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield ending
        finally:
            done.set()
            thread.join()
