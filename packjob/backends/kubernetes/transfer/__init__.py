"""Move files to and from the volume claim, through a transfer pod."""
