import pickle

from learnscape.agents import InputError


def test_remedy_spells_parameters_and_the_message_is_not_a_template():
    error = InputError('Unknown column "{x}".', remedy="Set {max_size}.")
    assert str(error) == 'Unknown column "{x}". Set max_size=.'
    assert error.format_message(str.upper) == 'Unknown column "{x}". Set MAX_SIZE.'


def test_prefixed_error_survives_transfer_between_processes():
    error = InputError("size is 0.", parameter="size", remedy="Raise {size}.")
    restored = pickle.loads(pickle.dumps(error.with_prefix("study.toml: ")))
    assert str(restored) == "study.toml: size is 0. Raise size=."
    assert restored.parameter == "size"
    assert str(error) == "size is 0. Raise size=."
