"""The vector Taylor series engine: composition, posteriors and estimates."""
