import pytest
from hypothesis import given
from hypothesis import strategies as st

from billing.money import display_usd, exact_usd, parse_usd
from controlplane.errors import Invalid


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("50", "50.00"),
        ("$50.00", "50.00"),
        (" 50,5 ", "50.50"),
        ("1,000.50", "1000.50"),
        ("1.000,50", "1000.50"),
        ("1\u00a0000", "1000.00"),
        ("1,000,000", "1000000.00"),
        ("usd 12", "12.00"),
        ("12 $", "12.00"),
        (".5", "0.50"),
        ("0,005", "0.005"),
        ("2.125", "2.125"),
        ("0", "0.00"),
        (0.1, "0.10"),
        (1e-07, "0.0000001"),
        (100, "100.00"),
    ],
)
def test_an_amount_is_read_as_it_was_meant(typed, meant):
    assert exact_usd(parse_usd(typed)) == meant


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("1,000", "ambiguous"),
        ("$1.000", "ambiguous"),
        ("-5", "negative"),
        ("-$5", "negative"),
        (-0.5, "negative"),
        ("NaN", "must be a number"),
        (float("inf"), "must be a number"),
        ("", "must be a number"),
        ("1,00,0", "must be a number"),
        ("€5", "must be a number"),
        ("9" * 500, "at most"),
    ],
)
def test_a_doubtful_amount_is_refused_with_the_cause(typed, cause):
    with pytest.raises(Invalid, match=cause):
        parse_usd(typed)


@given(st.integers(0, 10**15))
def test_an_exact_amount_reads_back_as_itself(nano):
    assert parse_usd(exact_usd(nano)) == nano


def test_a_shown_amount_is_never_less_than_the_real_one():
    assert [display_usd(n) for n in (0, 1, 12_340_000, 4_990_000_001)] == ["$0.00", "$0.0001", "$0.0124", "$5.00"]
