"""Read the metrics that units wrote or printed, and show them as a table or a plot."""
