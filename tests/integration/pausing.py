"""Run the epochs example, waiting for SIGTERM after each epoch that PAUSE_AFTER lists."""

import os
import signal
import time

import train

train_epoch, trained = train.train_epoch, []


def train_and_count(state):
    train_epoch(state)
    trained.append(str(state.epoch))


def pause(_):
    if trained[-1] in os.environ["PAUSE_AFTER"].split(","):
        signal.sigwait([signal.SIGTERM])
        signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
train.train_epoch, time.sleep = train_and_count, pause
train.main()
