from collections import Counter
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from earbench.listening.listener import Listener
from earbench.listening.orders import order_for, share_for


@given(st.integers(2, 9), st.integers(0, 100))
def test_a_full_square_balances_position_and_predecessor(count, seed):
    rows = count * (1 + count % 2)
    orders = [order_for(Listener("x", place), count, "williams", seed) for place in range(1, rows + 1)]
    positions = Counter(entry for order in orders for entry in enumerate(order))
    neighbours = Counter(pair for order in orders for pair in pairwise(order))
    assert (len(positions), set(positions.values())) == (count**2, {rows // count})
    assert (len(neighbours), set(neighbours.values())) == (count * (count - 1), {rows // count})


def test_a_random_order_belongs_to_the_place_not_the_name():
    first, replacement, other = (
        order_for(Listener(*who), 8, "random", 1) for who in [("a", 1), ("b", 1), ("a", 2)]
    )
    assert first == replacement != other


@given(st.integers(1, 12), st.integers(1, 6), st.data())
def test_shares_go_through_all_sounds_in_turn(item_count, condition_count, data):
    total = item_count * condition_count
    count, votes = data.draw(st.integers(1, total)), Counter()
    for place in range(1, 20):
        share = share_for(Listener("", place), count, item_count, condition_count, 1)
        votes.update(share)
        assert len(set(share)) == count and len({item for item, _ in share}) == min(count, item_count)
        assert max(votes.values()) - (min(votes.values()) if len(votes) == total else 0) <= 1
        if count % condition_count == 0:
            assert set(Counter(condition for _, condition in share).values()) == {count // condition_count}
