"""The script of docs/tutorial.md. It has one bug on purpose, which the tutorial finds and fixes.

The data are from the UCI set "Optical Recognition of Handwritten Digits" (Alpaydin and Kaynak).
"""

import argparse
import json
import pickle
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--epochs", type=int, default=10)
args = parser.parse_args()

images, labels = load_digits(return_X_y=True)
train_x, test_x, train_y, test_y = train_test_split(images / 16, labels, random_state=0)

checkpoint = Path("ckpt/model.pkl")
if checkpoint.exists():
    model = pickle.loads(checkpoint.read_bytes())
    print(f"resuming after epoch {len(model.loss_curve_)}")
else:
    model = MLPClassifier((64,), learning_rate_init=args.lr, batch_size=64, random_state=0)
    checkpoint.parent.mkdir()

for epoch in range(len(getattr(model, "loss_curve_", [])) + 1, args.epochs + 1):
    model.partial_fit(train_x, train_y, classes=range(10))
    print(f"epoch {epoch}: loss {model.loss_:.4f}")
    if model.loss_ > model.best_loss_:
        print(f"the loss went up, so {args.learning_rate} may be too high a rate")
    checkpoint.write_bytes(pickle.dumps(model))

accuracy = round(model.score(test_x, test_y), 3)
print(f"test accuracy {accuracy}")
Path("metrics.json").write_text(json.dumps({"accuracy": accuracy}))
