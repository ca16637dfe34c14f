"""Whether a model's reply can be passed on."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from learnscape.agents._base.errors import InputError
from learnscape.agents.tasks.language_models.calls import Reply

__all__ = [
    "FailedReply",
    "FailedReplyWarning",
    "ReplyParser",
    "compute_choice_key",
    "format_failures",
    "get_transmitted_text",
    "warn_of_failures",
]

#: The protocol's reason for a complete reply, and those that some servers give in its place.
_COMPLETE_REASONS = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")
_REFUSED_REASONS = ("content_filter", "refusal")
#: Some models write their reasoning, and then this tag, before their reply.
_REASONING_END_TAG = "</think>"


class FailedReplyWarning(UserWarning):
    """Some replies were not passed on."""


@dataclass(frozen=True)
class FailedReply:
    """The hypothesis of a learner whose reply is not passed on.

    Attributes:
        reason: "refused", "truncated", "empty" or "not a choice".
        reply: What the model wrote.
        received_text: The text of the learner's first teacher, which the next learner receives instead.
    """

    reason: str
    reply: str
    received_text: str


def get_transmitted_text(hypothesis: str | FailedReply) -> str:
    """Return the text that a learner with `hypothesis` passes on."""
    return hypothesis.received_text if isinstance(hypothesis, FailedReply) else hypothesis


def compute_choice_key(text: str) -> str:
    """Return `text` without its letter case, and without outer spaces, quotation marks and final punctuation."""
    return unicodedata.normalize("NFC", text).casefold().lstrip(" *\"'“‘«").rstrip(" *\"'”’».!。") or text


class ReplyParser:
    """Converts replies to hypotheses. `choices` and `refusal_pattern` are as in `LanguageModelTask`."""

    def __init__(self, choices: Sequence[str], refusal_pattern: str) -> None:
        self._choices_by_key = {compute_choice_key(choice): choice for choice in choices}
        self.refusal_pattern = refusal_pattern
        try:
            self._refusal_regex = re.compile(refusal_pattern) if refusal_pattern else None
        except (re.error, TypeError) as error:
            raise InputError(
                f"refusal_pattern is not a regular expression: {error}.", parameter="refusal_pattern"
            ) from None

    def parse_reply(self, reply: Reply, received_text: str) -> str | FailedReply:
        """Return the text of `reply`, or the choice that it names, or else a failure that passes on `received_text`."""
        text = reply.text.rpartition(_REASONING_END_TAG)[2].strip()
        if reply.finish_reason in _REFUSED_REASONS or (self._refusal_regex and self._refusal_regex.search(text)):
            reason = "refused"
        elif reply.finish_reason not in _COMPLETE_REASONS:
            reason = "truncated"
        elif not text:
            reason = "empty"
        elif not self._choices_by_key:
            return text
        elif (key := compute_choice_key(text)) in self._choices_by_key:
            return self._choices_by_key[key]
        else:
            reason = "not a choice"
        return FailedReply(reason, reply.text, received_text)


def format_failures(reasons: Iterable[str]) -> str:
    """Count the `reasons` of failed replies.

    >>> format_failures(["empty", "refused", "empty"])
    '2 empty, 1 refused'
    """
    return ", ".join(f"{count:,} {reason}" for reason, count in Counter(reasons).most_common())


def warn_of_failures(hypotheses: Sequence[str | FailedReply]) -> None:
    """Warn if any of `hypotheses` is a failed reply."""
    if reasons := [hypothesis.reason for hypothesis in hypotheses if isinstance(hypothesis, FailedReply)]:
        warnings.warn(
            f"{len(reasons):,} of {len(hypotheses):,} replies were not passed on: {format_failures(reasons)}. "
            "Their learners pass on the text that they received, and have no state in history().",
            FailedReplyWarning,
            stacklevel=2,
        )
