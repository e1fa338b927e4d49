"""Learning each kind of stage, on the shapes that the stages before it give."""
