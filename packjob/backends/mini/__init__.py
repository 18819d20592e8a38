"""The parts that the backends' mini clusters share."""
