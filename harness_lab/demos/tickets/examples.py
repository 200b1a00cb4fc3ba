"""Invented tickets, model-labelled with the team and priority that the guidance calls for."""

from typing import NamedTuple


class Example(NamedTuple):
    team: str
    priority: str
    text: str


# Requests of a known kind, which the default table gives to the rules.
FIXED = [
    Example(*example)
    for example in (
        ("billing", "normal", "Please send a copy of last month's invoice for our records."),
        ("billing", "normal", "We'd like a refund for the unused week of March, when convenient."),
        ("billing", "normal", "The address on our invoice is old. Can you correct it next time?"),
        ("billing", "high", "We are being charged every hour and the card is near its limit."),
        ("billing", "high", "Each payment from our customers fails. We're losing sales right now."),
        ("technical", "normal", "The help page shows a small error in one chart's label."),
        ("technical", "normal", "The app crashes if I rotate the tablet, but it starts again."),
        ("technical", "high", "The service is down & all our orders have stopped."),
        ("technical", "high", "Total outage since 09:00, and the warehouse can't ship anything."),
        ("account", "normal", "How do I change my password? There's no hurry."),
        ("account", "normal", "Could the login page remember my language?"),
        ("account", "high", "Nobody at the company can log in, so no work is being done."),
        ("account", "high", "Our only admin is locked out and we cannot run today's payroll."),
    )
]

# Requests that it gives to the planner.
OPEN_ENDED = [
    Example(*example)
    for example in (
        ("general", "normal", "Do you have a guide for teams that are moving from paper forms?"),
        ("general", "normal", "We'd love to feature your product in our R&D newsletter."),
        ("general", "normal", "Is this thing any good?"),
        ("general", "normal", "Where will your spring workshop be held this year?"),
        ("billing", "normal", "What would it cost to move from the monthly to the yearly plan?"),
        ("billing", "high", "Money is leaving our bank to you right now, again and again."),
        ("technical", "normal", "Reports feel a little slow on Mondays. Any advice on that?"),
        ("technical", "high", "Our records vanish as we type them. We're losing data right now."),
        ("technical", "high", "The tills stopped syncing, and the shop has had to close."),
        ("account", "normal", "A colleague joins next month. What's the best way to add a seat?"),
        ("account", "high", "A former contractor still has access and is deleting our files."),
    )
]
