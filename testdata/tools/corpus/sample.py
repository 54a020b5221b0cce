#!/usr/bin/env python3
"""Writes OUT, as in testdata/sample: a small log directory from a real broker that stopped cleanly, then damaged.

orders-0 gets 4 KiB of zeros in its second segment and one flipped bit in its third.
orders-1 gets a wrong .index for its second segment. payments-0, with transactions, stays whole.
Needs what ../kafka needs, and the Python package confluent-kafka.
"""
import argparse
import json
import shutil
import struct
import tempfile
from pathlib import Path

from rig import NEWEST, WORDS, Producer, Record, Rig, wait

BATCHES, RECORDS_PER_BATCH, SEGMENT_BYTES = 150, 10, 32000


def record(rig: Rig, key: str, **value: object) -> Record:
    return key.encode(), json.dumps(value, separators=(",", ":")).encode(), rig.tick(), []


def write_orders(rig: Rig) -> None:
    topic = rig.topic("orders", partitions=2, segment=None, internal_segment_bytes=SEGMENT_BYTES)
    producer, rand = Producer(rig), rig.random
    for batch in range(2 * BATCHES):
        first = 10000 + batch * RECORDS_PER_BATCH
        orders = [record(rig, f"user-{rand.randrange(1000)}", order=number, item=rand.choice(WORDS), count=rand.randint(1, 9), cents=rand.randrange(100, 9999))
                  for number in range(first, first + RECORDS_PER_BATCH)]
        producer.send(topic, orders, batch % 2)


def write_payments(rig: Rig) -> None:
    """Every fourth transaction is aborted."""
    topic, producer = rig.topic("payments", segment=None), Producer(rig, transactional_id="checkout")
    for number in range(1, 21):
        producer.do("begin")
        orders = range(10000 + 3 * number, 10003 + 3 * number)
        last = producer.send(topic, [record(rig, f"order-{order}", order=order, cents=rig.random.randrange(100, 9999)) for order in orders])
        producer.do("commit" if number % 4 else "abort")
    log = rig.first.data / f"{topic}-0" / f"{0:020}.log"
    wait("the last marker", lambda: struct.pack(">q", last + 1) in log.read_bytes()[-100:])


def zero_a_block(log: Path) -> None:
    data = bytearray(log.read_bytes())
    start = len(data) // 2 // 4096 * 4096
    data[start:start + 4096] = bytes(4096)
    log.write_bytes(data)


def flip_a_bit(log: Path) -> None:
    """Changes a digit of an amount."""
    data, label = bytearray(log.read_bytes()), b'"cents":'
    data[data.index(label, len(data) // 2) + len(label) + 1] ^= 1
    log.write_bytes(data)


def misplace_an_entry(index: Path) -> None:
    """Gives the third entry the position of the fourth, so that a fetch through it skips records."""
    data = bytearray(index.read_bytes())
    data[20:24] = data[28:32]
    index.write_bytes(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="must not exist")
    parser.add_argument("--port", type=int, default=20000, help="the first of two ports on 127.0.0.1")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rig = Rig("sample", 1, Path(scratch), args.port)
        broker = rig.broker(NEWEST, metadata_log_dir=rig.home / "metadata")  # its indexes stay at 10 MB each
        try:
            broker.start()
            write_orders(rig)
            write_payments(rig)
        finally:
            rig.disconnect()
            broker.stop()
        shutil.copytree(broker.data, args.out)
    logs = sorted((args.out / "orders-0").glob("*.log"))
    zero_a_block(logs[1])
    flip_a_bit(logs[2])
    misplace_an_entry(sorted((args.out / "orders-1").glob("*.index"))[1])


if __name__ == "__main__":
    main()
