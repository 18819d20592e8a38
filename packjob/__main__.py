from packjob.cli.process import start

start()
