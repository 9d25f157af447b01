"""Turns the times of day in a log into dates and times, from earlier lines alone. It knows no zones."""

from datetime import date, datetime, timedelta

UNDATED = date(1970, 1, 1)
"""The first day of a log that names none."""

_HALF_DAY = timedelta(hours=12)
_DAY = timedelta(days=1)
_AFTERNOON = timedelta(hours=13)
_SLIP = timedelta(hours=1)  # a clock that was put right, or the end of summer time


def midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day)


class LogClock:
    def __init__(self, day: date = UNDATED) -> None:
        self.now = self._origin = midnight(day)
        self.day = day
        self._started = False
        self._counts_to_24 = False

    def turn_to(self, day: date) -> None:
        """The log has named its date."""
        if day != self.day:
            self.day, self._origin = day, midnight(day)
            if not self._started or self.now - self._origin >= _DAY:
                self.now = self._origin

    def set(self, moment: datetime) -> None:
        """The log has given a whole date and time."""
        self.turn_to(moment.date())
        self.now, self._started = moment, True

    def tick(self, time: timedelta, *, whole_day: bool = False) -> datetime:
        """`time` is what the line shows. Until one shows 13:00 or later, the clock may be a 12-hour one."""
        self._counts_to_24 |= whole_day or time >= _AFTERNOON
        self._started = True
        while self.now - self._origin > time + _SLIP:
            self._origin += _DAY if self._counts_to_24 else _HALF_DAY
        self.now = max(self.now, self._origin + time)
        return self.now
