"""Language models: calls of a mock server with latency, and local batches against a loop of `generate`.

The local part needs the extra `lm`, downloads a small model, and takes about five minutes. --server-only omits it.
"""

import itertools
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from timing import (
    format_duration,
    format_ratio,
    measure_seconds,
    print_row,
    print_table_header,
)

from learnscape.agents import LanguageModelTask
from learnscape.analysis import compare
from learnscape.worlds import TransmissionWorld

MODEL_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
STORY = (Path(__file__).parents[1] / "examples" / "story.txt").read_text().strip()
LATENCY_SECONDS = 0.1
CHAIN_COUNT = 32
TEMPERATURE = 0.7
SEED_COUNT = 200


def time_server_calls(cache_path):
    """Print the time of runs against a server, beside calls × latency / concurrency."""
    print_table_header("A mock server with 100 ms of latency", "World", "Concurrency", "Time", "Limit", "Excess")
    seeds = itertools.count()  # a repeated seed would be answered by the cache
    command = [sys.executable, Path(__file__).with_name("mock_server.py"), str(LATENCY_SECONDS)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        base_url = server.stdout.readline().strip()
        for graph, size, concurrency in (("chain", 20, 8), ("chain", 32, 32), ("small-world", 32, 8)):
            options = {"base_url": base_url, "concurrency": concurrency, "cache_path": cache_path}
            task = LanguageModelTask("mock", "{input}", **options)

            def run_world(task=task, graph=graph, size=size):
                TransmissionWorld(task, graph, size=size, start=STORY, seed=next(seeds)).run(10)

            seconds = measure_seconds(run_world)
            limit = 10 * size * LATENCY_SECONDS / concurrency
            world_name = f"{graph}, {size} nodes × 10 generations"
            print_row(world_name, concurrency, *map(format_duration, (seconds, limit)), f"{seconds / limit - 1:.0%}")


def time_local_batches(cache_path):
    """Print the processor time of local chains, beside a loop that generates as many tokens from the same prompts."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.set_num_threads(1)
    model = AutoModelForCausalLM.from_pretrained(MODEL_NAME, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)

    def generate_reply(prompt, reply):
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt"
        )
        length = len(tokenizer.encode(getattr(reply, "reply", reply))) + isinstance(reply, str)  # with its end token
        model.generate(**inputs, do_sample=True, temperature=TEMPERATURE, min_new_tokens=length, max_new_tokens=length)

    print_table_header(
        f"One generation of {CHAIN_COUNT} local chains, on one thread",
        "Replies",
        "learnscape",
        "Loop",
        "Ratio",
        "Target",
    )
    jobs = (
        ("40 tokens each, from one story", "Retell this story: {input}", 40, 0),
        ("Two sentences of any length, from 32 stories", "Retell this story in two sentences: {input}", 150, 1),
    )
    for description, prompt, max_tokens, untimed_step_count in jobs:
        options = {"temperature": TEMPERATURE, "max_tokens": max_tokens, "cache_path": cache_path}
        task = LanguageModelTask(MODEL_NAME, prompt, **options)
        task.learner.backend.prepare_calls()
        world = TransmissionWorld(task, size=CHAIN_COUNT, start=STORY, seed=1).run(untimed_step_count)
        teachers = world.hypotheses
        start_time = time.process_time()
        world.run(1)
        seconds = time.process_time() - start_time
        for teacher, learner in zip(teachers, world.hypotheses, strict=True):
            generate_reply(prompt.format(input=getattr(teacher, "received_text", teacher)), learner)
        loop_seconds = time.process_time() - start_time - seconds
        durations = map(format_duration, (seconds, loop_seconds))
        print_row(description, *durations, format_ratio(loop_seconds / seconds), "5×")


def measure_choice_coverage(cache_path):
    """Print how often the interval of a sampled chain over six choices has the exact share."""
    choices = ["red", "blue", "green", "yellow", "purple", "black"]
    prompt = "My friend likes {input}. Which colour do you like?"
    task = LanguageModelTask(MODEL_NAME, prompt, choices=choices, cache_path=cache_path)
    worlds = (TransmissionWorld(task, size=20, start="rarest", seed=seed).run(2000) for seed in range(SEED_COUNT))
    tables = [compare(world).table for world in worlds]
    coverage = sum(table["exact"].between(table["low"], table["high"]).mean() for table in tables) / SEED_COUNT
    print_table_header("Sampled chains over choices", "World", "95% intervals that have the exact share")
    print_row(f"20 chains × 2,000 generations, {SEED_COUNT} seeds", f"{coverage:.1%}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*not passed on")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "calls.sqlite")
        time_server_calls(path)
        if "--server-only" not in sys.argv:
            measure_choice_coverage(path)
            time_local_batches(path)
