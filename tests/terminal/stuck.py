"""Harnesses that never end once their tool returns nothing."""

import threading
import time
from contextlib import suppress

import harness_lab as hl


@hl.layer("tool")
def status(job):
    return "done"


def wait(job):
    while (state := status(job)) is None:
        time.sleep(60)
    return state


def wait_through_anything(job):
    while status(job) is None:
        with suppress(BaseException):
            time.sleep(60)


def wait_for_a_thread(job):
    if status(job) is None:
        thread = threading.Thread(target=time.sleep, args=[600], daemon=False)
        thread.start()
        thread.join()


waiting, deaf, threaded = (
    hl.Bench(entry, cases=[1]) for entry in (wait, wait_through_anything, wait_for_a_thread)
)
slow = hl.Bench(lambda job: time.sleep(60), cases=[1])
