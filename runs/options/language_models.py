"""The options of `learnscape transmit` that make a language model the learner."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from learnscape.agents.tasks.language_models import defaults

__all__ = ["MODEL_OPTION_NAMES", "LanguageModelOptions"]

MODEL_HELP = """A language model as the learner, in place of a task: a name on the Hugging Face hub, a directory or,
with --base-url, a server's model."""
KEY_HELP = """The environment variable that holds the server's key. By default none is sent, except OPENAI_API_KEY to
OpenAI's own address."""
CHOICES_HELP = "The model's possible replies: a,b,c, or repeat the option."
REFUSAL_HELP = 'A regular expression that is found in a refusal, or "" for none. By default, common English ones.'


def _create_option(text: str, default: object = None) -> Any:
    return typer.Option(help=text if default is None else f"{text} By default, {default}.")


@dataclass(frozen=True, kw_only=True)
class LanguageModelOptions:
    """The arguments of `LanguageModelTask`. Each is None unless it is given."""

    model: Annotated[str | None, _create_option(MODEL_HELP)] = None
    prompt: Annotated[str | None, _create_option("The model's prompt. {input} stands for the teacher's text.")] = None
    choices: Annotated[list[str] | None, _create_option(CHOICES_HELP)] = None
    system_prompt: Annotated[str | None, _create_option("A system message for the model.")] = None
    temperature: Annotated[float | None, _create_option("The sampling temperature.", defaults.TEMPERATURE)] = None
    max_tokens: Annotated[int | None, _create_option("A longer reply fails.", defaults.MAX_TOKENS)] = None
    refusal_pattern: Annotated[str | None, _create_option(REFUSAL_HELP)] = None
    cache_path: Annotated[Path | None, _create_option("The file of replies.", "in your cache directory")] = None
    base_url: Annotated[str | None, _create_option("A server with OpenAI's chat-completions protocol.")] = None
    api_key_variable: Annotated[str | None, _create_option(KEY_HELP)] = None
    concurrency: Annotated[int | None, _create_option("A server's calls at once.", defaults.CONCURRENCY)] = None
    timeout: Annotated[float | None, _create_option("Seconds for each attempt.", defaults.TIMEOUT_SECONDS)] = None
    max_retries: Annotated[int | None, _create_option("Retries of a server's call.", defaults.MAX_RETRIES)] = None
    batch_size: Annotated[int | None, _create_option("A local model's replies at once.", defaults.BATCH_SIZE)] = None
    device: Annotated[str | None, _create_option("A local model's device, such as cuda.", defaults.DEVICE)] = None

    @property
    def model_arguments(self) -> dict[str, Any]:
        """The options that were given, as the keyword arguments of `LanguageModelTask`."""
        arguments = {name: getattr(self, name) for name in MODEL_OPTION_NAMES if getattr(self, name) is not None}
        if self.choices and len(self.choices) == 1:
            arguments["choices"] = self.choices[0].split(",")
        return arguments


MODEL_OPTION_NAMES = tuple(field.name for field in fields(LanguageModelOptions))
