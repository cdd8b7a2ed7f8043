"""Writes files/events.tfrecords: one event, as TensorBoard's own writer encodes it."""

from pathlib import Path

from tensorboard.compat.proto import event_pb2, summary_pb2
from tensorboard.summary.writer.record_writer import RecordWriter


def main() -> None:
    point = summary_pb2.Summary.Value(tag="loss", simple_value=0.5)
    event = event_pb2.Event(wall_time=1, step=300, summary=summary_pb2.Summary(value=[point]))
    with (Path(__file__).with_name("files") / "events.tfrecords").open("wb") as file:
        RecordWriter(file).write(event.SerializeToString())


if __name__ == "__main__":
    main()
