import signal
import sys
from pathlib import Path

fate, saved = sys.argv[1], Path("ckpt/steps")
steps = int(Path("data.txt").read_text())
if saved.exists():
    print("steps", int(saved.read_text()) + steps)
    sys.exit()
saved.parent.mkdir(exist_ok=True)
saved.write_text(str(steps))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print("steps", steps)
if fate == "wait":
    signal.sigwait([signal.SIGTERM])
if fate == "grow":
    held = b"x" * (400 << 20)
sys.exit(None if fate == "succeed" else "it diverged")
