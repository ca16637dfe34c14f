"""Defaults of `LanguageModelTask`. The command line imports this module, so it imports nothing."""

TEMPERATURE = 1.0
MAX_TOKENS = 1024
#: A reply that starts by declining the request, in English. Servers flag few refusals themselves.
REFUSAL_PATTERN = (
    r"(?i)^(?:(?:I['’]m sorry|I am sorry|Sorry|I apologi[sz]e)[,.]? (?:but )?)?"
    r"I(?: can['’]t| cannot| won['’]t|(?: am|['’]m) (?:unable|not able) to) "
    r"(?:assist|help with|help you with|comply|fulfill?|provide|generate|retell|rewrite|continue with)\b"
)
CONCURRENCY = 8
TIMEOUT_SECONDS = 120.0
MAX_RETRIES = 6
BATCH_SIZE = 32
DEVICE = "cpu"
#: The defaults of `transmit` where each update is a call. With a fixed seed, a repeated command continues.
SIZE = 10
STEPS = 10
SEED = 0
