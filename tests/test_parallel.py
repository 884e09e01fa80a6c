"""The ordered map, which threads, worker processes and `add` all take their results through."""

import threading
from concurrent.futures import Future

import pytest

from samesong._util.parallel import in_order, in_threads


def finished():
    future = Future()
    future.set_result(None)
    return future


def test_a_batch_ends_before_work_that_is_not_done():
    slow = Future()
    works = [finished(), None, finished(), slow, None, None, None, None]
    batches = in_order(enumerate(works), ahead=9, batch=4)
    assert next(batches) == [0, 1, 2]
    slow.set_result(None)
    assert list(batches) == [[3, 4, 5, 6], [7]]


@pytest.mark.parametrize(("work", "drawn"), [(finished(), 4), (None, 10)])
def test_few_entries_are_drawn_before_their_turn(work, drawn):
    numbers = iter(range(100))
    assert next(in_order(((number, work) for number in numbers), ahead=3, held=10)) == [0]
    assert next(numbers) == drawn


def test_results_and_errors_come_in_order_however_the_threads_finish():
    last_begun = threading.Event()

    def invert(number):
        if number == 2:
            assert last_begun.wait(60)
        elif number == 4:
            last_begun.set()
        return 1 / number

    results = in_threads(invert, [2, 1, 0, 4], 2)
    assert [next(results), next(results)] == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)
