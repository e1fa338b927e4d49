"""Learning part models: their layout, and the problems that a solver is given."""
