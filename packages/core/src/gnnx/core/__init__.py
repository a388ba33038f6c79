"""Plugin interfaces, neighbourhoods, models and training."""
