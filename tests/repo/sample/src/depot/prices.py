"""Prices, in whole cents."""

import json
from importlib.resources import files


def tax_rate(category):
    """The category's tax in percent, from rates.json. An unknown category pays 10."""
    rates = json.loads(files("depot").joinpath("rates.json").read_text())
    return rates.get(category, 10)


def add_tax(cents, category):
    """The price with its category's tax, rounded down."""
    return cents + cents * tax_rate(category) // 100


def bulk_price(cents, quantity):
    """The price of several. Ten or more cost a tenth less, and the discount is rounded down."""
    total = cents * quantity
    if quantity >= 10:
        total -= total // 10
    return total


def format_cents(cents):
    """Text such as "12.05", with a minus sign first if the amount is negative."""
    whole, rest = divmod(abs(cents), 100)
    sign = "-" if cents < 0 else ""
    return f"{sign}{whole}.{rest:02d}"


def split_bill(cents, people):
    """Shares that add up to the bill and differ by at most a cent, the larger ones first."""
    share, extra = divmod(cents, people)
    shares = []
    for person in range(people):
        if person < extra:
            shares.append(share + 1)
        else:
            shares.append(share)
    return shares


def coins_for(cents):
    """The fewest coins of 25, 10, 5 and 1 cents that make the amount, the largest first."""
    coins = []
    for coin in (25, 10, 5, 1):
        count, cents = divmod(cents, coin)
        coins.extend([coin] * count)
    return coins


def percent_off(cents, percent):
    """The price less this percentage, rounded down, and never below zero."""
    return max(cents * (100 - percent) // 100, 0)
