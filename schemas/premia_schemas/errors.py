"""Failures a user can act on. Each message says what is wrong, where, and what to do."""

from collections.abc import Mapping
from typing import Self


class PremiaError(Exception):
    """Shown to the user as one message, without a traceback."""


class InputError(PremiaError):
    """An input file cannot be used as it stands."""


class EntryError(InputError):
    """An input file that a change to its [[inputs]] entry may mend.

    A table that is read without a study has no entry. Its reader swaps the `advice` on each setting for its own.
    """

    def __init__(self, problem: str, advice: str = "", setting: str | None = None) -> None:
        super().__init__(f"{problem} {advice}" if advice else problem)
        self.problem, self.setting = problem, setting
        self.advice = {setting: advice} if setting else {}

    @classmethod
    def advising(cls, problem: str, advice: Mapping[str, str]) -> Self:
        """With advice on several settings. `setting` is the first."""
        error = cls(problem, " ".join(advice.values()), next(iter(advice)))
        error.advice = dict(advice)
        return error


class SettingsError(PremiaError):
    """A setting or argument is unknown or out of range."""


class LeakError(PremiaError):
    """A feature knows about the month it is meant to forecast."""


class FitError(PremiaError):
    """A model could not be fitted."""


class StoreError(PremiaError):
    """The study's store cannot be read or written."""


class OutOfDateWarning(UserWarning):
    """A table comes from the last good run, because the study has changed since."""


class PartialResultsWarning(UserWarning):
    """A table lacks some of the study's models or test years, which have not been run."""
