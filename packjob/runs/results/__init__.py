"""From the files that units have left to a table of metrics, and a plot of it."""
