"""Classifiers whose state is a sum over the learned messages: the mail filter and the generative models."""
