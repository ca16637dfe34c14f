"""Interaction worlds beside graph-tool, SPoNet and tuned Mesa, through `run` with default collection, in CPU time.

graph-tool comes from conda-forge, and SPoNet from PyPI. Set GRAPH_TOOL_PYTHON and SPONET_PYTHON to the interpreters
of their environments. A peer that cannot be imported is skipped.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import mesa
import networkx as nx
import numpy as np
from timing import format_duration, print_comparison, print_comparison_header, print_row, print_table_header

from learnscape.agents import Game
from learnscape.worlds import InteractionWorld

SIZE = 1000
DEGREE = 8
#: A trial is short enough that opinions stay mixed. Consensus would make a peer's branches predictable.
STEPS = 500
TRIAL_COUNT = 15
PEERS = {"graph-tool": ("GRAPH_TOOL_PYTHON", "2×"), "SPoNet": ("SPONET_PYTHON", "4×")}
EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"
COMPILATION_SCRIPT = """
import sys, time
from learnscape.runs import read_game
from learnscape.worlds import InteractionWorld
game = read_game(sys.argv[1])
start_time = time.process_time()
InteractionWorld(game).run(1)
print(time.process_time() - start_time)
"""


class NamingGame(Game):
    state_fields = {"word": 0, "committed": False}
    bias: float = 0.5

    def initialize_agents(self, agents, rng):
        agents.word = rng.integers(2, size=len(agents))

    def run_interaction(self, speaker, hearer, rng):
        word = speaker.word if speaker.word < 2 else int(rng.random() >= self.bias)
        success = hearer.word == word or hearer.word == 2
        if not hearer.committed:
            hearer.word = word if success else 2
        if success and not speaker.committed:
            speaker.word = word
        return success


class ConfidenceGame(Game):
    state_fields = {"opinion": 0.0}
    threshold: float = 0.2

    def initialize_agents(self, agents, rng):
        agents.opinion = rng.random(len(agents))

    def run_interaction(self, speaker, hearer, rng):
        difference = speaker.opinion - hearer.opinion
        success = abs(difference) < self.threshold
        if success:
            hearer.opinion += difference / 2
            speaker.opinion -= difference / 2
        return success


class MajorityGame(Game):
    state_fields = {"opinion": 0}

    def initialize_agents(self, agents, rng):
        agents.opinion = rng.integers(2, size=len(agents))

    def update_agent(self, agents, index, graph, rng):
        count = 0
        for _ in range(3):
            count += agents[graph.sample_neighbor(index, rng)].opinion
        agents[index].opinion = int(count >= 2)


class TunedAgent(mesa.Agent):
    """A Mesa agent with a list of its neighbors, which draws with the standard library."""

    def play_naming(self):
        hearer = self.random.choice(self.neighbors)
        word = self.value if self.value < 2 else int(self.random.random() >= 0.5)
        success = hearer.value == word or hearer.value == 2
        if not hearer.committed:
            hearer.value = word if success else 2
        if success and not self.committed:
            self.value = word
        return success

    def play_confidence(self):
        hearer = self.random.choice(self.neighbors)
        difference = self.value - hearer.value
        success = abs(difference) < 0.2
        if success:
            hearer.value += difference / 2
            self.value -= difference / 2
        return success

    def play_majority(self):
        first, second, third = self.random.choices(self.neighbors, k=3)
        self.value = int(first.value + second.value + third.value >= 2)
        return 0


class TunedModel(mesa.Model):
    """One agent per node of `graph`, starting from `values`. `play` is the agent method that an update calls."""

    def __init__(self, graph, play, values):
        super().__init__(rng=1)
        self.play = play
        self.success = 0
        self.population = [TunedAgent(self) for _ in graph]
        for node, agent in enumerate(self.population):
            agent.value = values[node]
            agent.committed = False
            agent.neighbors = [self.population[neighbor] for neighbor in graph[node]]
        self.datacollector = mesa.DataCollector({"success": "success", "mean": TunedModel.compute_mean})

    def compute_mean(self):
        return sum(agent.value for agent in self.population) / len(self.population)

    def step(self):
        self.success = sum(map(self.play, self.random.choices(self.population, k=len(self.population))))
        self.datacollector.collect(self)


def measure_cpu_seconds(function, *arguments):
    """Return the CPU time of one call."""
    start_time = time.process_time()
    function(*arguments)
    return time.process_time() - start_time


def measure_world_update(game, graph, steps, trial_count):
    """Return the median CPU seconds per update, over trials that each start a new world."""
    worlds = (InteractionWorld(game, graph, seed=seed).run(1) for seed in range(trial_count))
    return np.median([measure_cpu_seconds(world.run, steps) / (steps * len(world.nodes)) for world in worlds])


def measure_peer_update(peer, matrix, steps, trial_count):
    """Return the median CPU seconds per update of `peer`, or None if it is not installed."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "edges.npy")
        np.save(path, np.column_stack(matrix.coords)[matrix.row < matrix.col])
        script = Path(__file__).with_name("interaction_peers.py")
        command = [os.environ.get(PEERS[peer][0], sys.executable), script, peer, path, str(steps), str(trial_count)]
        process = subprocess.run(command, capture_output=True, text=True)
    if "ModuleNotFoundError" in process.stderr:
        return None
    if process.returncode:
        raise SystemExit(f"{peer} failed:\n{process.stderr}")
    return float(process.stdout)


def compare_voter_model(matrix, steps, trial_count, peers):
    """Print the voter model on `matrix` beside each of `peers`."""
    size = matrix.shape[0]
    for peer in peers:
        peer_seconds = measure_peer_update(peer, matrix, steps, trial_count)
        seconds = measure_world_update("voter", matrix, steps, trial_count)
        peer_name = peer if peer_seconds else f"{peer} (not installed)"
        print_comparison(
            f"voter, {size:,} nodes", seconds, peer_name, peer_seconds, PEERS[peer][1] if size == SIZE else ""
        )


def compare_with_mesa(graph):
    """Print games that are written as a user would beside tuned Mesa, over the same first steps."""
    for name, game, play in (
        ("naming", NamingGame(), TunedAgent.play_naming),
        ("bounded confidence", ConfidenceGame(), TunedAgent.play_confidence),
        ("majority of three", MajorityGame(), TunedAgent.play_majority),
    ):
        world = InteractionWorld(game, graph, seed=1)
        model = TunedModel(graph, play, world.get_agent_states().iloc[:, 0].tolist())
        mesa_seconds = sum(measure_cpu_seconds(model.step) for _ in range(STEPS)) / (STEPS * SIZE)
        seconds = measure_world_update(game, graph, STEPS, TRIAL_COUNT)
        print_comparison(f"a user's game: {name}", seconds, "tuned Mesa", mesa_seconds, "40×")


def build_matrix(size):
    """Return a random graph of mean degree `DEGREE`."""
    return InteractionWorld("voter", f"random(degree={DEGREE})", size=size, seed=1).game_graph.to_matrix()


def print_memory(sizes):
    """Print the memory that a world keeps, and its peak while it is built and run."""
    print_table_header(f"Memory of the voter model, degree {DEGREE}", "Nodes", "Bytes per node", "At the peak")
    for size in sizes:
        tracemalloc.start()
        world = InteractionWorld("voter", f"random(degree={DEGREE})", size=size, seed=1).run(2)
        kept_bytes, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print_row(f"{len(world.nodes):,}", round(kept_bytes / size), round(peak_bytes / size))


def print_compilation():
    """Print the time to the end of the first step in a new process, once the engine's own kernels are on disk."""
    print_table_header("The first step in a new process", "Game", "CPU time", "Target")
    user_games = "models.py:NamingGame", "published_games.py:BoundedConfidence", "published_games.py:SpatialDilemma"
    for spec in (*user_games, "compression"):
        command = [sys.executable, "-c", COMPILATION_SCRIPT, spec]
        outputs = [subprocess.check_output(command, cwd=EXAMPLES_DIRECTORY) for _ in range(2)]
        print_row(spec, format_duration(float(outputs[-1])), "3 s" if spec in user_games else "cached")


def main():
    """Print all tables."""
    graph = nx.random_regular_graph(DEGREE, SIZE, seed=1)
    print_comparison_header(f"One update, degree {DEGREE}")
    compare_voter_model(nx.to_scipy_sparse_array(graph, format="coo"), STEPS, TRIAL_COUNT, PEERS)
    compare_with_mesa(graph)
    compare_voter_model(build_matrix(100_000), 20, 3, PEERS)
    compare_voter_model(build_matrix(1_000_000), 3, 3, ["graph-tool"])  # SPoNet needs a networkx graph
    print_memory([10_000, 100_000, 1_000_000])
    print_compilation()


if __name__ == "__main__":
    main()
