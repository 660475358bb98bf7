"""A serialised PointCloud2, read in place. rclpy's deserialiser would copy its megabytes."""

from __future__ import annotations

from dataclasses import dataclass

from gng_perception.messages.cdr import Reader


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    datatype: int
    count: int


class CloudView:
    """The message's attributes, as `point_layout` takes them."""

    def __init__(self, serialised: bytes) -> None:
        reader = Reader(serialised)
        self.header = reader.header()
        self.height, self.width = reader.next('I'), reader.next('I')
        self.fields = [
            Field(reader.string(), reader.next('I'), reader.next('B'), reader.next('I'))
            for _ in range(reader.next('I'))
        ]
        self.is_bigendian = reader.next('?')
        self.point_step, self.row_step = reader.next('I'), reader.next('I')
        self.data = reader.take(reader.next('I'))
