import threading

from edge_intox.events import Health
from edge_intox.outputs.queue import SIZE
from edge_intox.outputs.stream import Stream
from tests.support import eventually


def stalled(publisher):
    lines, reading = [], threading.Event()
    worker = publisher.add("reader", Stream(lambda line: (reading.wait(), lines.append(line))))
    return worker, reading, lines


def test_a_full_queue_drops_losses_of_audio_before_states_and_states_before_alarms(
    publisher, publish
):
    worker, reading, _ = stalled(publisher)
    publish("unknown")
    alarm, suspect = publish("alarm"), publish("suspect")
    for _ in range(SIZE):
        publish(Health(1.0, "audio_lost", ""))
    assert {alarm, suspect} < {each.sequence for each in worker.queue.waiting()}
    *_, last = [publish("baseline") for _ in range(SIZE)]
    waiting = [each.sequence for each in worker.queue.waiting()]
    assert waiting == [alarm, *range(last - SIZE + 2, last + 1)]
    reading.set()


def test_a_queue_that_is_full_of_alarms_says_what_it_lost(publisher, publish):
    worker, reading, _ = stalled(publisher)
    for _ in range(SIZE + 5):
        publish("alarm")
    reading.set()
    eventually(lambda: not worker.queue.waiting())
    assert "5 alarms have not been delivered" in worker.fault
