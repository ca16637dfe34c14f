"""A Mesa model that runs blocks of steps, and still obeys what users of Mesa do to a model."""

import copy
import inspect
import math
import random
from typing import Any

import mesa
import numpy as np
from mesa.agent import AgentSet

from learnscape.agents._base.errors import InputError
from learnscape.worlds.interrupts import defer_interrupt

__all__ = ["ModelAdapter"]


class _BatchRunSignature:
    """The `__signature__` of a model class, which keeps `mesa.batch_run` from overwriting the user's seeds.

    In Mesa 3.5, `batch_run` overwrites `seed` if the signature has it, and `rng` otherwise, even if its `parameters`
    vary that argument. It passes nothing from which a model could tell. So while it inspects the class, the signature
    has `seed` only if `parameters` does not.
    """

    def __get__(self, instance: object, owner: type[mesa.Model]) -> inspect.Signature | None:
        frame = inspect.currentframe()
        while frame and frame.f_code is not mesa.batch_run.__code__:
            frame = frame.f_back
        if frame is None:
            return None  # `inspect` then computes the usual signature
        _, *parameters = inspect.signature(owner.__init__).parameters.values()
        names = {parameter.name for parameter in parameters}
        accepts_any_name = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        unused_names = [name for name in ("seed", "rng") if name not in frame.f_locals["parameters"]]
        accepted_names = [name for name in unused_names if name in names or accepts_any_name]
        if not accepted_names:
            return None
        return inspect.Signature([inspect.Parameter(accepted_names[0], inspect.Parameter.KEYWORD_ONLY)])


class ModelAdapter(mesa.Model):
    """A Mesa model with the given `seed` that counts its own steps, and creates its agents on first use.

    A subclass implements the methods that raise NotImplementedError.
    """

    __signature__ = _BatchRunSignature()

    def __init__(self, seed: int) -> None:
        self._has_agents = False
        self._array_agent_count = 0
        self._last_agent_id = 0
        super().__init__(rng=seed)
        # Mesa counts steps in a wrapper of `step`, and from 3.5 calls it from a recurring event. Both are removed.
        del self.step
        self._events = getattr(self, "_event_list", None)
        if self._events is not None:
            self._events.clear()
        self.time = 0.0
        self._in_overridden_step = False
        self._observation_pending = False
        self._last_observed_step = 0
        if self.overrides_step:
            self.step = self._run_overridden_step  # type: ignore[method-assign]

    def _run_steps(self, step_count: int) -> None:
        """Run `step_count` steps."""
        raise NotImplementedError

    def _prepare_run(self) -> None:
        """Do what must precede the steps of one call, and follow a subclass's `__init__`."""
        raise NotImplementedError

    def _complete_agent_steps(self) -> None:
        """End a step whose updates, if any, were made by the agents' own `step`."""
        raise NotImplementedError

    def _observe_step(self) -> None:
        """Record and collect the current population, which was not done when its step ran."""
        raise NotImplementedError

    def _create_checkpoint(self) -> Any:
        """Return what `_restore_checkpoint` needs to undo an incomplete step."""
        raise NotImplementedError

    def _restore_checkpoint(self, checkpoint: Any) -> None:
        raise NotImplementedError

    def _create_agents(self) -> None:
        """Create the Mesa agents, which are views on the arrays."""
        raise NotImplementedError

    def _reseed_generators(self, entropy: int) -> None:
        """Derive the state of the world's own generators from `entropy`."""
        raise NotImplementedError

    # Steps

    @property
    def overrides_step(self) -> bool:
        """Whether a user's subclass overrides `step`."""
        return type(self).step is not ModelAdapter.step

    def step(self) -> None:
        """Run one generation. An override may call `super().step()`, or the `step` of the agents."""
        self._run_steps(1)

    def _run_overridden_step(self) -> None:
        """Call a subclass's `step`, and observe the population afterwards, so that its changes are included."""
        self._prepare_run()
        self._run_events(self.steps + 1, inclusive=False)
        with defer_interrupt():
            initial_steps = self.steps
            checkpoint = self._create_checkpoint()
            self._in_overridden_step = True
            try:
                self._set_time(self.steps + 1)
                type(self).step(self)
                if self.steps == initial_steps:
                    self._complete_agent_steps()
                    self._count_steps(1)
                self._flush_observation()
            except BaseException:
                if self._last_observed_step <= initial_steps:
                    self._restore_checkpoint(checkpoint)
                else:  # it called `super().step()` several times, and the earlier calls are complete
                    self._flush_observation()
                raise
            finally:
                self._in_overridden_step = False
        self._run_events(self.steps, inclusive=True)

    def _count_steps(self, step_count: int) -> None:
        self.steps: int = self.steps + step_count
        self._observation_pending = self._in_overridden_step

    def _flush_observation(self) -> None:
        if self._observation_pending:
            self._observation_pending = False
            self._observe_step()
            self._last_observed_step = self.steps

    # Time and events, which exist from Mesa 3.5

    @property
    def _has_time_listeners(self) -> bool:
        """Whether there are timed events or observers, such as a `DataRecorder`, which must see every step."""
        return bool(self._events or getattr(self, "subscribers", None))

    def _set_time(self, time: float) -> None:
        """Advance the clock. As in Mesa, observers are notified before the step or event at `time` runs."""
        if time > self.time:
            self.time = float(time)

    def _rewind_clock(self, steps: int, time: float) -> None:
        """Set `steps` and `time` without notifying observers, which have already seen that time."""
        self.steps = steps
        setattr(self, "_time" if hasattr(self, "_time") else "time", time)

    def _run_events(self, end_time: float, *, inclusive: bool) -> None:
        """Run the timed events that are due before `end_time` or, if `inclusive`, at it."""
        while self._events:
            event_time = self._events.peek_ahead()[0].time
            if event_time > end_time or (event_time == end_time and not inclusive):
                return
            self._set_time(event_time)
            self._events.pop_event().execute()

    def _advance_time(self, until: float) -> None:
        """Override Mesa's event loop to run the steps and the events up to the time `until`."""
        remaining_steps = math.floor(until) - self.steps
        if self.overrides_step:
            while self.steps < math.floor(until) and self.running:
                self.step()
        else:
            self._run_steps(remaining_steps)
        if self.steps >= math.floor(until):
            self._run_events(until, inclusive=True)
            self._set_time(until)

    def detach_listeners(self) -> None:
        """Remove the timed events and the observers from a copy that must have no effect outside itself."""
        if self._events is not None:
            self._events.clear()
        getattr(self, "subscribers", {}).clear()

    # Random numbers

    def _reseed_from(self, source: np.random.Generator | random.Random) -> None:
        """Reseed every generator from the state of `source`, one of Mesa's two, which does not advance."""
        source_copy = copy.deepcopy(source)
        if isinstance(source_copy, random.Random):
            entropy = source_copy.getrandbits(63)
            self.rng.bit_generator.state = type(self.rng.bit_generator)(entropy).state
        else:
            entropy = int(source_copy.integers(2**63))
            self.random.seed(entropy)
        self._reseed_generators(entropy)

    def reset_randomizer(self, seed: int | None = None) -> None:
        """Reseed `random` with `seed` as Mesa does, and all other generators of the world from it."""
        super().reset_randomizer(seed)
        self._reseed_from(self.random)

    # Agents

    def ensure_agents(self) -> None:
        """Create the agents, unless they exist."""
        if not self._has_agents:
            self._has_agents = True
            self._create_agents()
            self._array_agent_count = len(super().agents)

    @property
    def agents(self) -> AgentSet:
        """The set of all agents."""
        self.ensure_agents()
        return super().agents

    @property
    def agents_by_type(self) -> dict[type, AgentSet]:
        """The set of agents of each class."""
        self.ensure_agents()
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        """The classes of the agents."""
        return list(self.agents_by_type)

    def register_agent(self, agent: mesa.Agent) -> None:
        """Add `agent` to the agent sets. One that the user adds gets an id after those of the population."""
        self.ensure_agents()
        super().register_agent(agent)
        self._last_agent_id += 1
        agent.unique_id = self._last_agent_id
        # Mesa 3.3 keeps each model's id counter in a class attribute, which would keep every world alive.
        getattr(mesa.Agent, "_ids", {}).pop(self, None)

    def deregister_agent(self, agent: mesa.Agent) -> None:
        """Remove an `agent` that the user added. The population itself has a fixed size, so its agents are refused."""
        if agent.unique_id <= self._array_agent_count:
            raise InputError(
                f"Cannot remove agent {agent.unique_id}: a {type(self).__name__} has a fixed population. "
                "Change the agent's state, or create a world without it."
            )
        super().deregister_agent(agent)

    def remove_all_agents(self) -> None:
        """Raise InputError, because the population has a fixed size."""
        raise InputError(f"Cannot remove all agents: a {type(self).__name__} has a fixed population.")
