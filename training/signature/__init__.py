"""Driver signatures: audits of labelled trips, evaluation, and the models that the engine serves."""
