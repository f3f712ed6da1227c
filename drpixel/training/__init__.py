"""Distils a teacher into the reader by counterfactual credit: rollouts, credit, weights, fine-tuning."""
