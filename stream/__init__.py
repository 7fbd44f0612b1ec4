"""The engine, the learner and their hosts."""
