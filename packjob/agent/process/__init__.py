"""Run the job's command: its environment, signals, logs and memory use."""
