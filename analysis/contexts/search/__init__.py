"""The search for contexts and their formulas, by minimum description length.

The entry points are `model_building.fit_model` and `incremental.update_model`. All lengths and losses are in nats.
"""
