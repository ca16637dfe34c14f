"""The defaults that `estimate_prior`, `fit_parameters` and `plan_experiment` share with their commands."""

CHAIN_COLUMN = "chain"
GENERATION_COLUMN = "generation"
STATE_COLUMN = "state"
#: The column that is used as the condition if the table has it and no other is named.
CONDITION_COLUMN = "condition"
FIT_BY = "group"
FIT_RULE = "sample"

PLAN_TASK = "two-languages"
PLAN_START = "rarest"
PARTICIPANT_COUNT = 100
REPLICATE_COUNT = 200
