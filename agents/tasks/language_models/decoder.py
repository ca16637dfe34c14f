"""Sampling and scoring with a causal language model of transformers.

`generate` has one random stream for a batch, and computes every row until the longest ends. Here each request has its
own seed, and leaves the batch when it ends. Rows start at the same position and advance together: one whose prompt is
short samples its reply while another still reads its prompt. So no row is padded, and a common prefix is read once.
"""

import copy
import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from learnscape.agents._base.errors import InputError
from learnscape.agents.tasks.language_models.calls import Reply, Request, import_dependency

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["Decoder"]


class _Row(NamedTuple):
    """A request in a batch. `token_ids` has its prompt, and then its reply so far."""

    request_index: int
    request: Request
    token_ids: list[int]
    prompt_length: int
    rng: np.random.Generator


class Decoder:
    """The model in the directory `name`, or with that name and `revision` on the hub, run on `device`.

    None of the code that comes with a model is run.
    """

    def __init__(self, name: str, revision: str | None, device: str) -> None:
        self._torch = torch = import_dependency("torch")
        transformers = import_dependency("transformers")
        options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
        try:
            # With 16 bits a CPU is slower, and the rounding of a row depends visibly on its batch.
            dtype = torch.float32 if device == "cpu" else "auto"
            model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **options)
            self._model = model.requires_grad_(False).to(device)
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, **options)
        except (OSError, ValueError, RuntimeError, AssertionError) as error:  # torch asserts that it has a device
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f'Cannot load "{name}" as a causal language model: {reason}', parameter="model") from None
        end_ids = np.hstack([model.generation_config.eos_token_id, self._tokenizer.eos_token_id]).tolist()
        self._end_ids = set(end_ids) - {None}
        self._context_length = getattr(model.config.get_text_config(), "max_position_embeddings", np.inf)

    def sample_replies(self, requests: Sequence[Request], cancellation: Event) -> Iterator[tuple[int, Reply]]:
        """Yield the index and the reply of each of `requests` as it ends, until `cancellation` is set."""
        rows = []
        for index, request in enumerate(requests):
            prompt_ids = self._encode_prompt(request)
            if len(prompt_ids) < self._context_length:
                rows.append(_Row(index, request, prompt_ids, len(prompt_ids), np.random.default_rng(request.seed)))
            else:
                yield index, Reply("", "length")
        cache = None
        position = _count_common_tokens([row.token_ids[:-1] for row in rows])
        if position:
            _, cache = self._run_model([rows[0].token_ids[:position]], None)
            self._select_rows(cache, [0] * len(rows))

        while rows and not cancellation.is_set():
            end = min(len(row.token_ids) for row in rows)
            logits, cache = self._run_model([row.token_ids[position:end] for row in rows], cache)
            position = end
            active_indices = []
            for row_index, row in enumerate(rows):
                if len(row.token_ids) == end and (reply := self._extend_row(row, logits[row_index, -1])):
                    yield row.request_index, reply
                else:
                    active_indices.append(row_index)
            if 0 < len(active_indices) < len(rows):
                self._select_rows(cache, active_indices)
            rows = [rows[row_index] for row_index in active_indices]

    def _extend_row(self, row: _Row, logits: "Tensor") -> Reply | None:
        """Append a token that is sampled from `logits`, and return the reply if it has ended."""
        row.token_ids.append(_sample_token(logits, row.request.temperature, row.rng))
        reply_ids = row.token_ids[row.prompt_length :]
        if reply_ids[-1] in self._end_ids:
            return Reply(self._decode_tokens(reply_ids[:-1]))
        if len(reply_ids) == row.request.max_tokens or len(row.token_ids) == self._context_length:
            return Reply(self._decode_tokens(reply_ids), "length")
        return None

    def score_choices(self, request: Request, batch_size: int) -> list[float]:
        """Return the log probability that the reply starts with each choice, and then ends or has punctuation.

        A choice counts as it is written, and also with an initial capital.
        """
        prompt_ids = self._encode_prompt(request)
        prompt_logits, prompt_cache = self._run_model([prompt_ids], None)
        separator = "" if self._tokenizer.chat_template else " "
        spellings = [
            (choice_index, self._tokenizer.encode(separator + spelling, add_special_tokens=False))
            for choice_index, choice in enumerate(request.choices)
            for spelling in dict.fromkeys([choice, choice[0].upper() + choice[1:]])
        ]
        scores = np.full(len(request.choices), -np.inf)
        for start in range(0, len(spellings), batch_size):
            batch = spellings[start : start + batch_size]
            width = max(len(token_ids) for _, token_ids in batch)
            cache = copy.deepcopy(prompt_cache)
            self._select_rows(cache, [0] * len(batch))
            # A position does not see later ones, so padding on the right needs no mask.
            logits, _ = self._run_model([ids + [0] * (width - len(ids)) for _, ids in batch], cache, width)
            for (choice_index, token_ids), row_logits in zip(batch, logits, strict=True):
                all_logits = self._torch.cat([prompt_logits[0], row_logits[: len(token_ids)]]).double()
                log_probabilities = (all_logits / request.temperature).log_softmax(-1)
                score = log_probabilities[range(len(token_ids)), token_ids].sum()
                score += log_probabilities[-1, self._boundary_ids].logsumexp(0)
                scores[choice_index] = np.logaddexp(scores[choice_index], float(score))
        return scores.tolist()

    @cached_property
    def _boundary_ids(self) -> list[int]:
        """The tokens that end a choice: the end of the reply, a line break, and punctuation."""
        texts = self._tokenizer.batch_decode([[token_id] for token_id in range(len(self._tokenizer))])
        punctuation_ids = {
            token_id
            for token_id, text in enumerate(texts)
            if text and (text[0] == "\n" or unicodedata.category(text[0]).startswith("P"))
            if not any(map(str.isalnum, text))
        }
        return sorted(punctuation_ids | self._end_ids)

    def _encode_prompt(self, request: Request) -> list[int]:
        from jinja2 import TemplateError

        if not self._tokenizer.chat_template:
            return self._tokenizer.encode("\n\n".join(message["content"] for message in request.messages))
        try:
            return self._tokenizer.apply_chat_template(request.messages, add_generation_prompt=True, return_dict=False)
        except TemplateError as error:  # some templates allow no system message
            raise InputError(f"The model's chat template refuses the messages: {error}") from None

    def _decode_tokens(self, token_ids: list[int]) -> str:
        return self._tokenizer.decode(token_ids, skip_special_tokens=True)

    def _run_model(self, token_ids: list[list[int]], cache: Any, position_count: int = 1) -> tuple["Tensor", Any]:
        """Read `token_ids` after `cache`. Return the logits at the last `position_count` positions, and the cache."""
        output = self._model(
            input_ids=self._torch.tensor(token_ids, device=self._model.device),
            cache=cache,
            use_cache=True,
            logits_to_keep=position_count,
        )
        return output.logits[:, -position_count:].float().cpu(), output.cache

    def _select_rows(self, cache: Any, rows: list[int]) -> None:
        cache.reorder_cache(self._torch.tensor(rows, device=self._model.device))


def _count_common_tokens(sequences: list[list[int]]) -> int:
    """Return the length of the prefix that all `sequences` share."""
    return len(list(itertools.takewhile(lambda column: len(set(column)) == 1, zip(*sequences, strict=False))))


def _sample_token(logits: "Tensor", temperature: float, rng: np.random.Generator) -> int:
    if not temperature:
        return int(logits.argmax())
    cumulative = (logits / temperature).softmax(0).numpy().cumsum(dtype=np.float64)
    return int(np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right"))
