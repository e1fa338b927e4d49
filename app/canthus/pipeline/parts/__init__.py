"""The part-model engine: appearance plus deformation, maximised exactly on a tree."""
