"""Fine-tunes a LoRA adapter on weighted trajectories, on Ray Train."""
