"""Run a planned target, and leave its report, its evidence and its bundle."""
