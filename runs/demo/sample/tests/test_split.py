import unittest

from tally.split import split_evenly


class SplitEvenlyTest(unittest.TestCase):
    def test_an_even_total_gives_equal_shares(self):
        assert split_evenly(9000, 3) == [3000, 3000, 3000]

    def test_nobody_pays_over_a_cent_more_than_anyone_else(self):
        shares = split_evenly(1004, 5)
        assert max(shares) - min(shares) <= 1, shares
