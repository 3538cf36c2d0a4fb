"""The order of conditions for each place, and its share of a large set."""

import math
from typing import Literal

from earbench.listening.listener import Listener
from earbench.stimuli.seeds import generator_for

OrderRule = Literal["williams", "random"]


def williams_rows(count: int) -> list[list[int]]:
    """Orders in which each entry is equally often at each position, and follows each other equally often.

    An even count needs `count` rows, an odd one twice as many (Williams 1949).
    """
    first = [(step + 1) // 2 if step % 2 else (count - step // 2) % count for step in range(count)]
    rows = [[(entry + shift) % count for entry in first] for shift in range(count)]
    return rows + [row[::-1] for row in rows] if count % 2 and count > 1 else rows


def order_for(listener: Listener, count: int, rule: OrderRule, *seed: str | int) -> list[int]:
    """Return an order of `range(count)`. Under `williams`, the places of a group go through the rows in turn."""
    if rule == "random":
        return generator_for(*seed, "order", listener.seat).permutation(count).tolist()
    rows, labels = williams_rows(count), generator_for(*seed, "labels").permutation(count)
    return labels[rows[(listener.place - 1) % len(rows)]].tolist()


def share_for(
    listener: Listener, count: int, item_count: int, condition_count: int, *seed: str | int
) -> list[tuple[int, int]]:
    """Return `count` different pairs of an item's and a condition's index.

    The places of a group go through all pairs in turn, so that none is given again before all have been. Each
    place gets the conditions equally often if `count` allows that, and no item twice while others are left.
    """
    total, diagonal = item_count * condition_count, math.lcm(item_count, condition_count)
    # Only where a place begins with a new round can the items be shuffled anew without giving it a pair twice.
    epoch, first = divmod((listener.place - 1) * count, math.lcm(total, count))
    random = generator_for(*seed, "share", listener.group, epoch)
    items, conditions = random.permutation(item_count).tolist(), random.permutation(condition_count).tolist()
    turns = ((first + step) % total for step in range(count))
    return [
        (items[turn % item_count], conditions[(turn + turn // diagonal) % condition_count]) for turn in turns
    ]
