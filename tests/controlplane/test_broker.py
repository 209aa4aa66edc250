from concurrent.futures import ThreadPoolExecutor
from queue import Empty

from kombu import Connection


def test_readers_that_race_a_writer_get_every_message_once_and_whole(tmp_path):
    def open_queue():
        connection = Connection(transport="controlplane.broker:Transport", transport_options={"folder": tmp_path})
        return connection.SimpleQueue("runs", no_ack=True)

    def read(queue):
        taken = []
        while not writer.done() or queue.qsize():
            try:
                taken.append(queue.get_nowait().payload["number"])
            except Empty:
                continue
        return taken

    sink, *sources = (open_queue() for _ in range(3))
    (tmp_path / "runs" / "0-left-by-a-power-cut.msg").touch()
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(lambda: [sink.put({"number": number, "padding": "x" * 50_000}) for number in range(100)])
        taken = [number for numbers in pool.map(read, sources) for number in numbers]

    assert sorted(taken) == list(range(100))
