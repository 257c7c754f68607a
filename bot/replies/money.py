"""A cost in words."""

from agent.store.usage import Spent

_DOLLAR = 10**9


def in_dollars(spent: Spent) -> float:
    return spent.cost / _DOLLAR


def has_no_price(spent: Spent) -> bool:
    return spent.unpriced > 0 and spent.unpriced == spent.tokens


def dollars(spent: Spent) -> str:
    """What has a known price. A small cost never reads as nothing."""
    amount = in_dollars(spent)
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def cost_line(spent: Spent) -> str:
    if has_no_price(spent):
        line = "Cost: unknown, since I know no price for these tokens"
    else:
        line = f"Cost: {dollars(spent)} at list prices"
        if spent.unpriced:
            line += f", without {spent.unpriced:,} tokens that have no known price"
    return line + (f". {spent.estimated:,} of the tokens are my estimate" if spent.estimated else "")
