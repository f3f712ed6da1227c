"""Has a teacher answer the training questions, and keeps its best trajectories."""
