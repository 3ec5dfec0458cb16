import depot
import pytest
from depot.prices import (
    add_tax,
    bulk_price,
    coins_for,
    format_cents,
    percent_off,
    split_bill,
    tax_rate,
)


def test_version():
    assert depot.__version__ == "1.2.0"


def test_known_rate():
    assert tax_rate("books") == 5


def test_unknown_rate():
    assert tax_rate("toys") == 10


def test_tax_on_tools():
    assert add_tax(1000, "tools") == 1200


def test_tax_rounds_down():
    assert add_tax(199, "toys") == 218


@pytest.mark.parametrize(("quantity", "total"), [(1, 250), (9, 2250), (10, 2250)])
def test_bulk(quantity, total):
    assert bulk_price(250, quantity) == total


def test_bulk_discount_rounds_down():
    assert bulk_price(99, 11) == 981


def test_format():
    assert format_cents(1205) == "12.05"


def test_format_negative():
    assert format_cents(-310) == "-3.10"


def test_even_split():
    assert split_bill(900, 3) == [300, 300, 300]


def test_uneven_split():
    assert split_bill(1001, 3) == [334, 334, 333]


def test_one_of_each_coin():
    assert coins_for(41) == [25, 10, 5, 1]


def test_several_of_a_coin(tmp_path):
    (tmp_path / "receipt").write_text(str(coins_for(72)))
    assert (tmp_path / "receipt").read_text() == "[25, 25, 10, 10, 1, 1]"


def test_a_quarter_off():
    assert percent_off(999, 25) == 749


def test_more_than_all_off():
    assert percent_off(500, 120) == 0
