"""The tape: a cheap note of each torch call, from which a step can be run again on copies."""
