"""Limits that hold for a user across repositories: calls per hour, and pauses after a reviewer fails."""

import re
import time
from datetime import UTC, datetime, timedelta

from secondsig.core.errors import CouldNotRun
from secondsig.ledger.state import BackOff, Quota
from secondsig.ledger.store import Ledger

HOUR = 3600
FIRST_PAUSE_S = 60
OPINIONS = "opinions"


def clock_time(moment: float) -> str:
    return time.strftime("%H:%M" if moment - time.time() < 12 * HOUR else "%Y-%m-%d %H:%M", time.localtime(moment))


def calls_this_hour(user: Ledger, budget: str = "") -> list[float]:
    now = time.time()
    return [moment for moment in (user.get(Quota, "", budget) or Quota(())).calls if now - HOUR < moment <= now]


def spend(user: Ledger, cap: int, budget: str) -> None:
    """Opinions have a `budget` of their own, so that they never use up the deciding review's."""
    with user.transaction():
        calls = calls_this_hour(user, budget)
        if len(calls) >= cap:
            raise CouldNotRun(
                f"the cap of {cap} model calls an hour is reached; it lifts at {clock_time(calls[-cap] + HOUR)}"
            )
        user.put(Quota((*calls, time.time())), "", budget)


def spend_in_run(ledger: Ledger, worktree: str, cap: int) -> None:
    """A run has a budget of its own, which no hour renews."""
    with ledger.transaction():
        calls = (ledger.get(Quota, worktree) or Quota(())).calls
        if len(calls) >= cap:
            raise CouldNotRun(f"the budget is spent (calls = {cap:g}); add --calls")
        ledger.put(Quota((*calls, time.time())), worktree)


def resting(user: Ledger, reviewer: str) -> str | None:
    """The cause, while a reviewer is left alone. Setting the clock back ends that, and does not prolong it."""
    pause = user.get(BackOff, "", reviewer)
    return pause.cause if pause and pause.since <= time.time() < pause.until else None


def back_off(user: Ledger, reviewer: str, cause: str, resets: str) -> None:
    earlier = user.get(BackOff, "", reviewer)
    failures = earlier.failures + 1 if earlier else 1
    until = reset_moment(resets, datetime.now().astimezone()) or time.time() + min(
        FIRST_PAUSE_S * 2 ** (failures - 1), HOUR
    )
    user.put(BackOff(cause, until, failures, time.time()), "", reviewer)


def recovered(user: Ledger, reviewer: str) -> None:
    user.drop(BackOff, "", reviewer)


def reset_moment(text: str, now: datetime) -> float | None:
    """Reads "11:07 AM", "Jan 5th, 2027 9:07 AM" and "11:12am (UTC)". A time with no zone is local."""
    now = now.astimezone(UTC) if "(UTC)" in text else now
    plain = re.sub(r"(?<=\d)(st|nd|rd|th)\b|\(.*\)|\s", "", text).upper()
    for layout in ("%b%d,%Y%I:%M%p", "%I:%M%p", "%I%p"):
        try:
            stated = datetime.strptime(re.sub(r"(?<=,\d{4})", " ", plain), layout.replace("%Y", "%Y "))
        except ValueError:
            continue
        if "%Y" in layout:
            return stated.replace(tzinfo=now.tzinfo).timestamp()
        # The stated minute may be this one, whose start is already past.
        moment = now.replace(hour=stated.hour, minute=stated.minute, second=59, microsecond=0)
        return (moment if moment > now else moment + timedelta(days=1)).timestamp()
    return None
