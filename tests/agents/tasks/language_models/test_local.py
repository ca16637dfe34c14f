"""Local models, which need the extra `lm`. `make test-lm` also runs the tests that download a model."""

import json
import os
import shutil

import numpy as np
import pytest

from learnscape.agents import InputError, LanguageModelTask
from learnscape.agents.tasks.language_models.calls import forbid_calls
from learnscape.analysis import exact
from learnscape.worlds import TransmissionWorld

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

pytestmark = pytest.mark.filterwarnings("ignore:.*not passed on")
needs_download = pytest.mark.skipif(not os.environ.get("LEARNSCAPE_DOWNLOAD_MODEL"), reason="downloads a model")
MODEL_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCABULARY = ["<end>", "a", "b", "A", "B", "c", "."]
STARTS = ["c a", "c b b a c a b", "c b", "c a a a c"]


@pytest.fixture(scope="module", params=["llama", "gpt2", "mistral"])
def model_directory(request, tmp_path_factory):
    """A tiny model with random weights: with rotary positions, with absolute ones, or with a sliding window."""
    directory = tmp_path_factory.mktemp(request.param)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 64}
    options = {"num_key_value_heads": 2, "intermediate_size": 16, "initializer_range": 0.3}
    if request.param == "mistral":
        options["sliding_window"] = 4
    config = transformers.AutoConfig.for_model(
        request.param, vocab_size=len(VOCABULARY), bos_token_id=0, eos_token_id=0, **sizes, **options
    )
    torch.manual_seed(1)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(directory)
    vocabulary = {word: index for index, word in enumerate(VOCABULARY)}
    document = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "c"},
    }
    (directory / "tokenizer.json").write_text(json.dumps(document))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(directory / "tokenizer.json"), eos_token="<end>"
    )
    tokenizer.save_pretrained(directory)
    return directory


def load_model(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(name)


def sample_replies(model, starts, cache_path, **options):
    task = LanguageModelTask(model, "{input}", cache_path=cache_path, **{"max_tokens": 12} | options)
    world = TransmissionWorld(task, size=len(starts), start=starts, seed=1).run(1)
    return [getattr(hypothesis, "reply", hypothesis).strip() for hypothesis in world.hypotheses]


def generate_greedily(name, texts):
    model, tokenizer = load_model(name)
    for text in texts:
        if tokenizer.chat_template:
            text = tokenizer.apply_chat_template(
                [{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True
            )
        prompt_ids = tokenizer.encode(text, return_tensors="pt")
        output_ids = model.generate(prompt_ids, do_sample=False, max_new_tokens=12)[0, prompt_ids.shape[1] :]
        yield tokenizer.decode(output_ids, skip_special_tokens=True).strip()


@torch.no_grad()
def compute_probability(model, prompt, reply):
    token_ids = torch.tensor([VOCABULARY.index(word) for word in f"{prompt} {reply}".split()])
    probabilities = model(token_ids[None]).logits[0, :-1].softmax(-1).gather(1, token_ids[1:, None])
    return float(probabilities[len(prompt.split()) - 1 :].prod())


def test_greedy_batch_equals_single_generate_calls(model_directory, tmp_path):
    replies = sample_replies(model_directory, STARTS, tmp_path / "calls.sqlite", temperature=0)
    assert replies == list(generate_greedily(model_directory, STARTS))


def test_samples_do_not_depend_on_the_batch_size(model_directory, tmp_path):
    replies = sample_replies(model_directory, STARTS * 3, tmp_path / "a.sqlite")
    assert replies == sample_replies(model_directory, STARTS * 3, tmp_path / "b.sqlite", batch_size=1)
    assert len(set(replies)) > len(STARTS)


def test_samples_follow_the_probabilities_of_the_model(model_directory, tmp_path):
    model, _ = load_model(model_directory)
    replies = sample_replies(model_directory, ["c a"] * 400, tmp_path / "calls.sqlite", max_tokens=30, batch_size=400)
    for word in VOCABULARY[1:]:
        expected = compute_probability(model, "c a", word)
        share = np.mean([reply.startswith(word) for reply in replies])
        assert share == pytest.approx(expected, abs=4 * np.sqrt(expected * (1 - expected) / 400))


def test_choices_have_the_probabilities_of_the_model(model_directory, tmp_path):
    choices = ["a", "b", "a b"]
    options = {"choices": choices, "cache_path": tmp_path / "calls.sqlite", "batch_size": 4}
    model, _ = load_model(model_directory)

    def compute_weight(prompt, choice):
        replies = [f"{spelling} {end}" for spelling in (choice, choice.capitalize()) for end in ("<end>", ".")]
        return sum(compute_probability(model, prompt, reply) for reply in replies)

    weights = np.array([[compute_weight(f"c {start} c", choice) for choice in choices] for start in choices])
    task = LanguageModelTask(model_directory, "c {input} c", **options)
    np.testing.assert_allclose(exact(task).matrix, weights / weights.sum(axis=1, keepdims=True), rtol=1e-4)
    with forbid_calls():
        TransmissionWorld(LanguageModelTask(model_directory, "c {input} c", **options)).run(100).stationary()


def test_prompt_beyond_the_context_is_a_failed_reply(model_directory, tmp_path):
    task = LanguageModelTask(model_directory, "{input}", cache_path=tmp_path / "calls.sqlite")
    assert TransmissionWorld(task, size=1, start="a " * 70).run(1).hypotheses[0].reason == "truncated"


def test_changed_directory_is_loaded_again_and_its_code_is_not_run(model_directory, tmp_path):
    directory = shutil.copytree(model_directory, tmp_path / "model")
    sample_replies(directory, STARTS, tmp_path / "calls.sqlite")
    (directory / "custom.py").write_text(f"open({str(tmp_path / 'marker')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    (directory / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": classes}))
    with pytest.raises(InputError, match=r"Cannot load .* custom code"):
        sample_replies(directory, STARTS, tmp_path / "calls.sqlite")
    assert not (tmp_path / "marker").exists()


@needs_download
def test_real_model_equals_single_generate_calls(tmp_path):
    texts = ["Say hello.", "Name the capital of France, in one word.", "Count to ten."]
    replies = sample_replies(MODEL_NAME, texts, tmp_path / "calls.sqlite", temperature=0)
    assert replies == list(generate_greedily(MODEL_NAME, texts))
    assert "Paris" in replies[1]


@needs_download
def test_sampled_chain_of_a_real_model_agrees_with_its_exact_answer(run_cli, tmp_path):
    prompt = "My friend likes {input}. Which colour do you like?"
    options = ["--choices=red,blue,green", "--cache-path", tmp_path / "calls.sqlite", "--seed=1", "--json"]
    result = run_cli("transmit", "--model", MODEL_NAME, "--prompt", prompt, *options, "--out", tmp_path / "out")
    assert "Making up to 3 calls" in result.stderr
    for row in result.json["stationary"]:  # an interval is four standard errors wide
        assert row["share"] == pytest.approx(row["exact"], abs=row["high"] - row["low"])
    assert len(result.json["transitions"]) == 3
