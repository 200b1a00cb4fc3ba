import weakref

import harness_lab as hl


class Client:
    def __init__(self):
        self.cycle = self


def test_the_garbage_of_a_harness_does_not_pile_up_over_cases():
    alive, counts = weakref.WeakSet(), []

    @hl.layer("tool")
    def connect(n):
        alive.add(Client())
        counts.append(len(alive))
        return n + 1

    hl.Bench(connect, cases=lambda seed: seed + 1).sweep(seeds=200, modes="contract")
    assert max(counts) < len(counts) / 3
