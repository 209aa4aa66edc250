from decimal import Decimal

import genai_prices
import pytest

from billing.prices import NoPrice, Usage, price_of


@pytest.mark.parametrize("model", ["claude-sonnet-5-5", "claude-haiku-5-5", "claude-sonnet-4-5", "claude-opus-4-6"])
@pytest.mark.parametrize("fresh", [1000, 99_000, 199_500, 199_501, 400_000])
def test_a_call_costs_what_genai_prices_says(model, fresh):
    usage = Usage(input=fresh, output=700, cache_read=300, cache_write=200)
    theirs = genai_prices.Usage(
        input_tokens=usage.prompt_tokens, output_tokens=700, cache_read_tokens=300, cache_write_tokens=200
    )
    expected = genai_prices.calc_price(theirs, model, provider_id="anthropic").total_price

    assert price_of(model).rates(usage.prompt_tokens).cost_nano(usage) == expected * 10**9


def test_an_unknown_model_names_where_to_add_its_price():
    with pytest.raises(NoPrice, match=r"prices\.toml"):
        price_of("claude-unheard-of")


def test_the_operator_can_price_a_model(data_dir):
    (data_dir / "prices.toml").write_bytes(b'\xef\xbb\xbf["local-7b"]\r\ninput = 0.3\r\noutput = 2\r\n')

    rates = price_of("local-7b").rates(10)

    assert (rates.input, rates.output, rates.cache_write) == (Decimal("0.3"), 2, Decimal("0.375"))


@pytest.mark.parametrize(
    ("text", "cause"), [("[m]\ninput = 1", "m output"), ("[m]\ninput=-1", "m input"), ("[m", "read")]
)
def test_a_broken_price_is_named(data_dir, text, cause):
    (data_dir / "prices.toml").write_text(text)

    with pytest.raises(NoPrice, match=cause):
        price_of("m")
